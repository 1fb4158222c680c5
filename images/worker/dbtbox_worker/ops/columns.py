"""The columns of one node, from each place that can tell them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dbtbox_worker import errors, relations
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Column, ColumnsReply, ColumnsRequest
from dbtbox_worker.relations import Columns
from dbtbox_worker.seeds import seed_query


def run(project: Project, args: ColumnsRequest) -> ColumnsReply:
    """Return the columns of the node's `table`, and those that its current `code` gives.

    Either may be empty, and `problem` then says why. If the warehouse can type neither, `code`
    holds the names that can be read from the SQL.
    """
    project.become("compile")
    node = project.manifest.expect(args["node"])
    problems: list[str] = []

    def attempt(read: Callable[[Project, Any], Columns]) -> Columns:
        try:
            return read(project, node)
        except Exception as exc:  # a template can raise anything
            problems.append(errors.from_message(str(exc))["message"])
            return []

    table = [] if node.is_ephemeral_model else attempt(relations.columns)
    if node.resource_type != "seed" and (args["prefer_code"] or not table):
        code = attempt(partial(_typed_as_if_built, args["fingerprints"]))
    else:
        code = attempt(_typed)
    if not table and not code:
        code = attempt(partial(_named, args["fingerprints"]))
    return {
        "table": listed(project, table, spelt=args["spelt"]),
        "code": listed(project, code, spelt=args["spelt"]),
        "problem": problems[0] if problems else "",
    }


def listed(project: Project, columns: Columns, *, spelt: bool) -> list[Column]:
    """Return columns for the host, if asked with each name as SQL must spell it."""
    return [
        {"name": name, "type": kind, "sql": spell(project, name) if spelt else ""}
        for name, kind in columns
    ]


def spell(project: Project, name: str) -> str:
    """Return a name as the project's SQL must spell it."""
    from dbtbox_worker.sql import dialects, identifiers  # sqlglot is slow to import

    return identifiers.spell(name, dialects.dialect_for(project.kind))


def _typed(project: Project, node: Any) -> Columns:
    if node.resource_type == "seed":
        return relations.query_columns(project, seed_query(project, node, 0))
    if _is_sql_model(node):
        return relations.query_columns(project, project.compile(node).compiled_code)
    return []


def _is_sql_model(node: Any) -> bool:
    return bool(node.resource_type == "model" and node.language == "sql")


def _typed_as_if_built(fingerprints: dict[str, str], project: Project, node: Any) -> Columns:
    from dbtbox_worker.asif.tables import Tables  # sqlglot is slow to import
    from dbtbox_worker.unbuilt import StandIns, edited_since

    tables = Tables(project)
    node = tables.node(node.unique_id)  # a source may be a seed's table
    if _is_sql_model(node):
        return StandIns(tables, edited_since(tables, fingerprints)).columns(node)
    return _typed(project, node)


def _named(fingerprints: dict[str, str], project: Project, node: Any) -> Columns:
    if node.resource_type == "source":
        return []
    from dbtbox_worker.lineage_source import LineageSource
    from dbtbox_worker.sql.catalog import Catalog

    source = LineageSource(project, fingerprints)
    return [(name, "") for name in Catalog(source, source.dialect).listing(node.unique_id)]
