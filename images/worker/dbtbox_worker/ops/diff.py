"""Compare models as if built with their tables, or with what the base's code gives."""

from typing import Any

from dbt.task.list import ListTask

from dbtbox_worker import selection
from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import DiffReply, DiffRequest


def run(project: Project, args: DiffRequest) -> DiffReply:
    """Compare `models`, or else those that the changes from `base` affect, `limit` at most."""
    from dbtbox_worker.asif import base, changes, interception
    from dbtbox_worker.asif.differ import Differ
    from dbtbox_worker.asif.tables import Tables, has_table

    tables = Tables(project)
    if args["models"]:
        nodes = _named(project, args["models"])
    else:
        found = changes.distances(
            tables, changes.changed(project, base.load(project, args["base"]))
        )
        ids = sorted((i for i in found if i.startswith("model.")), key=lambda i: (found[i], i))
        nodes = list(filter(has_table, map(tables.node, ids)))
    nodes, omitted = nodes[: args["limit"]], nodes[args["limit"] :]

    project.become("show")
    project.selected = {node.unique_id for node in nodes}
    project.events.expect(len(nodes))
    with interception.installed(project, None):
        return {**Differ(tables, args).compare(nodes), "omitted": len(omitted)}


def _named(project: Project, models: list[str]) -> list[Any]:
    from dbtbox_worker.asif.tables import has_table

    project.become(
        "list", resource_types=("model", "seed", "snapshot"), **selection.flags_for(models)
    )
    nodes = list(filter(has_table, selection.select(project, project.task(ListTask), "model")))
    if not nodes:
        raise JobError(
            "no_match",
            "Only ephemeral models are selected, and they have no table to compare with.",
            "Add + to the selection, to compare the models that read them.",
        )
    return nodes
