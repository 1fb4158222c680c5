"""List the project's metrics, and compute them."""

import dataclasses
from datetime import datetime, time
from typing import Any, cast

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif.answer import answer
from dbtbox_worker.metrics import complaints, engine
from dbtbox_worker.metrics.definitions import Definitions, conditions, is_hidden
from dbtbox_worker.metrics.question import Plan, Question
from dbtbox_worker.ops.compile import pointer
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import (
    Metric,
    MetricsReply,
    MetricsRequest,
    QueryMetricsReply,
    QueryMetricsRequest,
    SavedQuery,
)
from dbtbox_worker.values import Table


def describe(project: Project, args: MetricsRequest) -> MetricsReply:
    """Return definitions. Only the groupings of named metrics need MetricFlow."""
    definitions = Definitions(project.manifest)
    names = _known(definitions, args["metrics"])
    listed = names or sorted(n for n, m in definitions.metrics.items() if not is_hidden(m))
    metrics = definitions.with_parts(definitions.metrics[name] for name in listed)
    saved = sorted(project.manifest.saved_queries.values(), key=lambda query: query.name)
    return {
        "metrics": [_metric(definitions, metric) for metric in metrics],
        "saved_queries": [] if names else list(map(_saved_query, saved)),
        "group_by": engine.of(project).groupings(names) if names else [],
    }


def query(project: Project, args: QueryMetricsRequest) -> QueryMetricsReply:
    """Run MetricFlow's SQL as a preview would, or only return it."""
    question = _question(project, args)
    if not args["explain"]:
        project.warehouse.expect()
    plan = engine.of(project).plan(question)
    period = _period(project, question, plan)
    if args["explain"]:
        return {
            "table": Table([], []).reply(0),
            "sql": pointer(project)(plan.sql, None),
            "period": period,
        }
    project.settings.check("show")
    project.become("show")
    try:
        table, inlining = answer(
            project, args["as_if_built"], lambda: project.warehouse.fetch(plan.sql, args["limit"])
        )
    except DbtRuntimeError as exc:
        failure = errors.describe(exc)
        if "hint" in failure or all("{{" in condition for condition in args["where"]):
            raise
        raise errors.JobError(failure["code"], failure["message"], complaints.FILTER_HINT) from None
    return {"table": {**table.reply(args["max_bytes"]), **inlining}, "sql": "", "period": period}


def _question(project: Project, args: QueryMetricsRequest) -> Question:
    start, end = (
        datetime.fromisoformat(given) if given else None
        for given in (args["start_time"], args["end_time"])
    )
    definitions = Definitions(project.manifest)
    if not project.manifest.semantic_models:
        raise errors.JobError(
            "no_match",
            "The project defines no semantic models, so it has no metrics or dimensions.",
            "dbt_profile lists a column's values, and dbt_show runs SQL.",
        )
    names = _known(definitions, args["metrics"])
    asked = Question(names, args["group_by"], args["where"], args["order_by"], None, start, end)
    if not args["saved_query"]:
        return asked
    saved = {query.name.lower(): query for query in project.manifest.saved_queries.values()}
    if args["saved_query"].lower() not in saved:
        raise complaints.unknown("saved query", args["saved_query"], saved)
    params = saved[args["saved_query"].lower()].query_params
    if args["order_by"] and params.limit is not None:
        project.events.warn(
            f"The saved query keeps {params.limit} row(s), and order_by has chosen which."
        )
    return dataclasses.replace(
        asked,
        metrics=params.metrics,
        group_by=params.group_by,
        where=[*conditions(params.where), *args["where"]],
        order_by=args["order_by"] or params.order_by,
        limit=params.limit,
    )


def _known(definitions: Definitions, names: list[str]) -> list[str]:
    """Return metrics' names as the project has them. MetricFlow ignores their case."""
    spelt = {name.lower(): name for name in definitions.metrics}
    for name in names:
        if name.lower() not in spelt:
            raise complaints.unknown("metric", name, spelt)
    return list(dict.fromkeys(spelt[name.lower()] for name in names))


def _period(project: Project, question: Question, plan: Plan) -> list[str]:
    """Return what is counted, with a warning if that is not what was asked for."""
    if not plan.period:
        return []
    start, end = plan.period
    in_days = start.time() == end.time() == time.min
    last = datetime.combine(end, time(23, 59, 59)) if end.time() == time.min else end
    asked_start = question.start or start
    if (start, last) != (asked_start, question.end or last):
        how = "widened the dates to whole periods"
        project.events.warn(
            f"MetricFlow {'counts nothing before 2000' if start > asked_start else how}. For exact "
            "bounds, give where a condition on {{ TimeDimension('metric_time', 'day') }}, or on "
            "a finer grain."
        )
    return [(moment.date() if in_days else moment).isoformat() for moment in plan.period]


def _metric(definitions: Definitions, metric: Any) -> Metric:
    entry = {
        "name": metric.name,
        "type": metric.type.value,
        "definition": definitions.of(metric),
        "label": metric.label != metric.name and metric.label,
        "description": metric.description,
    }
    return cast(Metric, {key: value for key, value in entry.items() if value})


def _saved_query(saved: Any) -> SavedQuery:
    params = saved.query_params
    entry: SavedQuery = {
        "name": saved.name,
        "description": saved.description or "",
        "metrics": params.metrics,
        "group_by": params.group_by,
        "where": conditions(params.where),
        "order_by": params.order_by,
    }
    if params.limit is not None:
        entry["limit"] = params.limit
    return entry
