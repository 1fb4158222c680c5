"""Follow one column through the project's SQL."""

from typing import cast

from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ColumnLineageReply, ColumnLineageRequest, GraphRef


def run(project: Project, args: ColumnLineageRequest) -> ColumnLineageReply:
    """Return the nearest `limit` columns, compiling only the models on the way."""
    from dbtbox_worker.lineage_source import LineageSource  # sqlglot is slow to import
    from dbtbox_worker.sql.column_lineage import Direction, UnknownColumnError, trace

    source = LineageSource(project, args["fingerprints"])
    node, column = args["node"], args["column"]
    direction = cast(Direction, args["direction"])
    try:
        found = trace(source, source.dialect, node, column, direction, args["depth"], args["limit"])
    except UnknownColumnError as exc:
        raise JobError(
            "no_match",
            f"{node} has no column {column[:100]!r}.",
            f"Its columns are: {', '.join(exc.columns)}.",
        ) from exc
    return {
        "columns": [_ref(*ref) for ref in found.columns],
        "edges": [{"from": _ref(*a), "to": _ref(*b)} for a, b in found.edges],
        "unresolved": [
            {"unique_id": i, "column": name, "reason": why} for i, name, why in found.unresolved
        ],
        "omitted": found.omitted,
    }


def _ref(unique_id: str, column: str) -> GraphRef:
    return {"unique_id": unique_id, "column": column}
