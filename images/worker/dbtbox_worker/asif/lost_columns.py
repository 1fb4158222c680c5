"""The columns that an edit removes or renames, and what still reads them."""

import networkx

from dbtbox_worker.asif.column_readers import Readers, Source
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import RemovedColumn
from dbtbox_worker.sql.catalog import Catalog, Certainty
from dbtbox_worker.sql.shape import Star, UnlistedError

# Each node is compiled twice, and each column traced through all that reads it.
_MAX_NODES = 100
_MAX_COLUMNS = 50


def lost_columns(project: Project, past: Project, changed: list[str]) -> list[RemovedColumn]:
    """Return each column that a changed node had in the base and has no longer."""
    both = project.manifest.nodes.keys() & past.manifest.nodes.keys()
    ids = [i for i in changed if i in both and i.startswith(("model.", "seed."))]
    if not ids:
        return []
    stale = {each for layer in networkx.bfs_layers(project.graph.graph, ids) for each in layer}
    before, now = Source(past, stale), Source(project, stale)
    lost: dict[tuple[str, str], None] = {}
    doubtful = ids[:_MAX_NODES]
    for online in (False, True):  # the warehouse is asked only what the files can't tell
        before.online = now.online = online
        old, new = Catalog(before, now.dialect), Catalog(now, now.dialect)
        doubts = {}
        for unique_id in doubtful:
            names, doubts[unique_id] = _compare(old, new, unique_id)
            lost |= {(unique_id, name): None for name in names}
        doubtful = [unique_id for unique_id, doubt in doubts.items() if doubt]
    for unique_id in doubtful:
        project.events.warn(f"{unique_id} may have lost columns: {doubts[unique_id]}.")
    if len(ids) > _MAX_NODES or len(lost) > _MAX_COLUMNS:
        project.events.warn(
            f"Removed columns are traced for {_MAX_NODES} nodes and {_MAX_COLUMNS} columns at most."
        )
    now.online = False
    search = Readers(project, now)
    return [search.of(*column, removed=True) for column in list(lost)[:_MAX_COLUMNS]]


def _compare(old: Catalog, new: Catalog, unique_id: str) -> tuple[list[str], str]:
    """Return the columns that a node has surely lost, and why there may be more."""
    was, has = old.shape(unique_id), new.shape(unique_id)
    if was is None and has is None and unique_id.startswith("model."):
        return [], "it is not written in SQL"
    try:
        found = {name: new.find(unique_id, name).certainty for name in old.listing(unique_id)}
        lost = [name for name, certainty in found.items() if certainty is Certainty.ABSENT]
        # What a star that is still there has lost is its own table's loss.
        gone = [part for part in was or [] if not (isinstance(part, Star) and part in (has or []))]
        try:
            if any(found.get(part.name) is Certainty.POSSIBLE for part in old.expand(gone)):
                new.expand(has or [])
        except UnlistedError as error:
            return lost, str(error)
    except RecursionError:
        return [], "the chain of stars above it is too long"
    return lost, ""
