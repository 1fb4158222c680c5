"""A warehouse whose login a connector holds. dbt's adapter gets a stand-in for its connection."""

import json
from typing import Any

from dbt_common.exceptions import DbtDatabaseError

from dbtbox_worker.connector import cells
from dbtbox_worker.link import Link
from dbtbox_worker.warehouse.base import UnavailableError
from dbtbox_worker.warehouse.remote import Remote


class Connected(Remote):
    """Reads rows as any remote warehouse does, and never logs in."""

    def attach(self, adapter: Any) -> None:
        """Have the adapter's connections send their statements to the host."""

        def open_connection(connection: Any) -> Any:
            connection.handle, connection.state = _Handle(self._link), "open"
            return connection

        adapter.connections.open = open_connection
        adapter.connections.cancel = lambda _: None  # the host cancels when the job ends
        super().attach(adapter)

    def _acquired(self) -> None:
        pass


class _Cursor:
    """A DB-API cursor, with what dbt-snowflake reads of its driver's."""

    sqlstate = sfqid = None

    def __init__(self, link: Link) -> None:
        self._link = link
        self._rows: list[Any] = []
        self._whole = True
        self.description: list[Any] | None = None
        self.rowcount = -1

    def execute(self, sql: str, bindings: Any = None) -> None:
        if bindings:
            raise DbtDatabaseError("A READ_ONLY job can't bind values to a statement.")
        with self._link.dial("statement") as stream, stream.makefile("rb") as lines:
            stream.sendall(json.dumps(sql).encode() + b"\n")
            line = lines.readline()
        if not line.endswith(b"\n"):
            raise UnavailableError
        reply = json.loads(line, object_hook=cells.decode)
        if "error" in reply:
            raise DbtDatabaseError(reply["error"])
        self.description, self._rows, self._whole = reply["columns"], reply["rows"], reply["whole"]
        self.rowcount = len(self._rows) if self._whole else -1

    def fetchmany(self, size: int) -> list[Any]:
        if size > len(self._rows) and not self._whole:
            raise DbtDatabaseError(
                f"The result is too large for a READ_ONLY job: only {len(self._rows)} rows fit. "
                "Ask for fewer rows or columns."
            )
        rows, self._rows = self._rows[:size], self._rows[size:]
        return [tuple(row) for row in rows]

    def fetchall(self) -> list[Any]:
        return self.fetchmany(len(self._rows) + 1)

    def fetchone(self) -> Any:
        return next(iter(self.fetchmany(1)), None)


class _Handle:
    def __init__(self, link: Link) -> None:
        self._link = link

    def cursor(self) -> _Cursor:
        return _Cursor(self._link)

    def rollback(self) -> None:
        pass

    def close(self) -> None:
        pass
