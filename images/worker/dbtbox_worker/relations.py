"""A node's relation: its name in SQL, and the columns that the warehouse has for it."""

from typing import Any

from dbtbox_worker.project import Project

Columns = list[tuple[str, str]]  # name and type

# Their catalogues leave out files and materialised views, so an empty query is asked instead.
_PARTLY_CATALOGUED = ("duckdb", "postgres")


def name(project: Project, node: Any) -> str:
    """Return what a ref() or source() of the node renders as."""
    relations = project.adapter.Relation
    if node.is_ephemeral_model:
        return str(relations.add_ephemeral_prefix(node.identifier))
    return str(relations.create_from(project.config, node))


def quote(project: Project, column: str) -> str:
    """Return a column's name in quotes. dbt's own function doesn't escape them."""
    mark: str = project.adapter.quote("x")[0]
    return mark + column.replace(mark, mark * 2) + mark


def columns(project: Project, node: Any) -> Columns:
    """Return the columns of the node's table. If it has none, raise or return an empty list."""
    return table_columns(project, project.adapter.Relation.create_from(project.config, node))


def table_columns(project: Project, relation: Any) -> Columns:
    """Return the columns of one of the adapter's relations."""
    adapter = project.adapter
    if project.kind in _PARTLY_CATALOGUED:
        return query_columns(project, f"select * from {relation}")
    with project.warehouse.connection():
        return [(c.name, c.data_type) for c in adapter.get_columns_in_relation(relation)]


def query_columns(project: Project, sql: str) -> Columns:
    """Return the columns that a table made from a query would have, without reading its rows."""
    columns = project.warehouse.columns(f"select * from (\n{sql}\n) as described where 1 = 0")
    # A DuckDB table stores a column of bare nulls as an integer.
    return [(name, "INTEGER" if kind == '"NULL"' else kind) for name, kind in columns]
