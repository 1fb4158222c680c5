"""Postgres, reached through the host's gateway."""

import psycopg2.extensions

from dbtbox_worker import values
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse.base import Warehouse

# date, time, timetz, timestamp and timestamptz; then interval, json and jsonb. psycopg2
# would round or clamp these, so they are read as text.
_TIMES = psycopg2.extensions.new_type(
    (1082, 1083, 1266, 1114, 1184), "TIMES", lambda text, _: text and values.iso_8601(text)
)
_TEXTS = psycopg2.extensions.new_type((1186, 114, 3802), "TEXTS", lambda text, _: text)


class Postgres(Warehouse):
    """A Postgres server."""

    def _fetch(self, sql: str, limit: int) -> Table:
        connections = self._adapter.connections
        cursor = connections.get_thread_connection().handle.cursor()
        psycopg2.extensions.register_type(_TIMES, cursor)
        psycopg2.extensions.register_type(_TEXTS, cursor)
        with connections.exception_handler(sql):
            if not self.write:
                cursor.execute(f"set dbtbox.row_limit = {limit:d}")
            cursor.execute(sql)
            described = cursor.description or []
            rows = cursor.fetchmany(limit) if described else []
            if not self.write:
                cursor.execute("set dbtbox.row_limit = 0")
            cursor.execute(
                "select format_type(t, null) from unnest(%s::oid[]) as t",
                ([column.type_code for column in described],),
            )
            types = [name for (name,) in cursor.fetchall()]
        return Table(
            list(zip((column.name for column in described), types, strict=True)),
            [[values.encode(value) for value in row] for row in rows],
        )
