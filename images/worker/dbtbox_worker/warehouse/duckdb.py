"""DuckDB, whose file the host places in the container when `acquire` asks for it."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager

from dbtbox_worker import values
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse.base import Warehouse

# Types that DuckDB's Python client would round or clamp. They are read as text.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "DATE": str,
    "FLOAT": float,
    "INTERVAL": str,
    "TIME WITH TIME ZONE": values.iso_8601,
    "TIME": str,
    "TIME_NS": str,
    "TIMESTAMP WITH TIME ZONE": values.iso_8601,
    "TIMESTAMP": values.iso_8601,
    "TIMESTAMP_MS": values.iso_8601,
    "TIMESTAMP_NS": values.iso_8601,
    "TIMESTAMP_S": values.iso_8601,
}

_IN_MEMORY = ":memory:"


def _is_there(path: str) -> bool:
    """A path that isn't one of the host's making, such as md:, is DuckDB's to judge."""
    return os.path.exists(path) or not (path == _IN_MEMORY or os.path.isabs(path))


class DuckDB(Warehouse):
    """A DuckDB file or an in-memory database."""

    def release(self) -> None:
        """Close the database too, which dbt leaves open until the process ends."""
        super().release()
        if environment := DuckDBConnectionManager._ENV:
            DuckDBConnectionManager._ENV = None
            environment.close()

    def warm(self) -> None:
        """Run a query on an empty database, which loads DuckDB's code and dbt's wrapper."""
        import dbt.adapters.duckdb.environments.local  # noqa: F401

        with duckdb.connect() as conn:
            conn.sql("select 1.5 as a, 'b' as b order by 1").limit(1).fetchall()

    def _acquired(self) -> None:
        if self.write:
            return
        # In read-only mode DuckDB creates no database, even in memory, so empty ones stand in.
        credentials = self._adapter.config.credentials
        in_memory = credentials.path == _IN_MEMORY
        for database in (credentials, *(credentials.attach or ())):
            if (database.path == _IN_MEMORY and in_memory) or _is_there(database.path):
                continue
            name = os.path.basename(database.path).strip(":")
            database.path = os.path.join(tempfile.mkdtemp(), name)
            duckdb.connect(database.path).close()

    def _fetch(self, sql: str, limit: int) -> Table:
        connections = self._adapter.connections
        cursor = connections.get_thread_connection().handle.cursor()
        with connections.exception_handler(sql):
            relation = cursor.sql(sql)
            if relation is None:  # a statement with no result
                return Table([], [])
            columns = list(zip(relation.columns, map(str, relation.types), strict=True))
            readers = [_FROM_TEXT.get(kind) for _, kind in columns]
            picks = (f"#{n}{'::varchar' if read else ''}" for n, read in enumerate(readers, 1))
            rows = relation.limit(limit).project(", ".join(picks)).fetchall()
        return Table(
            columns,
            [
                [
                    values.encode(read(value) if read and value is not None else value)
                    for read, value in zip(readers, row, strict=True)
                ]
                for row in rows
            ],
        )
