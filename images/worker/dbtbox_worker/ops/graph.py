"""An index of the manifest, from which the host answers questions without a container."""

import json
import re
from collections.abc import Iterator
from typing import Any, cast

from dbt.adapters.factory import get_adapter_package_names

from dbtbox_worker.metrics.definitions import Definitions, aggregation, conditions, groupings
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Graph, GraphNode, Nothing

_COLLECTIONS = (
    "nodes",
    "sources",
    "exposures",
    "metrics",
    "semantic_models",
    "saved_queries",
    "unit_tests",
    "functions",
    "macros",
)
# What is particular to a type, as paths of attributes. The last of each names the detail.
_DETAILS = {
    "model": ("config.unique_key", "config.incremental_strategy", "group", "deprecation_date"),
    "snapshot": ("config.unique_key", "config.strategy", "config.updated_at"),
    "source": ("loader", "loaded_at_field", "source_description"),
    "test": ("config.severity", "config.where"),
    "exposure": ("type", "label", "maturity", "url", "owner.name", "owner.email"),
    "metric": ("type", "label", "type_params.measure.name", "type_params.expr"),
    "semantic_model": ("defaults.agg_time_dimension",),
    "saved_query": tuple(f"query_params.{p}" for p in ("metrics", "group_by", "order_by", "limit")),
}
_OUTER = re.compile(r"^(config|defaults|query_params|type_params)\.")


def run(project: Project, _: Nothing) -> Graph:
    """Return every enabled resource, apart from dbt's own macros."""
    manifest = project.manifest
    internal = get_adapter_package_names(project.config.credentials.type)
    definitions = Definitions(manifest)
    nodes = [
        _entry(node, definitions)
        for collection in _COLLECTIONS
        for node in getattr(manifest, collection, {}).values()
        if node.package_name not in internal
    ]
    return {
        "project": project.config.project_name,
        "nodes": sorted(nodes, key=lambda node: node["id"]),
        "disabled": sorted({nodes[0].name for nodes in manifest.disabled.values() if nodes}),
    }


def _entry(node: Any, definitions: Definitions) -> GraphNode:
    kind = node.resource_type.value
    entry: GraphNode = {
        "id": node.unique_id,
        "name": node.name,
        "type": kind,
        "package": node.package_name,
        "path": node.original_file_path,
        "yaml_path": (_get(node, "patch_path") or "").partition("://")[2],
        "description": node.description,
        "materialized": node.config.materialized if kind in ("model", "seed", "snapshot") else "",
        "relation": _get(node, "relation_name"),
        "source": _get(node, "source_name"),
        "tags": _get(node, "tags"),
        "parents": sorted(set(_get(node, "depends_on.nodes") or ())),
        "macros": sorted(set(_get(node, "depends_on.macros") or ())),
        "sql": _get(node, "raw_code") or _get(node, "macro_sql"),
        "columns": [
            {"name": column.name, "type": column.data_type, "description": column.description}
            for column in (_get(node, "columns") or {}).values()
        ],
        "details": {
            name: _text(value)
            for name, value in (*_details(node), *_semantics(node, definitions))
            if value
        },
    }
    if kind == "model" and node.version is not None:
        entry["version"], entry["superseded"] = str(node.version), not node.is_latest_version
    if generic := _get(node, "test_metadata"):
        entry["sql"] = ""  # its code is only a call of the macro
        entry.update({"check": generic.name, "column": node.column_name, "subject": _subject(node)})
    return cast(GraphNode, {name: value for name, value in entry.items() if value})


def _details(node: Any) -> Iterator[tuple[str, Any]]:
    for path in _DETAILS.get(node.resource_type.value, ()):
        yield _OUTER.sub("", path), _get(node, path)
    yield "contract", _get(node, "contract.enforced") and "enforced"
    yield "meta", _get(node, "meta")
    yield "filter", [one.where_sql_template for one in _get(node, "filter.where_filters") or ()]
    for name in ("arguments", "entities", "dimensions", "measures"):
        yield name, [item.name for item in _get(node, name) or ()]
    given = _get(node, "test_metadata.kwargs") or {}
    yield "arguments", {k: v for k, v in given.items() if k not in ("model", "column_name")}


def _semantics(node: Any, definitions: Definitions) -> Iterator[tuple[str, Any]]:
    """Yield the definitions that dbt_metrics gives, and those of a semantic model's elements."""
    match node.resource_type.value:
        case "metric":
            yield "definition", definitions.of(node)
            for part in definitions.with_parts([node])[1:]:
                yield f"part {part.name}", definitions.of(part)
        case "semantic_model":
            for name, definition in groupings(node).items():
                yield f"field {name}", definition
            for measure in node.measures:
                expr = measure.expr or measure.name
                yield f"measure {measure.name}", aggregation(node, measure, expr)
        case "saved_query":
            yield "where", conditions(node.query_params.where)


def _subject(test: Any) -> str:
    """Return the node that a generic test is declared on. dbt doesn't record it for a source."""
    if test.attached_node:
        return str(test.attached_node)
    tested = str(test.test_metadata.kwargs.get("model"))
    for source, table in test.sources:
        if f"source('{source}', '{table}')" in tested:
            return next((p for p in test.depends_on.nodes if p.endswith(f".{source}.{table}")), "")
    return ""


def _get(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = getattr(value, name, None)
    return value


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False, skipkeys=True)
    return str(getattr(value, "value", value))  # it may be an Enum
