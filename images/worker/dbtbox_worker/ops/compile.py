"""Render nodes, or a caller's template, to SQL."""

import os
from collections.abc import Callable
from typing import Any

from dbt.task.compile import CompileTask

from dbtbox_worker import errors, selection
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import CompiledNode, CompileReply, CompileRequest


def run(project: Project, args: CompileRequest) -> CompileReply:
    """Compile everything selected, and return the SQL that fits `max_bytes`, models first."""
    # Naming a model doesn't ask for its tests, though dbt would compile them unseen.
    tests = {} if project.settings.has("--indirect-selection") else {"indirect_selection": "empty"}
    project.settings.check("compile")
    project.become("compile", **tests, **selection.flags(args))
    if args["sql"]:
        nodes = [project.inline(args["sql"])]
    else:
        task = project.task(CompileTask)
        nodes = [n for n in selection.select(project, task) if hasattr(n, "compiled_code")]
        if not nodes:
            raise selection.no_match(project, "node that has SQL")
        project.selected = {node.unique_id for node in nodes}
    nodes.sort(key=lambda node: node.resource_type != "model")
    project.foresee(nodes)
    project.events.expect(len(nodes))
    compiled, unconnected, room = list[CompiledNode](), [], args["max_bytes"]
    files, unfiled, file_room = dict[str, str](), 0, args["file_bytes"]
    point = pointer(project)
    for node in nodes:
        try:
            sql = point(project.compile(node).compiled_code, node)
        except Exception as exc:
            if not errors.find(exc, errors.UnansweredError):
                raise
            unconnected.append(node.unique_id)
        else:
            if room > 0:
                compiled.append({"unique_id": node.unique_id, "sql": sql})
                room -= len(sql)
            if args["file_bytes"] and not args["sql"]:
                if (file_room := file_room - len(sql)) < 0:
                    unfiled += 1
                else:
                    files[os.path.relpath(node.get_target_write_path("", ""))] = sql
        project.events.finished(node.name)
    omitted = len(nodes) - len(compiled) - len(unconnected)
    return {
        "nodes": compiled,
        "omitted": omitted,
        "needs_connection": unconnected,
        "files": files,
        "files_omitted": unfiled,
    }


def pointer(project: Project) -> Callable[[str, Any], str]:
    """Return what gives a node's SQL with the names of the tables that the job would read."""
    if project.production is None:
        return lambda sql, _: sql
    from dbtbox_worker.asif.redirector import Redirector
    from dbtbox_worker.asif.tables import Tables

    return Redirector(Tables(project)).rewrite
