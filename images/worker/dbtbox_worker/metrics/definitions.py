"""What decides a metric's value, as one line. It comes from dbt's manifest, with no MetricFlow.

The older YAML aggregates in a semantic model's measures, and that of dbt 1.12 in the metric.
"""

from collections.abc import Iterable, Iterator
from typing import Any


class Definitions:
    """The metrics of one manifest, by name."""

    def __init__(self, manifest: Any) -> None:
        self.metrics = {metric.name: metric for metric in manifest.metrics.values()}
        self._models = {model.name: model for model in manifest.semantic_models.values()}
        self._measures = {
            measure.name: (model, measure)
            for model in self._models.values()
            for measure in model.measures
        }

    def of(self, metric: Any) -> str:
        """Return a metric's definition. It names the metrics that it is made of."""
        write = {
            "simple": self._simple,
            "ratio": _ratio,
            "derived": _derived,
            "cumulative": self._cumulative,
            "conversion": self._conversion,
        }[metric.type.value]
        grain = metric.time_granularity and f"default grain {metric.time_granularity}"
        return _clauses(*write(metric), *_where(metric), grain)

    def with_parts(self, metrics: Iterable[Any]) -> list[Any]:
        """Return metrics, followed by all those that they are made of."""
        found = list(metrics)
        seen = {metric.name for metric in found}
        for metric in found:
            for part in _parts(metric.type_params):
                if part.name in self.metrics and part.name not in seen:
                    seen.add(part.name)
                    found.append(self.metrics[part.name])
        return found

    def measures_of(self, metric: Any) -> list[tuple[Any, Any]]:
        """Return the measures that a metric itself names, each after its semantic model."""
        params = metric.type_params
        conversion = params.conversion_type_params
        given = [conversion.base_measure, conversion.conversion_measure] if conversion else []
        names = (each.name for each in (params.measure, *given) if each)
        return [self._measures[name] for name in names if name in self._measures]

    def _simple(self, metric: Any) -> Iterator[str]:
        params = metric.type_params
        if params.measure:
            yield self._measure(params.measure)
        elif own := getattr(params, "metric_aggregation_params", None):
            yield aggregation(self._models[own.semantic_model], own, params.expr or metric.name)
            yield from _gaps(params)

    def _cumulative(self, metric: Any) -> Iterator[str]:
        params = metric.type_params
        nested = params.cumulative_type_params
        window = (nested and nested.window) or params.window
        grain = (nested and nested.grain_to_date) or params.grain_to_date
        yield self._measure(params.measure) if params.measure else _part(nested.metric)
        if window:
            yield f"over the last {_window(window)}"
        else:
            yield f"since the start of the {_word(grain)}" if grain else "since the beginning"
        shown = _word(nested.period_agg) if nested else "first"
        yield f"a week or month shows the {shown} of its days"

    def _conversion(self, metric: Any) -> Iterator[str]:
        params = metric.type_params.conversion_type_params
        base, goal = (
            self._measure(measure) if measure else _part(getattr(params, part))
            for measure, part in (
                (params.base_measure, "base_metric"),
                (params.conversion_measure, "conversion_metric"),
            )
        )
        yield f"{_word(params.calculation)} from [{base}] to [{goal}]"
        yield f"by the same {params.entity}"
        if params.window:
            yield f"within {_window(params.window)}"
        for same in params.constant_properties or ():
            yield f"with {same.base_property} = {same.conversion_property}"

    def _measure(self, given: Any) -> str:
        if given.name not in self._measures:  # its semantic model is disabled
            return _clauses(f"the measure {given.name}", *_where(given), *_gaps(given))
        model, measure = self._measures[given.name]
        return _clauses(
            aggregation(model, measure, measure.expr or measure.name), *_where(given), *_gaps(given)
        )


def aggregation(model: Any, how: Any, expr: str) -> str:
    """Return what a measure or a simple metric of a semantic model computes."""
    arguments = [str(expr).strip()]
    if (params := how.agg_params) and params.percentile is not None:
        arguments.append(str(params.percentile))
        arguments += ["discrete"] * params.use_discrete_percentile
        arguments += ["approximate"] * params.use_approximate_percentile
    table = model.refs[0].name if model.refs else model.name
    time = how.agg_time_dimension or (model.defaults and model.defaults.agg_time_dimension)
    only = ""
    if edge := how.non_additive_dimension:
        only = f"only the rows at {_word(edge.window_choice)}({edge.name})"
        if edge.window_groupings:
            only += f" of each {', '.join(edge.window_groupings)}"
    return _clauses(
        f"{_word(how.agg)}({', '.join(arguments)}) from {table}", time and f"dated by {time}", only
    )


def groupings(model: Any) -> dict[str, str]:
    """Return the definition of each entity and dimension of a semantic model."""
    found = {}
    for element in (*model.entities, *model.dimensions):
        params = getattr(element, "type_params", None)
        valid = params and params.validity_params
        found[element.name] = _clauses(
            _word(element.type),
            element.expr and element.expr != element.name and str(element.expr).strip(),
            params and f"by {_word(params.time_granularity)}",
            valid and ("valid from" if valid.is_start else "valid to" if valid.is_end else ""),
        )
    return found


def conditions(where: Any) -> list[str]:
    """Return the templates of one of dbt's filters, which may be None."""
    return [each.where_sql_template.strip() for each in where.where_filters] if where else []


def is_hidden(metric: Any) -> bool:
    """Report whether a metric is only there to be a part of others."""
    return bool(getattr(metric.type_params, "is_private", False))


def _parts(params: Any) -> list[Any]:
    conversion = params.conversion_type_params
    parts = (
        params.numerator,
        params.denominator,
        *(params.metrics or ()),
        getattr(params.cumulative_type_params, "metric", None),
        getattr(conversion, "base_metric", None),
        getattr(conversion, "conversion_metric", None),
    )
    return [part for part in parts if part]


def _ratio(metric: Any) -> Iterator[str]:
    yield f"{_part(metric.type_params.numerator)} / {_part(metric.type_params.denominator)}"


def _derived(metric: Any) -> Iterator[str]:
    yield metric.type_params.expr.strip()
    for part in metric.type_params.metrics:
        if (name := part.alias or part.name) != _part(part):
            yield f"{name} is {_part(part)}"


def _part(part: Any) -> str:
    how = _clauses(
        *_where(part),
        part.offset_window and f"{_window(part.offset_window)} earlier",
        part.offset_to_grain and f"at the start of the {_word(part.offset_to_grain)}",
    )
    return f"{part.name} [{how}]" if how else str(part.name)


def _gaps(params: Any) -> Iterator[str]:
    if params.join_to_timespine:
        yield "a row for every period"
    if params.fill_nulls_with is not None:
        yield f"null becomes {params.fill_nulls_with}"


def _where(filtered: Any) -> list[str]:
    return [f"where {condition}" for condition in conditions(filtered.filter)]


def _window(window: Any) -> str:
    return f"{window.count} {_word(window.granularity)}"


def _word(value: Any) -> str:
    return str(getattr(value, "value", value))  # an Enum in some versions of dbt


def _clauses(*clauses: str | None) -> str:
    return "; ".join(filter(None, clauses))
