"""Any warehouse, through dbt's adapter alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbt_common.exceptions import DbtDatabaseError

from dbtbox_worker import values
from dbtbox_worker.errors import UnansweredError
from dbtbox_worker.link import Link
from dbtbox_worker.protocol import WarehouseSetup
from dbtbox_worker.values import Table

_ALL_ROWS = 2**31 - 3  # a job's memory runs out sooner


class UnavailableError(UnansweredError):
    """This job has no warehouse. The host knows why, and puts that in the result."""

    def __init__(self) -> None:
        super().__init__("unavailable", "This needs a warehouse connection, and there is none.")


def too_large(rows: int) -> Exception:
    """Return the error for a result of which a connector has sent only so many rows."""
    error: Exception = DbtDatabaseError(
        f"The result is too large for a READ_ONLY job: only {rows} rows fit. "
        "Ask for fewer rows or columns."
    )
    return error


class Warehouse:
    """Asks the host for the warehouse when dbt first needs it, and not before."""

    has_typed_results = False  # whether `fetch` gives each column's type as SQL spells it

    def __init__(self, setup: WarehouseSetup, link: Link) -> None:
        self.write = setup["write"]
        self.profile = setup["profile"]  # the entry that the project is parsed with
        self._setup = setup
        self._link = link
        self._adapter: Any = None
        self._lock = threading.Lock()
        self._granted: bool | None = None

    def attach(self, adapter: Any) -> None:
        """Have each of the adapter's connections call `acquire` before it opens."""
        self._adapter = adapter
        stock = adapter.connections.open

        def open_connection(connection: Any) -> Any:
            self.acquire()
            return stock(connection)

        adapter.connections.open = open_connection

    def acquire(self) -> None:
        """Ask the host to lend the database or to open the way to it. A grant lasts the job."""
        with self._lock:
            if self._granted is None:
                with self._link.dial("warehouse") as stream:
                    self._granted = stream.recv(1) == b"y"
                if self._granted:
                    for service, port in self._setup["ports"].items():
                        self._link.listen(service, port)
                    self._acquired()
        if not self._granted:
            raise UnavailableError

    @contextmanager
    def connection(self) -> Iterator[None]:
        """Give this thread a connection, opened on first use and kept until `release`."""
        if self._adapter.connections.get_if_exists() is None:
            self._adapter.acquire_connection("dbtbox")
        yield

    def fetch(self, sql: str, limit: int) -> Table:
        """Run sql as it is written, and return its first rows."""
        with self.connection():
            # dbt tries a connection once, and leaves one that failed with no handle.
            if self._adapter.connections.get_thread_connection().state == "fail":
                raise UnavailableError
            table = self._fetch(sql, limit + 1)
        return Table(table.columns, table.rows[:limit], table.truncated or len(table.rows) > limit)

    def first_row(self, sql: str) -> Any:
        """Return a query's first row as the driver gives it, or None. `fetch` costs more."""
        connections = self._adapter.connections
        with self.connection(), connections.exception_handler(sql):
            cursor = connections.get_thread_connection().handle.cursor()
            cursor.execute(sql)
            return next(iter(cursor.fetchall()), None)

    def columns(self, sql: str) -> list[tuple[str, str]]:
        """Return the name and type of each column of a query that has no rows."""
        if self.has_typed_results:
            return self.fetch(sql, 0).columns
        with self.connection():
            return [(c.name, c.data_type) for c in self._adapter.get_column_schema_from_query(sql)]

    def arrow(self, sql: str) -> Any:
        """Run a statement, and return all of its rows with Arrow's stream interface."""
        from dbtbox_worker.dbt2.arrow import of_table

        table = self.fetch(sql, _ALL_ROWS)
        if table.truncated:  # a macro never gets part of a result as if it were all
            raise too_large(len(table.rows))
        return of_table(table)

    def commit_each_statement(self) -> None:
        """Have this thread's connection open no transaction by itself."""

    def try_guard(self) -> str:
        """Say what a harmless trial of a connector's guard showed. Raise if that fails it."""
        return ""

    def release(self) -> None:
        """Close the request's connections, so that no lock outlasts its reply."""
        if self._granted:
            self._adapter.cleanup_connections()
        else:
            self._granted = None  # a refusal was of this request, and the next may have the right

    def expect(self) -> None:
        """Let the host get ready for a query that is sure to come."""

    def warm(self) -> None:
        """Do what the first query would have to, without the warehouse."""

    def _acquired(self) -> None:
        """Finish preparing, now that the host has granted the warehouse."""

    def _fetch(self, sql: str, limit: int) -> Table:
        _, table = self._adapter.execute(sql, fetch=True, limit=limit)
        names = table.column_names
        types = [self._adapter.convert_type(table, index) for index in range(len(names))]
        rows = [[values.encode(value) for value in row] for row in table.rows]
        return Table(list(zip(names, types, strict=True)), rows)
