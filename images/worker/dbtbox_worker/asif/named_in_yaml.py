"""Where a project names a column outside a query: configs, unit tests and the semantic layer."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlglot
from dbt.clients.jinja_static import statically_parse_ref_or_source
from dbt_common.exceptions import DbtRuntimeError
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbtbox_worker.project import Project
from dbtbox_worker.sql.dialects import dialect_for

# The configs of dbt and of its adapters that hold a node's own columns, or expressions of them.
_CONFIGS = (
    "check_cols",
    "cluster_by",
    "clustered_by",
    "dist",
    "event_time",
    "incremental_predicates",
    "indexes",
    "liquid_clustered_by",
    "merge_exclude_columns",
    "merge_update_columns",
    "order_by",
    "partition_by",
    "partitioned_by",
    "predicates",
    "primary_key",
    "sort",
    "unique_key",
    "updated_at",
    "zorder",
)


class NamedInYaml:
    """Finds the nodes whose settings name one column of one node."""

    def __init__(self, project: Project, node: Any, column: str) -> None:
        self._manifest = project.manifest
        self._graph = project.graph.graph
        self._dialect = dialect_for(project.kind)
        self._node = node
        self._column = column.lower()

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Yield each such node's id, and its use of the column."""
        if self._in(list(self._settings())) or self._in_hooks():
            yield self._node.unique_id, "config"
        for child in self._children(self._node, "model"):
            if self._in([c.to_columns for c in child.all_constraints if self._is_me(c.to)]):
                yield child.unique_id, "config"
        for model in (self._node, *self._children(self._node, "model")):
            for test in self._children(model, "unit_test"):
                if self._in_fixtures(test, own=model is self._node):
                    yield test.unique_id, "unit_test"
        for semantic in self._children(self._node, "semantic_model"):
            # dbt reads each spelling of the YAML into these.
            elements = (*semantic.entities, *semantic.dimensions, *semantic.measures)
            if self._in([element.expr or element.name for element in elements]):
                yield semantic.unique_id, "semantic_model"
            for metric in self._children(semantic, "metric"):
                params = metric.type_params
                own_expression = getattr(params, "metric_aggregation_params", None)
                if own_expression and not params.measure and self._in(params.expr or metric.name):
                    yield metric.unique_id, "metric"

    def _children(self, node: Any, kind: str) -> list[Any]:
        ids = sorted(i for i in self._graph.successors(node.unique_id) if i.startswith(f"{kind}."))
        nodes = getattr(self._manifest, "nodes" if kind == "model" else f"{kind}s")
        return [nodes[unique_id] for unique_id in ids]

    def _settings(self) -> Iterator[Any]:
        node = self._node
        yield [node.config.get(name) for name in _CONFIGS]
        if node.resource_type == "source":
            yield [node.loaded_at_field, node.freshness and node.freshness.filter]
        elif node.resource_type == "model":
            if node.contract.enforced:
                yield list(node.columns)
                yield [[getattr(c, "columns", None), c.expression] for c in node.all_constraints]
            if spine := node.time_spine:
                yield spine.standard_granularity_column
                yield [each.column_name or each.name for each in spine.custom_granularities]

    def _in_hooks(self) -> bool:
        hooks = (hook.sql for hook in self._node.config.get("post_hook") or ())
        return any(re.search(r"\bthis\b", sql) and self._has_word(sql) for sql in hooks)

    def _in_fixtures(self, test: Any, *, own: bool) -> bool:
        if own and isinstance(test.expect.rows, str) and self._has_word(test.expect.rows):
            return True
        given = [g for g in test.given if (own if g.input == "this" else self._is_me(g.input))]
        # An input that is written in SQL has whatever columns it selects.
        tables = [fixture.rows for fixture in [*given, *[test.expect] * own]]
        rows = (row for table in tables if isinstance(table, list) for row in table)
        return any(self._is_name(str(key)) for row in rows for key in row)

    def _is_me(self, call: str | None) -> bool:
        """Report whether the text of a ref() or a source() means the node."""
        node = self._node
        try:
            target = statically_parse_ref_or_source(call or "")
        except DbtRuntimeError:
            return False
        if isinstance(target, list):
            return target == [getattr(node, "source_name", None), node.name]
        version = target.version or getattr(node, "latest_version", None)
        return (
            node.resource_type != "source"
            and target.name == node.name
            and target.package in (None, node.package_name)
            and str(version) == str(getattr(node, "version", None))
        )

    def _in(self, value: Any) -> bool:
        """Report whether a name, an expression or a collection of them reads the column."""
        if isinstance(value, dict):
            return self._in([value.get("field"), value.get("columns")])
        if isinstance(value, list | tuple):
            return any(map(self._in, value))
        if not isinstance(value, str) or not self._has_word(value):
            return False
        if not self._is_name(value):
            with suppress(SqlglotError):
                columns = sqlglot.parse_one(value, dialect=self._dialect).find_all(exp.Column)
                return any(self._is_name(part.name) for c in columns for part in c.parts)
        return True

    def _is_name(self, text: str) -> bool:
        return text.strip('"`').lower() == self._column

    def _has_word(self, text: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(self._column)}(?!\w)", text.lower()))
