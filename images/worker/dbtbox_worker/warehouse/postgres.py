"""Postgres, reached through the host's gateway."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg2
from psycopg2.extensions import new_array_type, new_type, register_type

from dbtbox_worker import values
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse.base import Warehouse

_NUMERIC, _CHAR, _VARCHAR = 1700, 1042, 1043
_MAX_PRECISION = 1000  # psycopg2 reports more for a numeric that has none


def _as_text(oids: dict[int, int], respell: Callable[[str], str]) -> list[Any]:
    """Return casters that read types as text. oids maps each type to the type of its arrays."""
    one = new_type(tuple(oids), "TEXT", lambda text, _: text and respell(str(text)))
    return [one, new_array_type(tuple(oids.values()), "TEXT[]", one)]


# psycopg2 would round or clamp these: dates and times; then interval, json, jsonb and ranges.
_CASTERS = [
    *_as_text({1082: 1182, 1083: 1183, 1266: 1270, 1114: 1115, 1184: 1185}, values.iso_8601),
    *_as_text({1186: 1187, 114: 199, 3802: 3807}, str),
    *_as_text({oid: oid + 1 for oid in (3904, 3906, 3908, 3910, 3912, 3926)}, str),
]


class Postgres(Warehouse):
    """A Postgres server."""

    has_typed_results = True

    def expect(self) -> None:
        """The gateway then logs in while dbt compiles."""
        self.acquire()

    def commit_each_statement(self) -> None:
        """psycopg2 opens a transaction unless it is told not to."""
        with self.connection():
            handle = self._adapter.connections.get_thread_connection().handle
        if not handle.autocommit:
            handle.commit()  # the profile's role has been set in one
            handle.autocommit = True

    def _fetch(self, sql: str, limit: int) -> Table:
        connections = self._adapter.connections
        cursor = connections.get_thread_connection().handle.cursor()
        read_exactly(cursor)
        with connections.exception_handler(sql):
            with self._row_limit(cursor, limit):
                cursor.execute(sql)
                described = cursor.description or []
                rows = cursor.fetchmany(limit) if described else []
            if not described:
                return Table([], [])
            cursor.execute(
                "select format_type(t, m) from unnest(%s::oid[], %s::int[]) as types (t, m)",
                ([column.type_code for column in described], list(map(modifier, described))),
            )
            types = [name for (name,) in cursor.fetchall()]
        return Table(
            list(zip((column.name for column in described), types, strict=True)),
            [[values.encode(value) for value in row] for row in rows],
        )

    @contextmanager
    def _row_limit(self, cursor: Any, limit: int) -> Iterator[None]:
        """Have the gateway stop a query at the limit, so that the server computes no more."""
        if self.write:
            yield
            return
        cursor.execute(f"set dbtbox.row_limit = {limit:d}")
        try:
            yield
        finally:
            with suppress(psycopg2.Error):  # the connection has gone, and its limit with it
                cursor.execute("reset dbtbox.row_limit")


def read_exactly(cursor: Any) -> None:
    """Have a cursor give as text the values that Python's types would change."""
    for caster in _CASTERS:
        register_type(caster, cursor)


def modifier(column: Any) -> int:
    """Put back together the length or scale of a type, which psycopg2 took apart."""
    if column.type_code == _NUMERIC and 0 < (column.precision or 0) <= _MAX_PRECISION:
        return int(column.precision << 16 | column.scale) + 4
    if column.type_code in (_CHAR, _VARCHAR) and column.internal_size > 0:
        return int(column.internal_size) + 4
    return -1
