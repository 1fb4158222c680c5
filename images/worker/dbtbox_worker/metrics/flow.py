"""MetricFlow, set up for one manifest. It is slow to import, so only `engine.of` does."""

import dataclasses
import importlib
from collections.abc import Iterable
from datetime import time, timedelta
from typing import Any

from dbt.contracts.graph.semantic_manifest import SemanticManifest
from metricflow.engine.metricflow_engine import (
    MetricFlowEngine,
    MetricFlowQueryRequest,
    OutputColumnOrderMode,
)
from metricflow.protocols.sql_client import SqlEngine
from metricflow_semantic_interfaces.references import MetricReference
from metricflow_semantic_interfaces.type_enums import TimeGranularity
from metricflow_semantics.filters.time_constraint import TimeRangeConstraint
from metricflow_semantics.model.dbt_manifest_parser import (
    parse_manifest_from_dbt_generated_manifest,
)
from metricflow_semantics.model.linkable_element_property import GroupByItemProperty
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup
from metricflow_semantics.model.semantics.element_filter import GroupByItemSetFilter
from metricflow_semantics.query.query_parser import MetricFlowQueryParser

from dbtbox_worker.errors import JobError
from dbtbox_worker.metrics import complaints
from dbtbox_worker.metrics.question import Plan, Question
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
_LAST_DAY = TimeRangeConstraint.ALL_TIME_END()


class Engine:
    """Each method raises a JobError for what the semantic layer doesn't allow."""

    def __init__(self, manifest: Any, kind: str) -> None:
        # This is the way of `mf`, which reads the JSON from target/semantic_manifest.json.
        written = SemanticManifest(manifest)._get_pydantic_semantic_manifest().json()
        with complaints.explained():
            self._lookup = SemanticManifestLookup(
                parse_manifest_from_dbt_generated_manifest(written)
            )
            self._engine = MetricFlowEngine(
                self._lookup, _NoClient(kind), query_parser=_Parser(self._lookup)
            )

    def plan(self, question: Question) -> Plan:
        """Have MetricFlow write the SQL. Unless an order is asked for, the groups give it."""
        request = MetricFlowQueryRequest.create(
            metric_names=question.metrics,
            group_by_names=question.group_by,
            where_constraints=question.where or None,
            order_by_names=question.order_by,
            time_constraint_start=question.start,
            time_constraint_end=question.end,
            output_column_order_mode=OutputColumnOrderMode.INPUT_ORDER,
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


class _Parser(MetricFlowQueryParser):  # type: ignore[misc]
    """MetricFlow ends a period at the start of its last day, and so loses that day's hours."""

    def parse_and_validate_query(self, **query: Any) -> Any:
        parsed = super().parse_and_validate_query(**query)
        spec, period = parsed.query_spec, parsed.query_spec.time_range_constraint
        if not period or period.end_time.time() != time.min or period.end_time >= _LAST_DAY:
            return parsed
        if not any(self._has_hours(metric.reference) for metric in spec.metric_specs):
            return parsed  # BigQuery would not compare a date with a time
        whole = dataclasses.replace(
            period, end_time=period.end_time + timedelta(days=1, seconds=-1)
        )
        return dataclasses.replace(parsed, query_spec=spec.with_time_range_constraint(whole))

    def _has_hours(self, reference: Any) -> bool:
        metrics = self._manifest_lookup.metric_lookup
        metric = metrics.get_metric(reference)
        if parts := metrics.metric_inputs(metric, include_conversion_metric_input=True):
            return any(self._has_hours(part.as_reference) for part in parts)
        grain = metrics.get_min_queryable_time_granularity(reference)
        return bool(grain.to_int() < TimeGranularity.DAY.to_int())


class _NoClient:
    """MetricFlow's client of a warehouse, with only what it needs to write SQL."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    @property
    def sql_engine_type(self) -> Any:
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
