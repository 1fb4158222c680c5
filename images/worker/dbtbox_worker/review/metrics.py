"""The metrics that an edit moves, with their totals at the base and with the edit."""

import math
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from itertools import filterfalse
from typing import Any, NamedTuple

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif.comparable import DOUBLE_TOLERANCE, SMALLEST_SIZE
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.metrics import engine, meaning
from dbtbox_worker.metrics.complaints import NoTotalError
from dbtbox_worker.metrics.definitions import Definitions, is_hidden
from dbtbox_worker.metrics.question import Question
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import MovedMetric
from dbtbox_worker.relations import query_columns
from dbtbox_worker.review.findings import cause
from dbtbox_worker.review.sides import Fault
from dbtbox_worker.review.walk import State, Walk
from dbtbox_worker.sql.statements import Key

_MAX_PERIODS = 5000
_REDEFINED = "it is computed in another way, and only its total is known to be the same"
_TOTAL = ""  # in place of a period


class _Query(NamedTuple):
    """A metric's total, or its latest periods if it has none."""

    sql: str
    reads: list[str]  # the ids of its tables' nodes
    form: str  # with those ids for its tables, which a saved manifest names otherwise


class _FailedError(Exception):
    """A metric can't be computed on one side."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


def at_stake(project: Project, past: Project, reached: set[str]) -> dict[str, set[str]]:
    """Return each metric that an edit may move, with the reached ids that it is made from.

    dbt's graph has no edge to a metric from the time spine, or from a semantic model that one of
    its filters joins.
    """
    found = dict[str, set[str]]()
    for manifest in (past.manifest, project.manifest):
        definitions, models = Definitions(manifest), manifest.semantic_models
        spines = {i for i in reached & manifest.nodes.keys() if meaning.is_spine(manifest.nodes[i])}
        for metric in filterfalse(is_hidden, manifest.metrics.values()):
            parts = definitions.with_parts([metric])
            inputs = spines | {
                i for part in parts for i in (part.unique_id, *part.depends_on.nodes)
            }
            if any(meaning.has_filter(definitions, part) for part in parts):
                inputs |= {*models, *manifest.metrics}
            inputs |= {
                table for i in inputs & models.keys() for table in models[i].depends_on.nodes
            }
            if inputs := inputs & reached:
                found.setdefault(metric.unique_id, set()).update(inputs)
    return dict(sorted(found.items()))


class Metrics:
    """Settles metrics, once the walks have settled the tables. The first is from scratch."""

    def __init__(self, walks: Sequence[Walk]) -> None:
        self._walks = walks
        self._findings = walks[0].findings
        past, project = (side.project for side in walks[0].sides)
        self._definitions = Definitions(project.manifest)
        self._redefined = meaning.redefined(project.manifest, past.manifest)
        self._moving = {i for i in walks[0].changed if i.startswith(("metric.", "semantic_model."))}
        self._moving |= self._redefined
        for walk in walks:
            self._moving |= {i for i, state in walk.states.items() if state is not State.SAME}

    def may_move(self, inputs: set[str]) -> bool:
        """Report whether anything that a metric is made from has turned out to differ."""
        return bool(inputs & self._moving)

    def settle(self, unique_id: str) -> None:
        """Add what there is to find of a metric."""
        try:
            if moved := self._find(unique_id):
                self._findings.metrics[unique_id] = moved
                return
        except _FailedError as failed:
            self._findings.doubt(unique_id, f"it can't be queried here: {self._cause(failed)}")
        metric = self._definitions.metrics.get(unique_id.rpartition(".")[2])
        parts = self._definitions.with_parts([metric] if metric else [])
        if any(part.unique_id in self._redefined for part in parts):
            self._findings.doubt(unique_id, _REDEFINED)

    def _find(self, unique_id: str) -> MovedMetric | None:
        """The SQL is the same for every walk, so MetricFlow writes it once."""
        old, new = self._walks[0].sides
        before = _query(old, unique_id)
        try:
            after = _query(new, unique_id)
        except _FailedError as failed:
            return self._lost(unique_id, _values(old, before), failed)
        for walk in self._walks:
            if moved := self._compare(walk, unique_id, before, after):
                return {**moved, "next_run": walk is not self._walks[0]}
        return None

    def _compare(
        self, walk: Walk, unique_id: str, before: _Query | None, after: _Query | None
    ) -> MovedMetric | None:
        old, new = walk.sides
        if not self._is_worth_running(walk, unique_id, before, after):
            return None
        was = _values(old, before)
        try:
            now = _values(new, after)
        except _FailedError as failed:
            return self._lost(unique_id, was, failed)
        if not (before and after):
            return _moved(unique_id, was, now, [*was, *now], "new" if after else "removed")
        if periods := _differing(was, now):
            if not _differing(was, _values(old, before)):
                return _moved(unique_id, was, now, periods)
            self._findings.doubt(unique_id, "it is not deterministic")
        elif len(now) >= _MAX_PERIODS:
            self._findings.doubt(unique_id, f"only its last {_MAX_PERIODS} periods were compared")
        elif before.form != after.form:
            self._findings.doubt(unique_id, _REDEFINED)
        return None

    def _is_worth_running(
        self, walk: Walk, unique_id: str, before: _Query | None, after: _Query | None
    ) -> bool:
        states = {i: walk.states.get(i, State.SAME) for i in (after.reads if after else ())}
        if hidden := [i for i, state in states.items() if state >= State.BLIND]:
            name = hidden[0].split(".")[2]
            self._findings.doubt(unique_id, f"it reads {name}, whose rows are not known")
            return False
        moved = {i for i, state in states.items() if state is State.MOVED}
        if walk is not self._walks[0]:
            return bool(moved & walk.examined)
        return bool(moved) or (before and before.form) != (after and after.form)

    def _lost(self, unique_id: str, was: dict[str, Any], failed: _FailedError) -> MovedMetric:
        """Return a metric that the edit makes fail. If the fault is the sandbox's, raise it."""
        failure = failed.fault.failure
        if failure["code"] != "invalid_params" and errors.is_ours(failure):
            raise failed
        return {**_moved(unique_id, was, {}, list(was)), "error": self._cause(failed)}

    def _cause(self, failed: _FailedError) -> str:
        return cause(failed.fault.shown(samples=self._walks[0].samples))


def _moved(
    unique_id: str, was: dict[str, Any], now: dict[str, Any], periods: list[str], change: str = ""
) -> MovedMetric:
    at = max(periods, default=_TOTAL)
    before, after = was.get(at), now.get(at)
    return {"unique_id": unique_id, "before": before, "after": after, "change": change, "at": at}


def _query(side: Inliner, unique_id: str) -> _Query | None:
    """Return None for a metric that this side lacks."""
    if not (metric := side.project.manifest.metrics.get(unique_id)):
        return None
    try:
        try:
            plan = engine.of(side.project).plan(Question([metric.name]))
        except NoTotalError:
            latest = Question([metric.name], ["metric_time"], order_by=["-metric_time"])
            plan = engine.of(side.project).plan(latest)
    except Exception as exc:  # MetricFlow has errors of many kinds
        raise _FailedError(Fault(errors.describe(exc))) from None
    reads: list[str] = []

    def name_for(key: Key) -> str | None:
        if not (node := side.tables.at(key)):
            return None
        reads.append(node.unique_id)
        return reads[-1]

    return _Query(plan.sql, reads, side.tables.reader.redirect(plan.sql, name_for))


def _values(side: Inliner, query: _Query | None) -> dict[str, Any]:
    """Return a metric's value for each period, or its total."""
    if query is None:
        return {}
    bound = False
    try:
        query_columns(side.project, side.rewrite(query.sql))
        bound = True
        rows = side.fetch(query.sql, _MAX_PERIODS).rows
    except (DbtRuntimeError, errors.JobError) as exc:
        raise _FailedError(Fault(errors.describe(exc), in_data=bound)) from None
    return {str(row[0]) if len(row) > 1 else _TOTAL: row[-1] for row in rows}


def _differing(was: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [period for period in was | now if not _same(was.get(period), now.get(period))]


def _same(before: Any, after: Any) -> bool:
    """Numbers are equal whatever their types. A decimal arrives as text."""
    if before == after or before is None or after is None:
        return bool(before == after)
    try:
        old, new = Decimal(str(before)), Decimal(str(after))
    except InvalidOperation:
        return False
    if isinstance(before, float) or isinstance(after, float):
        return math.isclose(
            old, new, rel_tol=DOUBLE_TOLERANCE, abs_tol=DOUBLE_TOLERANCE * SMALLEST_SIZE
        )
    return old == new
