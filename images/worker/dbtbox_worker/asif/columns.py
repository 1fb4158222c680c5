"""The columns of a query, with the types that a table made from it would have."""

from typing import Any

from dbtbox_worker.project import Project

Columns = list[tuple[str, str]]  # name and type

_NUMERIC, _CHAR, _VARCHAR = 1700, 1042, 1043
_MAX_PRECISION = 1000  # psycopg2 reports more for a numeric that has none


def columns_of(project: Project, query: str) -> Columns:
    """Describe a query without reading its rows."""
    empty = f"select * from (\n{query}\n) as __dbtbox_query where 1 = 0"
    if project.adapter.type() == "postgres":
        return _postgres_columns(project, empty)
    columns = project.warehouse.fetch(empty, 0).columns
    return [(name, "INTEGER" if kind == '"NULL"' else kind) for name, kind in columns]


def _postgres_columns(project: Project, query: str) -> Columns:
    """Unlike a preview's, these types have their lengths and scales."""
    connections = project.adapter.connections
    with project.warehouse.connection(), connections.exception_handler(query):
        cursor = connections.get_thread_connection().handle.cursor()
        cursor.execute(query)
        described = cursor.description
        cursor.execute(
            "select format_type(t, m) from unnest(%s::oid[], %s::int[]) as types (t, m)",
            ([c.type_code for c in described], [_modifier(c) for c in described]),
        )
        return [(c.name, kind) for c, (kind,) in zip(described, cursor.fetchall(), strict=True)]


def _modifier(column: Any) -> int:
    """Put back together the type modifier that psycopg2 took apart."""
    if column.type_code == _NUMERIC and 0 < (column.precision or 0) <= _MAX_PRECISION:
        return int(column.precision << 16 | column.scale) + 4
    if column.type_code in (_CHAR, _VARCHAR) and column.internal_size > 0:
        return int(column.internal_size) + 4
    return -1
