"""Preview the rows of a node or of a caller's query."""

from typing import Any

from dbt.task.list import ListTask
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import selection
from dbtbox_worker.errors import JobError
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project
from dbtbox_worker.seeds import seed_query

_SHOWABLE = ("model", "seed", "snapshot", "source", "analysis", "test")


def run(project: Project, args: Json) -> Json:
    """Return the first `limit` rows.

    dbt's own `show` appends a limit to the text, which breaks SQL that has one, and loads a
    selected seed. So dbt compiles the query, and we run it as it is.
    """
    limit = args["limit"]
    node = None if args.get("sql") else _the_one_selected(project, args)
    project.become("show", limit=limit, **selection.flags(args))
    node = node or project.inline(args["sql"])
    try:
        table = project.warehouse.fetch(_query(project, node, limit + 1), limit)
    except DbtRuntimeError as exc:
        if exc.node is None:
            exc.add_node(node)
        raise
    return table.to_json(args["max_bytes"])


def _the_one_selected(project: Project, args: Json) -> Any:
    project.become(
        "list", resource_types=_SHOWABLE, indirect_selection="empty", **selection.flags(args)
    )
    nodes = selection.select(project, project.task(ListTask))
    nodes = [node for node in nodes if node.resource_type != "test"] or nodes
    if len(nodes) > 1:
        names = ", ".join(node.name for node in nodes[:10])
        raise JobError(
            "invalid_params",
            f"A preview needs one node, and the selection matches {len(nodes)}: {names}.",
            "Name one of them.",
        )
    project.selected = {nodes[0].unique_id}
    return nodes[0]


def _query(project: Project, node: Any, limit: int) -> str:
    if node.resource_type == "seed":
        return seed_query(project, node, limit)
    if node.resource_type == "source":
        node = project.inline(f"select * from {{{{ source({node.source_name!r}, {node.name!r}) }}}}")
    if node.language == "python":
        raise JobError(
            "invalid_params",
            f"{node.name} is a Python model, which has no query to preview.",
            f"Read its table with sql: select * from {{{{ ref('{node.name}') }}}}",
        )
    sql: str = project.compile(node).compiled_code
    return f"{node.config.get('sql_header') or ''}\n{sql}".lstrip("\n")
