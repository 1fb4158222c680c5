"""Takes statements from the host, one to a stream, and answers each with rows or an error."""

import json
import os
import re
import socket
import threading
from contextlib import suppress
from typing import Any, NoReturn

from dbt_common.context import set_invocation_context

from dbtbox_worker import login
from dbtbox_worker.connector import cells, guard
from dbtbox_worker.connector.snowflake import Query, Session
from dbtbox_worker.link import Json, Link
from dbtbox_worker.protocol import ConnectRequest

_CANCEL_EVERY = 0.3  # seconds
_QUERY_STRING = re.compile(r"\?[\w%.-]+=\S*")  # which may sign an address


def serve(link: Link, args: ConnectRequest) -> NoReturn:
    """Log in, and then keep one stream waiting at the host until the container ends."""
    os.environ["HOME"] = args["scratch_dir"]
    set_invocation_context({})
    session = Session(login.receive(link)[0])
    while True:
        stream = link.dial("client")
        with stream.makefile("rb") as lines:
            request = json.loads(lines.readline())
        exchange = _Exchange(session, args, stream)
        threading.Thread(target=exchange.answer, args=(request,), daemon=True).start()


class _Exchange:
    def __init__(self, session: Session, args: ConnectRequest, stream: socket.socket) -> None:
        self._session = session
        self._args = args
        self._stream = stream
        self._done = threading.Event()

    def answer(self, request: Json) -> None:
        try:
            reply = self._rows(request)
        except Exception as exc:  # the driver's, or the guard's
            reply = json.dumps({"error": self._masked(str(exc))})
        self._done.set()
        with self._stream, suppress(OSError):  # the host may have stopped waiting
            self._stream.sendall(reply.encode() + b"\n")
            self._stream.shutdown(socket.SHUT_RDWR)

    def _rows(self, request: Json) -> str:
        statement = guard.check(request["sql"])
        if statement.kind is guard.Kind.SESSION:
            return json.dumps({"columns": None, "rows": [], "whole": True})
        query = Query(self._session, statement, request["tag"], request["timeout"])
        threading.Thread(target=self._cancel_when_told, args=(query,), daemon=True).start()
        with query.run() as cursor:
            columns = json.dumps([list(column) for column in cursor.description])
            rows, whole = self._first_rows(cursor, self._args["max_bytes"] - len(columns))
        return f'{{"columns":{columns},"rows":[{",".join(rows)}],"whole":{json.dumps(whole)}}}'

    def _first_rows(self, cursor: Any, room: int) -> tuple[list[str], bool]:
        rows: list[str] = []
        for row in cursor:
            text = json.dumps(row, default=cells.encode, separators=(",", ":"))
            room -= len(text) + 1
            if room < 0 or len(rows) == self._args["max_rows"]:
                return rows, False
            rows.append(text)
        return rows, True

    def _cancel_when_told(self, query: Query) -> None:
        """A cancellation can overtake its statement, so it is repeated until that has ended."""
        with suppress(OSError):
            self._stream.recv(1)
        while not self._done.is_set():
            with suppress(Exception):  # the statement's own timeout is left
                query.cancel()
            self._done.wait(_CANCEL_EVERY)

    def _masked(self, message: str) -> str:
        handle = self._session.handle.rest
        for secret in filter(None, [*self._args["secrets"], handle.token, handle.master_token]):
            message = message.replace(secret, "*****")
        return _QUERY_STRING.sub("?*****", message)[:10_000]
