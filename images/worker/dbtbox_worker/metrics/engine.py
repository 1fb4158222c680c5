"""MetricFlow, for one version of a project. It is slow to import, so each use imports it."""

import importlib
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from dbtbox_worker.errors import JobError
from dbtbox_worker.metrics import complaints
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Grouping

# For each kind of adapter, the module of `metricflow.sql.render` and the start of the class's name.
_RENDERERS = {
    "athena": ("athena", "Athena"),
    "bigquery": ("big_query", "BigQuery"),
    "databricks": ("databricks", "Databricks"),
    "duckdb": ("duckdb_renderer", "DuckDb"),
    "postgres": ("postgres", "PostgresSQL"),
    "redshift": ("redshift", "Redshift"),
    "snowflake": ("snowflake", "Snowflake"),
    "trino": ("trino", "Trino"),
}
_engines: weakref.WeakKeyDictionary[Project, "Engine"] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Question:
    """A query of metrics, with names as MetricFlow spells them."""

    metrics: Sequence[str]
    group_by: Sequence[str] = ()
    where: Sequence[str] = ()
    order_by: Sequence[str] = ()
    limit: int | None = None
    start: datetime | None = None
    end: datetime | None = None


class Plan(NamedTuple):
    """The SQL that answers a question."""

    sql: str
    period: tuple[datetime, datetime] | None  # MetricFlow widens the question's to whole grains


def of(project: Project) -> "Engine":
    """Return the project's engine, which is built once."""
    if project not in _engines:
        _engines[project] = Engine(project.manifest, project.kind)
    return _engines[project]


class Engine:
    """Each method raises a JobError for what the semantic layer doesn't allow."""

    def __init__(self, manifest: Any, kind: str) -> None:
        try:
            from metricflow.engine.metricflow_engine import MetricFlowEngine, OutputColumnOrderMode
        except ImportError:  # dbt needs it only from 1.12 on
            raise JobError(
                "unavailable",
                "This job image lacks MetricFlow 0.213 or later, which writes the SQL of metrics.",
                "The operator can use dbt 1.12, or add metricflow>=0.213 to image.packages.",
            ) from None
        from dbt.contracts.graph.semantic_manifest import SemanticManifest
        from metricflow_semantics.model import dbt_manifest_parser, semantic_manifest_lookup

        # This is the way of `mf`, which reads the JSON from target/semantic_manifest.json.
        written = SemanticManifest(manifest)._get_pydantic_semantic_manifest().json()
        with complaints.explained():
            self._lookup = semantic_manifest_lookup.SemanticManifestLookup(
                dbt_manifest_parser.parse_manifest_from_dbt_generated_manifest(written)
            )
            self._engine = MetricFlowEngine(self._lookup, _NoClient(kind))
        self._column_order = OutputColumnOrderMode.INPUT_ORDER

    def plan(self, question: Question) -> Plan:
        """Have MetricFlow write the SQL. Unless an order is asked for, the groups give it."""
        from metricflow.engine.metricflow_engine import MetricFlowQueryRequest

        request = MetricFlowQueryRequest.create(
            metric_names=question.metrics,
            group_by_names=question.group_by,
            where_constraints=question.where or None,
            order_by_names=question.order_by,
            time_constraint_start=question.start,
            time_constraint_end=question.end,
            output_column_order_mode=self._column_order,
        )
        with complaints.explained():
            explained = self._engine.explain(request)
        sql, spec = explained.sql_statement.sql, explained.query_spec
        if (groups := len(spec.linkable_specs.as_tuple)) and not question.order_by:
            sql += f"\nORDER BY {', '.join(str(place + 1) for place in range(groups))}"
        if question.limit is not None:
            sql += f"\nLIMIT {question.limit:d}"
        period = spec.time_range_constraint
        return Plan(sql, period and (period.start_time, period.end_time))

    def groupings(self, metrics: Iterable[str]) -> list[Grouping]:
        """Return what all of these metrics can be grouped by: times, dimensions, then entities."""
        from metricflow_semantic_interfaces.references import MetricReference
        from metricflow_semantics.model.linkable_element_property import GroupByItemProperty
        from metricflow_semantics.model.semantics.element_filter import GroupByItemSetFilter

        left_out = (GroupByItemProperty.DATE_PART, GroupByItemProperty.METRIC)
        with complaints.explained():
            items = self._lookup.metric_lookup.get_common_group_by_items(
                metric_references=tuple(map(MetricReference, metrics)),
                set_filter=GroupByItemSetFilter.create(any_properties_denylist=left_out),
            )
        found: dict[str, Grouping] = {}
        for item in sorted(items.annotated_specs, key=_place):
            is_entity = item.element_type.name == "ENTITY"
            if is_entity and GroupByItemProperty.JOINED not in item.property_set:
                name = item.element_name  # `ride__station` is only another name for `station`
            else:
                name = "__".join((*item.entity_link_names, item.element_name))
            kind = "entity" if is_entity else "time" if item.time_grain else "categorical"
            grouping = found.setdefault(name, {"name": name, "type": kind})
            if item.time_grain:
                grouping.setdefault("grains", []).append(item.time_grain.name)
            if description := self._description(item):
                grouping["description"] = description
        return list(found.values())

    def _description(self, item: Any) -> str:
        for model in self._lookup.semantic_manifest.semantic_models:
            if model.name in item.origin_semantic_model_names:
                for element in (*model.dimensions, *model.entities):
                    if element.name == item.element_name:
                        return str(element.description or "")
        return ""


def _place(item: Any) -> tuple[Any, ...]:
    """metric_time comes first, and a time's grains go from the finest to the project's own."""
    grain = item.time_grain
    return (
        item.element_type.name == "ENTITY",
        len(item.entity_link_names),
        item.entity_link_names,
        item.element_name,
        grain and (grain.is_custom_granularity, grain.base_granularity.to_int(), grain.name),
    )


class _NoClient:
    """MetricFlow's client of a warehouse, with only what it needs to write SQL."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @property
    def sql_engine_type(self) -> Any:
        from metricflow.protocols.sql_client import SqlEngine

        return SqlEngine[self._kind.upper()]

    @property
    def sql_plan_renderer(self) -> Any:
        if self._kind not in _RENDERERS:
            raise JobError(
                "unavailable",
                f"dbtbox can't have MetricFlow write SQL for {self._kind}.",
                f"Metrics can be queried on {', '.join(_RENDERERS)}.",
            )
        module, name = _RENDERERS[self._kind]
        renderers = importlib.import_module(f"metricflow.sql.render.{module}")
        return getattr(renderers, f"{name}SqlPlanRenderer")()
