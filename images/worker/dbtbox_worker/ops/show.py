"""Preview the rows of a node or of a caller's query."""

from typing import Any

from dbt.task.list import ListTask
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import selection
from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import AsIfBuilt, ShowReply, ShowRequest
from dbtbox_worker.seeds import seed_query

_SHOWABLE = ("model", "seed", "snapshot", "source", "analysis", "test")


def run(project: Project, args: ShowRequest) -> ShowReply:
    """Return the first `limit` rows.

    dbt's own `show` appends a limit to the text, which breaks SQL that has one, and loads a
    selected seed. So dbt compiles the query, and we run it as it is. With `as_if_built`, the
    rows are those that a build would give.
    """
    limit = args["limit"]
    project.settings.check("show")
    project.warehouse.expect()
    node = None if args["sql"] else _the_one_selected(project, args)
    project.become("show", limit=limit, **selection.flags(args))
    node = node or project.inline(args["sql"])
    if args["cte"] and node.resource_type in ("seed", "source"):
        raise JobError("invalid_params", f"{node.name} is a {node.resource_type}: it has no CTEs.")
    try:
        if args["as_if_built"] is not None:
            reply = _as_if_built(project, node, args, args["as_if_built"])
        else:
            sql = _with_header(node, _cte(project, _query(project, node, limit + 1), args))
            reply = project.warehouse.fetch(sql, limit).reply(args["max_bytes"])
    except DbtRuntimeError as exc:
        if exc.node is None:
            exc.add_node(node)
        raise
    if not args["sql"]:
        reply["node"] = node.name
    return reply


def _as_if_built(project: Project, node: Any, args: ShowRequest, built: AsIfBuilt) -> ShowReply:
    from dbtbox_worker.asif.forecast import as_if_built
    from dbtbox_worker.asif.gaps import why_not_inlined

    with as_if_built(project, built) as forecast:
        inliner = forecast.fresh
        if args["cte"]:
            _check_has_sql(node)
            sql = inliner.rewrite(_cte(project, inliner.compile(node), args), node)
        elif node.resource_type == "source" or why_not_inlined(node):
            sql = inliner.rewrite(f"select * from {node.relation_name}")
        elif node.resource_type in ("model", "seed"):
            sql = inliner.query(node)
        else:
            sql = inliner.rewrite(_with_header(node, inliner.compile(node)), node)
        with inliner.direct():
            table = project.warehouse.fetch(sql, args["limit"])
        forecast.warn_of_broken()
    return {**table.reply(args["max_bytes"]), **inliner.report()}


def _the_one_selected(project: Project, args: ShowRequest) -> Any:
    project.become(
        "list",
        resource_types=_SHOWABLE,
        indirect_selection="empty",
        **selection.flags(args),
    )
    nodes = selection.select(project, project.task(ListTask))
    nodes = [node for node in nodes if node.resource_type != "test"] or nodes
    nodes = selection.latest_if_bare(project, nodes)
    if len(nodes) > 1:
        names = ", ".join(map(selection.spelt, nodes[:10]))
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
        node = project.inline(
            f"select * from {{{{ source({node.source_name!r}, {node.name!r}) }}}}"
        )
    _check_has_sql(node)
    return str(project.compile(node).compiled_code)


def _check_has_sql(node: Any) -> None:
    if node.language == "python":
        raise JobError(
            "invalid_params",
            f"{node.name} is a Python model, which has no query to preview.",
            f"Read its table with sql: select * from {{{{ ref('{node.name}') }}}}",
        )


def _with_header(node: Any, sql: str) -> str:
    return f"{node.config.get('sql_header') or ''}\n{sql}".lstrip("\n")


def _cte(project: Project, sql: str, args: ShowRequest) -> str:
    """Cut the query down to the CTE that was asked for, if any."""
    if not args["cte"]:
        return sql
    from dbtbox_worker.sql.cte import CTEError, select_cte
    from dbtbox_worker.sql.dialects import dialect_for

    try:
        return select_cte(sql, args["cte"], dialect_for(project.kind))
    except CTEError as error:
        raise JobError("invalid_params", f"cte can't be previewed: {error}.") from None
