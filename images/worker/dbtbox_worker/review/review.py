"""A review: what the edit reaches, then a build from scratch, then a run on the old tables."""

import dataclasses
from collections.abc import Collection
from typing import Any

from dbt.task.list import ListTask

from dbtbox_worker import selection, tasks
from dbtbox_worker.asif import base, changes, gaps, inputs, interception
from dbtbox_worker.asif.column_readers import Readers
from dbtbox_worker.asif.forecast import Forecast, production_table
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.lost_columns import lost_columns
from dbtbox_worker.asif.next_run import is_incremental
from dbtbox_worker.asif.stamps import is_view
from dbtbox_worker.asif.tables import Tables, has_table
from dbtbox_worker.metrics import meaning
from dbtbox_worker.ops.impact import describe_impact
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Failure, ReviewRequest
from dbtbox_worker.review import metrics, tests
from dbtbox_worker.review.edits import Edits
from dbtbox_worker.review.findings import Findings, cause
from dbtbox_worker.review.sides import Sides, fault_of
from dbtbox_worker.review.walk import State, Walk

_BUILT = ("function", "model", "operation", "seed", "snapshot")
_TESTS = ("test", "unit_test")
_MAX_RETYPED = 20


class _StaleInputsError(Exception):
    """Production's tables are not what the base's code gives."""

    def __init__(self, unique_id: str, failure: Failure) -> None:
        super().__init__(
            "production's tables are not as the base has them, and on those it fails: "
            + cause(failure)
        )
        self.unique_id = unique_id


class Review:
    """`findings` grows while `run` is under way."""

    def __init__(self, project: Project, args: ReviewRequest) -> None:
        self.findings = Findings()
        self._project = project
        self._args = args

    def run(self) -> None:
        """Do the review."""
        project, args = self._project, self._args
        self._selected = self._selection()
        self._past = base.load(project, args["base"])
        project.become("test")
        with interception.installed(project, None):
            self._plan()
            try:
                self._check(vouched=True)
            except _StaleInputsError as stale:  # production may be behind, or may have moved on
                self._check(vouched=False)
                self.findings.doubt(stale.unique_id, str(stale))
            self.findings.is_complete = True
            self._find_readers()

    def _selection(self) -> set[str] | None:
        project, chosen = self._project, selection.flags(self._args)
        if not any(chosen.values()):
            return None
        project.become("list", **chosen)
        return {node.unique_id for node in selection.select(project, project.task(ListTask))}

    def _plan(self) -> None:
        """Find what the edit reaches, in the order in which it would be built."""
        project, past = self._project, self._past
        self._tables, self._edits = Tables(project), Edits(project, past)
        self._changed = dict.fromkeys(self._edits.rebuilt(), "macro") | changes.changed(
            project, past
        )
        self._reached = changes.distances(self._tables, self._changed)
        self._order: dict[str, Any] = {}
        for unique_id in sorted(self._reached, key=lambda i: (self._reached[i], i)):
            if unique_id.partition(".")[0] in (*_BUILT, *_TESTS):
                for node in self._tables.upwards(self._tables.node(unique_id), self._is_placed):
                    self._order[node.unique_id] = node
        self.findings.impact = describe_impact(project, self._changed, [])
        for unique_id in self._reached:
            if unique_id.partition(".")[0] in (*_BUILT, "exposure"):
                parents = self._tables.parents(selection.lookup(project, unique_id))
                self.findings.parents[unique_id] = sorted(
                    {p.unique_id for p in parents} & self._reached.keys()
                )

    def _is_placed(self, unique_id: str) -> bool:
        return (
            unique_id in self._order
            or unique_id not in self._reached
            or unique_id.startswith("source.")
        )

    def _check(self, *, vouched: bool) -> None:
        project, past, args = self._project, self._past, self._args
        at_stake = metrics.at_stake(project, past, {*self._reached, *self._changed})
        self.findings = Findings(
            self.findings.impact, self.findings.parents, {*self._order, *at_stake}
        )
        for name, reason in self._edits.of_project(args["base"]):
            self.findings.doubt(name, reason)
        for unique_id, reason in self._changed.items():
            old = past.manifest.nodes.get(unique_id)
            if reason == "removed" and old and (has_table(old) or old.resource_type == "operation"):
                self.findings.doubt(
                    unique_id,
                    "it is removed, and what it built may still be read from outside the project",
                )

        built = inputs.for_comparing(project, args)
        if not vouched and project.production:
            built["deployed"] = None
            project.production.read.clear()
        word = past if vouched and args["vouch"] and project.production else None
        policy = inputs.policy(self._tables, built, word, self._reached)
        for side in (project, past):
            tasks.stop_storing_failures(side.manifest)
        self._old = old_side = Forecast(Tables(past), policy, self._old_table)
        new_side = Forecast(self._tables, policy, self._old_table)

        def confirm(node: Any, failure: Failure) -> None:
            """A node may read a column that the base has and production lacks."""
            if vouched and project.production and project.production.read:
                exact = Inliner(self._tables, lambda _: inputs.Read.INLINE)
                if node.resource_type == "test":
                    fails = "error" in tests.run(exact, node, samples=False)
                else:
                    fails = bool(fault_of(exact, node, in_data=False))
                if not fails:
                    raise _StaleInputsError(node.unique_id, failure)

        sides, changed = Sides(old_side.fresh, new_side.fresh), set(self._changed)
        first = Walk(sides, self._edits, self.findings, changed, args["samples"], confirm)
        again = self._reloaded()
        self._walk(first, self._order, again)
        second = dataclasses.replace(
            first,
            sides=Sides(old_side.next, new_side.next),
            changed=set(),
            on_break=lambda *_: None,
            states=dict(first.states),
            examined=set(),
        )
        self._walk(second, self._next_run(first), ())
        self._settle_metrics(metrics.Metrics([first, second]), at_stake)
        self._find_exposures()

    def _reloaded(self, seeds: Collection[str] = ()) -> set[str]:
        """Return the nodes at or below one whose build depends on its old table."""
        past = self._past.manifest.nodes
        start = [
            i
            for i, node in self._order.items()
            if i in seeds
            or (has_table(node) and any(map(is_incremental, (node, past.get(i, node)))))
        ]
        return changes.distances(self._tables, start).keys() & self._order.keys()

    def _next_run(self, first: Walk) -> list[str]:
        """Return the nodes to visit again."""
        again = self._reloaded([i for i in first.reshaped if i.startswith("seed.")])
        self.findings.pending |= again
        return [
            unique_id
            for unique_id in self._order
            if unique_id in again and first.states.get(unique_id, State.SAME) < State.BLIND
            if not unique_id.startswith("unit_test.")  # it reads no table
        ]

    def _walk(self, walk: Walk, ids: Collection[str], again: Collection[str]) -> None:
        self._project.events.expect(len(ids))
        for unique_id in sorted(ids, key=lambda i: self._order[i].resource_type in _TESTS):
            node = self._order[unique_id]
            if self._selected is not None and unique_id not in self._selected:
                if unique_id in self._changed or walk.above(node)[0] is not State.SAME:
                    walk.states[unique_id] = max(walk.above(node)[0], State.MOVED)
                    self.findings.doubt(unique_id, "it is not selected")
            else:
                walk.settle(node)
            if unique_id not in again:
                self.findings.pending.discard(unique_id)
            self._project.events.finished(node.name)

    def _settle_metrics(self, totals: metrics.Metrics, at_stake: dict[str, set[str]]) -> None:
        for unique_id, reason in meaning.regrouped(self._project.manifest, self._past.manifest):
            self.findings.doubt(unique_id, reason)
        moving = [i for i, made_from in at_stake.items() if totals.may_move(made_from)]
        self.findings.pending -= at_stake.keys() - moving
        self._project.events.expect(len(moving))
        for unique_id in moving:
            if self._selected is None or unique_id in self._selected:
                totals.settle(unique_id)
            else:
                self.findings.doubt(unique_id, "it is not selected")
            self.findings.pending.discard(unique_id)
            self._project.events.finished(unique_id.rpartition(".")[2])

    def _old_table(self, node: Any) -> str | None:
        """Return production's table, or else the one that the base would have built."""
        project, old = self._project, self._past.manifest.nodes.get(node.unique_id)
        if node.unique_id not in self._reached and node.resource_type == "seed":
            return None
        if table := production_table(project, node):
            return f"select * from {table}"
        if old and has_table(old) and not is_view(old) and not gaps.why_not_inlined(old):
            return self._old.fresh.query(old)
        return None

    def _find_exposures(self) -> None:
        findings = self.findings
        touched = {*findings.diffs, *findings.breaks, *findings.metrics, *findings.unchecked}
        for unique_id in self._reached.keys() & self._project.manifest.exposures.keys():
            pending = [self._project.manifest.exposures[unique_id]]
            while pending:  # through metrics and their like, to the tables
                parents = self._tables.parents(pending.pop())
                if touched & {parent.unique_id for parent in parents}:
                    findings.exposures.add(unique_id)
                pending += [parent for parent in parents if not has_table(parent)]

    def _find_readers(self) -> None:
        """These only explain the findings, so they come last."""
        project, findings = self._project, self.findings
        if findings.impact and (findings.diffs or findings.breaks):
            findings.impact["removed_columns"] = lost_columns(
                project, self._past, sorted(self._changed)
            )
        edited = [diff for diff in findings.diffs.values() if diff["unique_id"] in self._changed]
        retyped = [
            (diff["unique_id"], c["name"]) for diff in edited for c in diff["columns_retyped"]
        ]
        if retyped:
            search = Readers(project)
            findings.retyped = [search.of(*column) for column in retyped[:_MAX_RETYPED]]
