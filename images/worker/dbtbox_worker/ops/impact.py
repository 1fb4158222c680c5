"""What an edit changes, and what that affects."""

import re
from typing import Any

from dbt.task.list import ListTask

from dbtbox_worker import selection
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ImpactReply, ImpactRequest, ImpactSinceRequest, RemovedColumn

_BUILT = ("model", "seed", "snapshot", "test", "unit_test", "function")


def of_models(project: Project, args: ImpactRequest) -> ImpactReply:
    """Take `models` for changed. The host caches the answer, so this may render no template."""
    named = []
    if args["models"]:
        project.become("list", indirect_selection="empty", **selection.flags_for(args["models"]))
        named = selection.select(project, project.task(ListTask))
    return describe_impact(project, {node.unique_id: "named" for node in named}, [])


def since(project: Project, args: ImpactSinceRequest) -> ImpactReply:
    """Find what has changed from `base`, and which columns that has removed."""
    from dbtbox_worker.asif import base, changes
    from dbtbox_worker.asif.lost_columns import lost_columns

    past = base.load(project, args["base"])
    reasons = changes.changed(project, past)
    return describe_impact(project, reasons, lost_columns(project, past, sorted(reasons)))


def describe_impact(
    project: Project, reasons: dict[str, str], columns: list[RemovedColumn]
) -> ImpactReply:
    """Return what lies below the nodes in `reasons`, and how to build it."""
    from dbtbox_worker.asif import changes
    from dbtbox_worker.asif.tables import Tables

    found = changes.distances(Tables(project), reasons)
    nodes = {unique_id: selection.lookup(project, unique_id) for unique_id in found}
    # dbt's + doesn't lead from a seed to the source that it fills, so such a source is named too.
    graph = project.graph.graph
    roots = [
        node
        for unique_id, node in sorted(nodes.items())
        if (node.resource_type in _BUILT or node.resource_type == "source")
        and not any(parent in found for parent in graph.predecessors(unique_id))
    ]
    refreshed = [n for n in nodes.values() if n.resource_type in ("model", "seed")]
    return {
        "changed": [{"unique_id": i, "reason": reason} for i, reason in sorted(reasons.items())],
        "affected": [
            {"unique_id": i, "distance": distance}
            for i, distance in sorted(found.items(), key=lambda item: item[::-1])
            if distance
        ],
        "removed_columns": columns,
        "select": list(dict.fromkeys(map(_term, roots))),
        "full_refresh": any(n.config.materialized in ("incremental", "seed") for n in refreshed),
    }


def _term(node: Any) -> str:
    """Return dbt's selector for a node and its descendants."""
    method, name = "", node.name
    if node.resource_type == "source":
        method, name = "source:", f"{node.source_name}.{name}"
    elif node.resource_type == "unit_test":
        method = "unit_test:"
    elif not re.fullmatch(r"\w+", name):
        method = "fqn:"
    # The syntax has no quoting, so a wildcard stands for a space or a comma.
    return method + re.sub(r"[^\w.-]", "?", name) + "+"
