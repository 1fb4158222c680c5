"""Follow one column through the project's SQL."""

from dbtbox_worker.errors import JobError
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project


def run(project: Project, args: Json) -> Json:
    """Return the nearest `limit` columns, compiling only the models on the way."""
    from dbtbox_worker.lineage_source import LineageSource  # sqlglot is slow to import
    from dbtbox_worker.sql.column_lineage import UnknownColumnError, trace

    source, node, column = LineageSource(project), args["node"], args["column"]
    try:
        found = trace(
            source, source.dialect, node, column, args["direction"], args["depth"], args["limit"]
        )
    except UnknownColumnError as exc:
        raise JobError(
            "no_match",
            f"{node} has no column {column[:100]!r}.",
            f"Its columns are: {', '.join(exc.columns)}.",
        ) from exc
    return {
        "columns": [ref._asdict() for ref in found.columns],
        "edges": [{"from": a._asdict(), "to": b._asdict()} for a, b in found.edges],
        "unresolved": [gap._asdict() for gap in found.unresolved],
        "omitted": found.omitted,
    }
