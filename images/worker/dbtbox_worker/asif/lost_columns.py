"""The columns that an edit removes or renames, and the columns downstream that still read them."""

from collections.abc import Collection

from dbtbox_worker.lineage_source import LineageSource
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ColumnReader, RemovedColumn
from dbtbox_worker.sql.catalog import Catalog, Certainty
from dbtbox_worker.sql.column_lineage import trace

# Each node is compiled twice, and each column traced through all that reads it.
_MAX_NODES = 100
_MAX_COLUMNS = 50
_MAX_READERS = 100


class _Source(LineageSource):
    """Asks no warehouse. The nodes in `pinned` seem to be tables with just those columns."""

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.pinned: dict[str, list[str]] = {}

    def sql(self, unique_id: str) -> str | None:
        return None if unique_id in self.pinned else super().sql(unique_id)

    def columns(self, unique_id: str) -> Collection[str] | None:
        if unique_id in self.pinned:
            return self.pinned[unique_id]
        if unique_id.startswith("seed."):
            return super().columns(unique_id)
        return set() if self._node(unique_id).resource_type != "source" else None


def lost_columns(project: Project, past: Project, changed: list[str]) -> list[RemovedColumn]:
    """Return each column that a changed node had in the base and has no longer."""
    both = project.manifest.nodes.keys() & past.manifest.nodes.keys()
    ids = [i for i in changed if i in both and i.startswith(("model.", "seed."))]
    now = _Source(project)
    old, new = Catalog(_Source(past), now.dialect), Catalog(now, now.dialect)
    lost = [
        (unique_id, name)
        for unique_id in ids[:_MAX_NODES]
        for name in old.listing(unique_id)
        if new.find(unique_id, name).certainty is Certainty.ABSENT
    ]
    if len(ids) > _MAX_NODES or len(lost) > _MAX_COLUMNS:
        project.events.warn(
            f"Removed columns are traced for {_MAX_NODES} nodes and {_MAX_COLUMNS} columns at most."
        )
    kept = {unique_id: new.listing(unique_id) for unique_id, _ in lost}
    entries: list[RemovedColumn] = []
    for unique_id, name in lost[:_MAX_COLUMNS]:
        # Today's SQL is traced, so that a reader which has been mended is not reported.
        now.pinned = {unique_id: [*kept[unique_id], name]}
        lineage = trace(now, now.dialect, unique_id, name, "downstream", limit=_MAX_READERS)
        for gap in lineage.unresolved:
            project.events.warn(f"Readers of {name} in {gap.unique_id} are unknown: {gap.reason}.")
        if lineage.omitted:
            project.events.warn(f"More than {_MAX_READERS} columns read {name}.")
        readers: list[ColumnReader] = [
            {"unique_id": node, "column": column, "use": "select"}
            for node, column in lineage.columns[1:]
        ]
        entries.append({"unique_id": unique_id, "column": name, "read_by": readers})
    return entries
