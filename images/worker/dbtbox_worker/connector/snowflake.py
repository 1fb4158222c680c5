"""One Snowflake session, which all of a connector's statements share."""

import threading
import uuid
from typing import Any

from dbt.adapters.contracts.connection import Connection, Identifier
from dbt.adapters.factory import get_adapter_class_by_name, load_plugin
from snowflake.connector.errors import ProgrammingError

from dbtbox_worker import profile
from dbtbox_worker.connector.guard import Kind, RefusedError, Statement
from dbtbox_worker.link import Json

_SELECT = 0x1000  # as Snowflake numbers its types of statement
_SESSION_GONE = (390111, 390112, 390114)


class Session:
    """Logs in as dbt's adapter does. The driver's connection is safe for threads."""

    def __init__(self, fields: Json) -> None:
        self._credentials = profile.credentials(load_plugin("snowflake"), fields)
        self._lock = threading.Lock()
        self.handle = self._log_in()

    def renew(self, old: Any) -> None:
        """Log in again, unless another thread has."""
        with self._lock:
            if self.handle is old:
                self.handle = self._log_in()

    def _log_in(self) -> Any:
        connection = Connection(Identifier("snowflake"), "dbtbox", self._credentials)
        handle = get_adapter_class_by_name("snowflake").ConnectionManager.open(connection).handle
        handle.telemetry_enabled = False
        return handle


class Query:
    """One statement. Another thread may cancel it."""

    def __init__(self, session: Session, statement: Statement, tag: str, timeout: int) -> None:
        self._session = session
        self._statement = statement
        self._id = uuid.uuid4()
        self._cancelled = False
        self._parameters = {
            "MULTI_STATEMENT_COUNT": 1,
            "QUERY_TAG": tag,
            "STATEMENT_TIMEOUT_IN_SECONDS": timeout,
        }

    def run(self) -> Any:
        """Return a cursor that has the statement's rows."""
        handle = self._session.handle
        try:
            return self._run(handle.cursor())
        except Exception as exc:
            if getattr(exc, "errno", None) not in _SESSION_GONE:
                raise
        self._session.renew(handle)
        return self._run(self._session.handle.cursor())

    def cancel(self) -> None:
        """Have Snowflake stop the statement, if it has it by now."""
        self._cancelled = True
        self._session.handle._cancel_query(self._statement.sql, self._id)

    def _run(self, cursor: Any) -> Any:
        kind, sql = self._statement
        if kind is Kind.QUERY:
            self._must_be_select(cursor, sql)
        if self._cancelled:
            raise RefusedError("its job has ended")
        parameters = {**self._parameters, "requestId": str(self._id)}
        return cursor.execute(sql, _statement_params=parameters)

    def _must_be_select(self, cursor: Any, sql: str) -> None:
        """Ask Snowflake what it takes the statement for. `cursor.describe` drops that answer."""
        reply = cursor._execute_helper(sql, statement_params=self._parameters, describe_only=True)
        data = reply.get("data") or {}
        if not reply.get("success"):
            code = int(reply.get("code") or -1)
            raise ProgrammingError(reply.get("message"), code, data.get("sqlState"))
        if data.get("statementTypeId") != _SELECT:
            raise RefusedError("Snowflake does not take it for a SELECT")
