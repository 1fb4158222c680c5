"""List the selected nodes."""

from typing import Any

from dbt.task.list import ListTask

from dbtbox_worker import selection
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project


def run(project: Project, args: Json) -> Json:
    """Return every match. The host does the paging."""
    types = tuple(args.get("resource_type") or ())
    project.become("list", resource_types=types, **selection.flags(args))
    nodes = selection.select(project, project.task(ListTask))
    return {"nodes": [_describe(node, verbose=args.get("verbose", False)) for node in nodes]}


def _describe(node: Any, *, verbose: bool) -> Json:
    entry = {"unique_id": node.unique_id, "name": node.name, "resource_type": node.resource_type}
    if verbose:
        entry.update(
            path=node.original_file_path,
            materialized=getattr(node.config, "materialized", None),
            tags=getattr(node, "tags", None),
            depends_on=sorted(node.depends_on_nodes),
        )
    return entry
