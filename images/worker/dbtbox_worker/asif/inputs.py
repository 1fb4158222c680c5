"""Where an answer as if built gets each node's rows."""

import enum
from collections.abc import Callable, Container
from typing import Any

from dbtbox_worker.asif import base, changes
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.asif.trust import Trust
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import AsIfBuilt


class Read(enum.Enum):
    """How a node is read."""

    INLINE = enum.auto()  # from its code
    OWN = enum.auto()  # from its table on the job's target
    PRODUCTION = enum.auto()


Policy = Callable[[Any], Read]


def policy(
    tables: Tables, built: AsIfBuilt, vouched: Project | None = None, edited: Container[str] = ()
) -> Policy:
    """Read a table only if it is known to be what its code gives, and is not among `edited`.

    `vouched` is the code that, by the caller's word, the warehouse was built from. Where the job
    defers, that warehouse is production.
    """
    project, fingerprints = tables.project, built["fingerprints"]
    trust, production = Trust(tables, fingerprints), project.production
    if built["deployed"]:
        vouched = base.load(project, built["deployed"])
    doubted = changes.doubted(tables, vouched) if vouched else set()
    chosen: dict[str, Read] = {}

    def choose(unique_id: str) -> Read:
        node = project.manifest.nodes.get(unique_id)
        if node is None or unique_id in edited:
            return Read.INLINE
        if unique_id in fingerprints and trust.holds(node):
            return Read.OWN
        if vouched is None or unique_id in doubted:
            return Read.INLINE
        if production:
            return Read.PRODUCTION if production.table(node) else Read.INLINE
        # dbtbox's own record beats the caller's word.
        return Read.OWN if unique_id not in fingerprints and project.built(node) else Read.INLINE

    def read(node: Any) -> Read:
        if node.unique_id not in chosen:
            chosen[node.unique_id] = choose(node.unique_id)
        return chosen[node.unique_id]

    return read


def for_comparing(project: Project, built: AsIfBuilt) -> AsIfBuilt:
    """Leave the job's own tables out of a comparison with production, whose inputs may differ."""
    if not project.production:
        return built
    project.production.favor = True
    return {"fingerprints": {}, "deployed": built["deployed"]}
