"""A warehouse whose login a connector holds. dbt's adapter gets a stand-in for its connection."""

import json
from typing import Any, Self

from dbt.adapters.contracts.connection import AdapterResponse
from dbt_common.exceptions import DbtDatabaseError

from dbtbox_worker import values
from dbtbox_worker.connector import cells
from dbtbox_worker.link import Json
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse.base import UnavailableError, Warehouse, too_large

_UNSAFE = "Use a read_target in place of --connect, and report this."


class ConnectorError(DbtDatabaseError):  # type: ignore[misc]
    """The guard or the warehouse said no. `status` is HTTP's, where the driver gave one."""

    status = 0


class Connected(Warehouse):
    """Serves any adapter with a DB-API cursor. It never logs in."""

    has_typed_results = True

    def attach(self, adapter: Any) -> None:
        """Have the adapter's connections send their statements to the host."""

        def open_connection(connection: Any) -> Any:
            connection.handle, connection.state = self.handle(), "open"
            return connection

        connections = adapter.connections
        connections.open = open_connection
        connections.cancel_open = list  # the host cancels when the job ends
        connections.data_type_code_to_name = str  # the connector has named them
        connections.get_response = lambda c: AdapterResponse("OK", rows_affected=c.rowcount)
        super().attach(adapter)

    def handle(self) -> Any:
        """Return a stand-in for the driver's connection."""
        return Handle(self)

    def ask(self, **request: Any) -> Json:
        """Return the connector's reply to a request."""
        self.acquire()
        with self._link.dial("statement") as stream, stream.makefile("rb") as lines:
            try:
                stream.sendall(json.dumps(request).encode() + b"\n")
                line = lines.readline()
            except OSError:
                line = b""
        if not line.endswith(b"\n"):  # the host knows why
            raise UnavailableError
        reply: Json = json.loads(line, object_hook=cells.decode)
        if "error" in reply:
            error = ConnectorError(reply["error"])
            error.status = reply["status"]
            raise error
        return reply

    def try_guard(self) -> str:
        """Give each of the guard's checks a harmless statement that it must refuse."""
        try:
            self.ask(sql="select 1; select 2")
        except ConnectorError as error:
            if "dbtbox refused" not in str(error):
                raise
        else:
            raise DbtDatabaseError(f"dbtbox's guard let two statements through. {_UNSAFE}")
        match self.ask(try_guard=True)["refused"]:
            case None:
                return "dbtbox's check refused a harmless test. No other check was tried."
            case True:
                return "dbtbox's check and the warehouse's own each refused a harmless test."
        raise DbtDatabaseError(f"The warehouse's own check let through what is no query. {_UNSAFE}")

    def _fetch(self, sql: str, limit: int) -> Table:
        reply = self.ask(sql=sql, rows=limit, exact=True)
        return Table(
            [(name, sql_type) for name, _, sql_type in reply["columns"]],
            [[values.encode(value) for value in row] for row in reply["rows"]],
            truncated=not reply["whole"],
        )

    def columns(self, sql: str) -> list[tuple[str, str]]:
        """Ask for no row at all, which some warehouses answer for nothing."""
        return self._fetch(sql, 0).columns


class Cursor:
    """A DB-API cursor. `execute` brings all the rows that a job may have."""

    def __init__(self, warehouse: Connected) -> None:
        self._warehouse = warehouse
        self._rows: list[Any] = []
        self._whole = True
        self.description: list[tuple[Any, ...]] | None = None
        self.rowcount = -1

    def execute(self, sql: str, bindings: Any = None) -> Self:
        """Run a statement."""
        if bindings:
            raise DbtDatabaseError("A READ_ONLY job can't bind values to a statement.")
        return self.hold(self._warehouse.ask(sql=sql))

    def hold(self, reply: Json) -> Self:
        """Take a reply's columns and rows as the cursor's result."""
        self.description = [(name, kind, *[None] * 5) for name, kind, _ in reply["columns"]] or None
        self._rows, self._whole = reply["rows"], reply["whole"]
        self.rowcount = len(self._rows) if self._whole else -1
        return self

    def fetchmany(self, size: int) -> list[Any]:
        """Return the next rows. A macro never gets part of a result as if it were all."""
        if size > len(self._rows) and not self._whole:
            raise too_large(len(self._rows))
        rows, self._rows = self._rows[:size], self._rows[size:]
        return [tuple(row) for row in rows]

    def fetchall(self) -> list[Any]:
        """Return the rest of the rows."""
        return self.fetchmany(len(self._rows) + 1)

    def fetchone(self) -> Any:
        """Return the next row, or None."""
        return next(iter(self.fetchmany(1)), None)

    def close(self) -> None:
        """Do nothing: no cursor is open at the warehouse."""

    nextset = close


class Handle:
    """A DB-API connection. The connector's session is not the job's to end."""

    def __init__(self, warehouse: Connected) -> None:
        self.warehouse = warehouse

    def cursor(self) -> Cursor:
        """Return a new cursor."""
        return Cursor(self.warehouse)

    def close(self) -> None:
        """Do nothing."""

    commit = rollback = close
