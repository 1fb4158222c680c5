"""List the selected nodes."""

from typing import Any

from dbt.task.list import ListTask

from dbtbox_worker import selection
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ListedNode, ListReply, ListRequest


def run(project: Project, args: ListRequest) -> ListReply:
    """Return every match. The host does the paging."""
    project.settings.check("list")
    types = tuple(args["resource_type"])
    project.become("list", resource_types=types, output_keys=args["keys"], **selection.flags(args))
    task = project.task(ListTask)
    nodes = selection.select(project, task)
    reply: ListReply = {"nodes": [_describe(node, verbose=args["verbose"]) for node in nodes]}
    if output := args["output"]:
        reply["lines"] = project.listing(task, output)
    return reply


def _describe(node: Any, *, verbose: bool) -> ListedNode:
    entry: ListedNode = {
        "unique_id": node.unique_id,
        "name": node.name,
        "resource_type": node.resource_type,
    }
    if verbose:
        entry["path"] = node.original_file_path
        entry["materialized"] = getattr(node.config, "materialized", "")
        entry["tags"] = getattr(node, "tags", [])
        entry["depends_on"] = sorted(node.depends_on_nodes)
    return entry
