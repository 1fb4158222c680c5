"""The nulls, distinct counts, ranges and commonest values of a node's table."""

import difflib
from typing import Any

from dbtbox_worker import relations
from dbtbox_worker.asif.answer import answer
from dbtbox_worker.column_profile import Profile
from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ProfileReply, ProfileRequest
from dbtbox_worker.relations import Columns
from dbtbox_worker.seeds import seed_query


def run(project: Project, args: ProfileRequest) -> ProfileReply:
    """Return exact figures, of every row that the condition keeps."""
    project.settings.check("show")
    project.warehouse.expect()
    project.become("show")
    node = project.manifest.expect(args["node"])
    reply, inlining = answer(project, args["as_if_built"], lambda: _profile(project, node, args))
    return {**reply, **inlining}


def _profile(project: Project, node: Any, args: ProfileRequest) -> ProfileReply:
    rows = f"select * from {_table(project, node)}"
    columns = _chosen(node, relations.query_columns(project, rows), args["columns"])
    if args["where"]:
        rows += f" where (\n{args['where']}\n)"
    profile = Profile(project, columns[: args["max_columns"]], args["top"])
    count, figures = profile.read(
        project.warehouse.fetch(profile.query(rows), args["top"]).records()
    )
    for column in () if args["columns"] else figures:
        if len(column["top"]) < column["distinct"] == count - column["nulls"]:
            column["top"] = []  # a key has no commonest value
    skipped = [name for name, _ in columns[args["max_columns"] :]]
    return {"row_count": count, "columns": figures, "skipped": skipped}


def _table(project: Project, node: Any) -> str:
    if node.is_ephemeral_model:
        return f"(\n{project.compile(node).compiled_code}\n) as ephemeral"
    if node.resource_type == "seed" and not project.built(node):
        project.events.warn(f"The seed {node.name} is not loaded, so its file was read.")
        return f"(\n{seed_query(project, node)}\n) as unloaded"
    return relations.name(project, node)


def _chosen(node: Any, columns: Columns, names: list[str]) -> Columns:
    """A name in another letter case will do, unless a column has that very name."""
    folded = {column[0].lower(): column for column in reversed(columns)}
    exact = {column[0]: column for column in columns}
    chosen = []
    for name in names:
        if not (column := exact.get(name) or folded.get(name.lower())):
            near = difflib.get_close_matches(name.lower(), folded)
            raise JobError(
                "no_match",
                f"{node.name} has no column {name!r}.",
                f"Did you mean {', '.join(folded[each][0] for each in near)}?"
                if near
                else "dbt_describe lists its columns.",
            )
        chosen.append(column)
    return list(dict.fromkeys(chosen)) or columns
