"""Holds a review to what real builds of the base and of the branch did."""

from collections.abc import Iterator
from typing import Any

from proof.builds import Build, Builds, and_below
from proof.diffs import compare, differ
from proof.warehouses import Table

Fault = tuple[str, str]  # its kind, which is a column of the figures, and what is wrong


class Truth:
    def __init__(self, base: Builds, branch: Builds | str) -> None:
        self.base = base
        if isinstance(branch, str):
            self.branch, self.parses = base, False
            self.failures = {"the project": branch}
        else:
            self.branch, self.parses = branch, True
            ways = [(base.plain, branch.plain), (base.full, branch.full)]
            self.failures = {
                n: new.messages[n] for old, new in ways for n in new.failed - old.failed
            }

        was, self.nodes = base.full.nodes, self.branch.full.nodes
        self.next_run = differing(base.plain, self.branch.plain)
        self.refreshed = differing(base.full, self.branch.full)
        self.moved = {
            n for n in was if n not in self.nodes or was[n].relation != self.nodes[n].relation
        }
        # An ephemeral model's rows are in no table, so a review need not report them.
        self.changes = {n for n in self.refreshed | self.next_run if self.nodes[n].relation}

    @property
    def verdict(self) -> str:
        if self.failures:
            return "breaks"
        return "changes_data" if self.changes or self.moved else "safe"

    def __str__(self) -> str:
        return (
            f"{self.verdict}; fails: {self.failures}; differs: {sorted(self.refreshed)}; "
            f"only in the next run: {sorted(self.next_run - self.refreshed)}; "
            f"moved: {sorted(self.moved)}"
        )

    def faults(self, review: dict[str, Any]) -> Iterator[Fault]:
        verdict = review.get("verdict")
        if not verdict:
            yield "no verdict", str(review.get("error"))
        elif verdict == "safe" and self.verdict != "safe":
            yield "false safe", f"it is {self.verdict}"
        elif verdict == "breaks" and not self.failures:
            yield "false breaks", "both builds succeed"
        elif verdict != "breaks" and self.failures and verdict != "unknown":
            yield "missed breaks", f"{sorted(self.failures)} fail"
        elif verdict == "changes_data" and not review["diffs"]:
            yield "wrong diff", "changes_data, with no diff"
        if verdict and self.parses:
            yield from (("false breaks", why) for why in self._wrongly_failed(review))
            yield from (("wrong diff", why) for why in self._wrong_diffs(review))

    def _wrongly_failed(self, review: dict[str, Any]) -> Iterator[str]:
        """What dbt skipped might have failed, so only a node that passed both ways is cleared."""
        failing = self.base.plain.failed | self.base.full.failed
        for node in ids(review["breaks"]):
            statuses = {build.statuses.get(node) for build in (self.branch.plain, self.branch.full)}
            if statuses <= {"success", "pass", "warn"} or node in failing - self.failures.keys():
                yield f"{node} is named, and is no new failure"
        for node in set(review.get("already_failing") or []) - failing:
            yield f"{node} does not fail at the base"

    def _wrong_diffs(self, review: dict[str, Any]) -> Iterator[str]:
        builds = (self.branch.plain, self.branch.full)
        unbuilt = {n for n in self.nodes if any(n not in build.tables for build in builds)}
        excused = and_below(self.nodes, unbuilt | ids(review["unchecked"]))
        for node in sorted(self.changes - excused - ids(review["diffs"])):
            yield f"{node} differs, and has no diff"

        for diff in review["diffs"]:
            node, next_run = diff["unique_id"], diff.get("next_run", False)
            old, new = (b.plain if next_run else b.full for b in (self.base, self.branch))
            before, after = old.tables.get(node), new.tables.get(node)
            if after is None:
                continue  # dbt made nothing to hold it to
            if diff.get("new", False) != (node not in old.nodes):
                yield f"{node}: new is wrong"
            elif node not in (self.next_run - self.refreshed if next_run else self.refreshed):
                yield f"{node} has a diff, with next_run {next_run}, and does not differ so"
            elif wrong := misstated(diff, before, after):
                yield f"{node}: {wrong}"


def differing(old: Build, new: Build) -> set[str]:
    def changed(node: str) -> bool:
        before, after = old.tables.get(node), new.tables[node]
        if before is None or after is None:
            return True
        if new.nodes[node].materialized == "snapshot":
            return differ(timeless(before), timeless(after))
        return differ(before, after)

    return set(filter(changed, new.tables))


def timeless(snapshot: Table) -> Table:
    types = {name: kind for name, kind in snapshot.types.items() if not name.startswith("dbt_")}
    return Table(types, list(zip(*map(snapshot.values, types), strict=True)))


def misstated(diff: dict[str, Any], before: Table | None, after: Table) -> str:
    key = diff.get("key") or []
    if before is None:
        real: dict[str, Any] = {"rows_after": len(after.rows)}
    elif set(key) <= before.types.keys() & after.types.keys():
        real = compare(before, after, key)
    else:
        return f"the key {key} is not in both tables"
    said = {"duplicate_keys": 0, **diff}
    said["columns_retyped"] = [column["name"] for column in diff["columns_retyped"] or []]
    for field in ("columns_added", "columns_removed", "columns_retyped"):
        said[field] = sorted(said[field] or [])
    return "; ".join(f"{f} is {real[f]}, not {said[f]}" for f in real if real[f] != said[f])


def ids(entries: list[dict[str, Any]]) -> set[str]:
    return {entry["unique_id"] for entry in entries}
