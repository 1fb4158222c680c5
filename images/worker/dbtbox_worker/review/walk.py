"""One pass down the graph from an edit. It stops wherever the rows turn out to be the same."""

import enum
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dbt_common.exceptions import DbtRuntimeError
from sqlglot.errors import TokenError

from dbtbox_worker import errors, unit_tests
from dbtbox_worker.asif import chance, gaps
from dbtbox_worker.asif.blame import blame
from dbtbox_worker.asif.diff import Comparison, columns_differ, rows_differ
from dbtbox_worker.asif.forecast import ON_NEXT_RUN
from dbtbox_worker.asif.keys import declared_key
from dbtbox_worker.asif.next_run import NextRun
from dbtbox_worker.asif.stamps import is_view
from dbtbox_worker.asif.tables import has_table, is_ephemeral
from dbtbox_worker.protocol import Failure, ModelDiff
from dbtbox_worker.review import tests
from dbtbox_worker.review.edits import Edits, recipe
from dbtbox_worker.review.findings import Findings, cause
from dbtbox_worker.review.sides import Fault, Sides, fault_of, rows, template_fault


class State(enum.IntEnum):
    """What a node's readers can count on."""

    SAME = enum.auto()
    MOVED = enum.auto()  # its rows or columns may differ
    BLIND = enum.auto()  # its rows can't be foreseen
    BROKEN = enum.auto()


@dataclass
class Walk:
    """Settle each node after its parents."""

    sides: Sides
    edits: Edits
    findings: Findings
    changed: set[str]
    samples: bool
    on_break: Callable[[Any, Failure], None]  # may raise, if the failure is not to be believed
    states: dict[str, State] = field(default_factory=dict)
    examined: set[str] = field(default_factory=set)  # their SQL or their inputs differ
    reshaped: set[str] = field(default_factory=set)  # their columns differ

    def above(self, node: Any) -> tuple[State, Any]:
        """Return the worst state among a node's parents, and a parent that is in it."""
        parents = self.sides.new.tables.parents(node)
        states = [(self.states.get(parent.unique_id, State.SAME), parent) for parent in parents]
        return max(states, key=lambda each: each[0], default=(State.SAME, None))

    def settle(self, node: Any) -> None:
        """Add what there is to find of a node."""
        try:
            if node.resource_type in ("test", "unit_test"):
                self._test(node)
            else:
                self.states[node.unique_id] = self._state(node, self.sides.at_base(node))
        except errors.JobError as exc:
            if exc.code != "limit_exceeded":
                raise
            self.states[node.unique_id] = self._blind(node, str(exc))

    def _test(self, test: Any) -> None:
        """Run a test if the edit could move it, and then at the base if it fails."""
        state, _ = self.above(test)
        is_unit = test.resource_type == "unit_test"
        moved = self.examined & set(test.depends_on_nodes) if is_unit else state is State.MOVED
        if state >= State.BLIND or not (moved or test.unique_id in self.changed):
            return  # what hides it is among the findings
        old = self.sides.at_base(test)
        for reason in () if is_unit else self.edits.doubts(test, old, moved=state is State.MOVED):
            self.findings.doubt(test.unique_id, reason)
        if is_unit and not all(unit_tests.make_read_only(side.project) for side in self.sides):
            self.findings.doubt(test.unique_id, unit_tests.why_not_run(test))
            return
        result = tests.run(self.sides.new, test, samples=self.samples)
        if result["status"] == "skipped":
            self.findings.doubt(test.unique_id, result["message"])
            return
        if result["status"] not in tests.FAILED:
            self.findings.results.setdefault(test.unique_id, result)
        elif "error" in result and errors.is_ours(result["error"]):
            self.findings.doubt(test.unique_id, f"it can't run here: {cause(result['error'])}")
        elif "error" in result and (missing := self.sides.missing_input(test)):
            self.findings.doubt(test.unique_id, f"{missing} can't be read here")
        elif (
            old and (was := tests.run(self.sides.old, old, samples=False))["status"] in tests.FAILED
        ):
            self.findings.already_failing.add(test.unique_id)
            if "error" in result and "error" not in was:
                self.findings.doubt(
                    test.unique_id,
                    f"it fails at the base, and now can't run: {cause(result['error'])}",
                )
        elif test.unique_id not in self.findings.breaks:
            if "error" in result and not is_unit:
                self.on_break(test, result["error"])
            self.findings.results[test.unique_id] = result
            told = (
                "Its rows are not the expected ones."
                if is_unit
                else f"{result['failures']} failure(s)."
            )
            self._break(test, result.get("error") or {"code": "tests_failed", "message": told})

    def _state(self, node: Any, old: Any) -> State:
        state, parent = self.above(node)
        if state is State.BROKEN:
            self.findings.doubt(
                node.unique_id, f"it is below {self._first(parent).name}, which would not build"
            )
            return state
        if state is State.BLIND:
            return self._blind(
                node, f"it is below {self._first(parent).name}, which was not checked"
            )
        if reason := self.edits.blinds(node, old):
            if (
                gaps.why_not_inlined(node)
                or not has_table(node)
                or (state is State.SAME and self._is_same(node, old))
            ):
                return self._blind(node, reason)
            self.findings.doubt(node.unique_id, reason)
        for doubt in self.edits.doubts(node, old, moved=state is State.MOVED):
            self.findings.doubt(node.unique_id, doubt)
        if state is State.SAME and self._is_same(node, old):
            return State.SAME
        self.examined.add(node.unique_id)
        if getattr(node, "language", "") == "python":
            return self._blind(node, "it is a Python model, which only a build runs")
        state = self._examine(node, old, doubted=bool(reason))
        return max(state, State.BLIND) if reason else state

    def _first(self, node: Any) -> Any:
        while (above := self.above(node))[0] >= State.BLIND and above[1] is not node:
            node = above[1]
        return node

    def _is_same(self, node: Any, old: Any) -> bool:
        """Report whether a node is the base's but for comments and layout."""
        if old is None or recipe(node) != recipe(old):
            return False
        if node.resource_type == "seed":
            return self.edits.same_seed(node, old)
        if node.language == "python":
            return bool(node.raw_code == old.raw_code)
        words = self.sides.new.tables.reader.words
        try:
            now, then = self.sides.new.compile(node), self.sides.old.compile(old)
            return (node.raw_code[:1].isascii() and words(now) == words(then)) or (
                now,
                node.raw_code,
            ) == (then, old.raw_code)
        except (DbtRuntimeError, TokenError):
            return False

    def _examine(self, node: Any, old: Any, *, doubted: bool) -> State:
        new = self.sides.new
        if is_ephemeral(node):  # dbt only compiles it
            try:
                new.compile(node)
            except DbtRuntimeError as exc:
                return self._failed(node, old, template_fault(new, node, exc), doubted=doubted)
            return State.MOVED
        if fault := fault_of(new, node, in_data=False):
            return self._failed(node, old, fault, doubted=doubted)
        comparable = old and has_table(old) and getattr(old, "language", "") != "python"
        try:
            return self._compare(node, rows(self.sides.old, old) if comparable else None)
        except DbtRuntimeError as exc:
            if fault := fault_of(new, node, in_data=True):
                return self._failed(node, old, fault, doubted=doubted)
            if comparable and (fault := fault_of(self.sides.old, old, in_data=True)):
                self.findings.doubt(node.unique_id, f"it fails at the base: {self._cause(fault)}")
            else:
                fault = Fault(blame(new, node, exc), in_data=True)
                self.findings.doubt(
                    node.unique_id, f"it could not be compared: {self._cause(fault)}"
                )
            return State.MOVED

    def _compare(self, node: Any, before: str | None) -> State:
        new, findings = self.sides.new, self.findings
        comparison = Comparison(new.project, before, rows(new, node))
        diff = comparison.run(node.unique_id, declared_key(new.project, node, comparison))
        if not comparison.same_columns:
            self.reshaped.add(node.unique_id)
        if node.resource_type == "snapshot":
            if comparison.is_identical and recipe(node) == recipe(self.sides.at_base(node)):
                return State.SAME
            return self._blind(node, "it is a snapshot, and what it would record changes")
        for reason in self._gaps(node, diff, identical=comparison.is_identical):
            findings.doubt(node.unique_id, reason)
        if chance.is_chance(new.tables, comparison, diff):
            findings.doubt(node.unique_id, f"it is not deterministic: {diff['not_deterministic']}")
        elif diff["new"] or rows_differ(diff) or columns_differ(diff):
            if isinstance(new, NextRun):
                diff["next_run"] = True
            diff["sample"] = diff["sample"] if self.samples else []
            findings.diffs.setdefault(node.unique_id, diff)
        elif comparison.is_identical:
            findings.same.add(node.unique_id)
        return State.SAME if comparison.is_identical else State.MOVED

    def _gaps(self, node: Any, diff: ModelDiff, *, identical: bool) -> list[str]:
        """The same hooks do the same to the same rows, so those alone are no gap."""
        harmless = set(gaps.left_out(node)) if identical else set()
        found = [reason for reason in self.sides.new.gaps_of(node) if reason not in harmless]
        for name in diff["columns_removed"]:
            keys = [
                k
                for k, v in node.config.to_dict().items()
                if re.search(rf"(?i)\b{re.escape(name)}\b", str(v))
            ]
            if keys := [key for key in keys if key not in ("meta", "tags", "column_types")]:
                found.append(f"its config {keys[0]} names {name}, which it no longer has")
        return found

    def _failed(self, node: Any, old: Any, fault: Fault, *, doubted: bool) -> State:
        if doubted or errors.is_ours(fault.failure):
            return self._blind(node, f"it can't run here: {self._cause(fault)}")
        if missing := self.sides.missing_input(node):
            return self._blind(node, f"{missing} can't be read here")
        if fault.in_data and is_view(node):
            self.findings.doubt(
                node.unique_id, f"its view would build, but not be read: {self._cause(fault)}"
            )
            return State.MOVED
        if (
            old
            and getattr(old, "language", "") != "python"
            and fault_of(self.sides.old, old, in_data=fault.in_data)
        ):
            return self._blind(node, f"it fails at the base too: {self._cause(fault)}")
        if not fault.in_data:
            self.on_break(node, self._shown(fault))
        self._break(node, self._shown(fault))
        return State.BROKEN

    def _break(self, node: Any, failure: Failure) -> None:
        prefix = ON_NEXT_RUN if isinstance(self.sides.new, NextRun) else ""
        self.findings.breaks[node.unique_id] = {**failure, "message": prefix + cause(failure)}

    def _blind(self, node: Any, reason: str) -> State:
        self.findings.doubt(node.unique_id, reason)
        return State.BLIND

    def _shown(self, fault: Fault) -> Failure:
        return fault.shown(samples=self.samples)

    def _cause(self, fault: Fault) -> str:
        return cause(self._shown(fault)).rstrip(".")
