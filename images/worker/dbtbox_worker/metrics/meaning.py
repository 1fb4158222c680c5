"""What an edit of the semantic layer changes, apart from its words and its place.

Whole objects are compared, so a field that dbt adds later counts too.
"""

from collections.abc import Iterator
from typing import Any

from dbtbox_worker.metrics.definitions import Definitions

# These change no figure. The last line is worked out from the others, or follows the target.
_INERT = frozenset(
    {"config", "description", "group", "label", "meta", "tags", "unrendered_config"}
    | {"created_at", "fqn", "metadata", "original_file_path", "path"}
    | {"depends_on", "input_measures", "model", "node_relation"}
)
_LEGACY_SPINE = "metricflow_time_spine"


def redefined(now: Any, then: Any) -> set[str]:
    """Return the ids of the metrics and the time spines that mean something else in `now`."""
    new, old = Definitions(now), Definitions(then)
    metrics = {
        metric.unique_id
        for name, metric in new.metrics.items()
        if name in old.metrics and _of_metric(new, metric) != _of_metric(old, old.metrics[name])
    }
    return metrics | _respun(now, then)


def regrouped(now: Any, then: Any) -> Iterator[tuple[str, str]]:
    """Yield what may give other groups or other rows in them, which no total shows, and why."""
    for unique_id, old in then.semantic_models.items():
        kept = _elements(now.semantic_models.get(unique_id))
        if edited := [name for name, was in _elements(old).items() if kept.get(name) != was]:
            yield unique_id, f"{', '.join(edited)} changed or went, and only totals are compared"
    for unique_id, old in then.saved_queries.items():
        query = now.saved_queries.get(unique_id)
        if not query or _substance(query) != _substance(old):
            yield unique_id, "it changed or went, and saved queries are not run"
    for unique_id in sorted(_respun(now, then)):
        yield unique_id, "its time_spine changed, and not every grain is compared"


def is_spine(node: Any) -> bool:
    """Report whether MetricFlow takes its periods from a node."""
    return bool(getattr(node, "time_spine", None)) or node.name == _LEGACY_SPINE


def has_filter(definitions: Definitions, metric: Any) -> bool:
    """Report whether a metric, or how it takes one of its parts, has a condition."""
    return "where_sql_template" in str(_of_metric(definitions, metric))


def _of_metric(definitions: Definitions, metric: Any) -> list[Any]:
    """Return a metric's own fields, and those of the measures that it aggregates."""
    return [
        _substance(metric),
        *(
            (_substance(measure), model.refs, model.defaults)
            for model, measure in definitions.measures_of(metric)
        ),
    ]


def _elements(model: Any) -> dict[str, Any]:
    if model is None:
        return {}
    whole = _substance(model)
    del whole["measures"]  # the metrics answer for those
    named = {each["name"]: each for kind in ("entities", "dimensions") for each in whole.pop(kind)}
    return {**named, "its table or its defaults": whole}


def _respun(now: Any, then: Any) -> set[str]:
    def spine(node: Any) -> Any:
        config = getattr(node, "time_spine", None)
        column = config and node.columns.get(config.standard_granularity_column)
        return config, column and column.granularity

    shared = now.nodes.keys() & then.nodes.keys() if then.semantic_models else ()
    return {i for i in shared if spine(now.nodes[i]) != spine(then.nodes[i])}


def _substance(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict(omit_none=True)
    if isinstance(value, dict):
        return {key: _substance(item) for key, item in value.items() if key not in _INERT}
    return list(map(_substance, value)) if isinstance(value, list) else value
