"""Which tables already hold what a build would put in them. In doubt, one doesn't."""

from typing import Any

from dbtbox_worker.asif.code import Code, digest
from dbtbox_worker.asif.stamps import UNCHECKED, Stamps, is_view
from dbtbox_worker.asif.tables import Tables, has_table, is_ephemeral


class Trust:
    """Checks the host's fingerprints against the code and the warehouse.

    A fingerprint is "<code>:<inputs>:<stamp>", in the order of what each part costs to check. The
    first covers a node's code and its ancestors', and settles most questions without the warehouse.
    One that ends in UNCHECKED, after any part, is never trusted.
    """

    def __init__(
        self, tables: Tables, fingerprints: dict[str, str], code: Code | None = None
    ) -> None:
        self.fingerprints = fingerprints
        self.code = code or Code(tables)
        self.stamps = self.source_stamps = Stamps(tables.project)
        self._tables = tables
        self._inputs: dict[str, str | None] = {}
        self._holds: dict[str, bool] = {}

    def holds(self, node: Any) -> bool:
        """Report whether reading the node now gives the rows that a build would."""

        def settled(unique_id: str) -> bool:
            current = self._tables.node(unique_id)
            if unique_id not in self._holds and not _follows_parents(current):
                self._holds[unique_id] = not has_table(current) or self._matches(current)
            return unique_id in self._holds

        for each in self._tables.upwards(node, settled):
            self._holds[each.unique_id] = all(
                self._holds.get(parent.unique_id) for parent in self._tables.parents(each)
            ) and (is_ephemeral(each) or self._matches(each))
        return self._holds[node.unique_id]

    def fingerprint(self, node: Any) -> str | None:
        """Fingerprint a table that has just been built, if what it was built from holds."""
        if self._reads_unchecked(node) or (inputs := self.inputs(node)) == UNCHECKED:
            return f"{self.code.whole(node)}:{UNCHECKED}"
        holds = inputs and all(map(self.holds, self._tables.parents(node)))
        stamp = self.stamps.of(node) if holds else None
        return stamp and f"{self.code.whole(node)}:{inputs}:{stamp}"

    def inputs(self, node: Any) -> str | None:
        """Hash the stamps of what is above a node and doesn't follow from code alone."""
        for each in self._tables.upwards(node, self._inputs.__contains__):
            parts = []
            for parent in self._tables.parents(each):
                parts.append(self._inputs.get(parent.unique_id))
                if parent.resource_type == "snapshot":  # it also holds its own history
                    parts.append(self.stamps.of(parent))
            if not has_table(each) and not is_ephemeral(each):
                parts.append(self.source_stamps.of(each))
            self._inputs[each.unique_id] = _joined(parts)
        return self._inputs[node.unique_id]

    def _matches(self, node: Any) -> bool:
        kept = self.fingerprints.get(node.unique_id, "").split(":")
        checks = (self.code.whole, self.inputs, self.stamps.of)
        if len(kept) != len(checks) or UNCHECKED in kept:
            return False
        return all(part == check(node) for part, check in zip(kept, checks, strict=True))

    def _reads_unchecked(self, node: Any) -> bool:
        def is_table_above(unique_id: str) -> bool:
            return unique_id != node.unique_id and not is_ephemeral(self._tables.node(unique_id))

        return any(
            self.fingerprints.get(parent.unique_id, "").endswith(UNCHECKED)
            for each in self._tables.upwards(node, is_table_above)
            for parent in self._tables.parents(each)
        )


def _joined(stamps: list[str | None]) -> str | None:
    if not all(stamps):
        return None
    return UNCHECKED if UNCHECKED in stamps else digest(stamps)


def _follows_parents(node: Any) -> bool:
    return is_ephemeral(node) or is_view(node)
