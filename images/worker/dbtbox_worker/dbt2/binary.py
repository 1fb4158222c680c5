"""One run of dbt 2.0's program."""

import os
import queue
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import IO

from dbtbox_worker.dbt2 import HOME, limits, package, relay
from dbtbox_worker.dbt2.log import Log
from dbtbox_worker.dbt2.statements import Statements
from dbtbox_worker.errors import JobError

_PROGRAM = f"{HOME}/bin/dbt"
_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_DISABLE_VERSION_CHECK": "1",
    "DBT_ALLOW_EXPERIMENTAL_ADAPTERS": "true",  # Postgres is one
    # Despite its name, it has dbt look for every driver on the system, and download none.
    "DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER": "1",
    "ADBC_DRIVER_PATH": f"{HOME}/drivers",
    "NO_COLOR": "1",
}

_Inbox = queue.SimpleQueue[Callable[[], object] | None]


def run(argv: list[str], folder: str, log: Log, statements: Statements) -> bool:
    """Run a command in a project's folder, and report whether it succeeded.

    The statements of a READ_ONLY job are answered on the calling thread, since that has chosen
    which tables they read, and holds the locks of its choice. A build's run side by side.
    """
    inbox = _Inbox()

    def answer_here(sql: str) -> bytes:
        answer = Future[bytes]()
        inbox.put(lambda: answer.set_result(statements.answer(sql)))
        return answer.result()

    def read(output: IO[bytes]) -> None:
        for line in output:
            inbox.put(partial(log.take, line))
        inbox.put(None)

    answer = statements.answer if statements.side_by_side else answer_here
    with (
        relay.listening(answer, statements.disconnect) as socket,
        subprocess.Popen(
            [_PROGRAM, *argv, "--log-format=otel", "--log-level-file=off"],
            cwd=folder,
            env=os.environ | statements.variables | _SETTINGS | {"DBTBOX_RELAY": socket},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        threading.Thread(target=read, args=(process.stdout,), daemon=True).start()
        try:
            while step := inbox.get():
                step()
        except BaseException:
            process.kill()
            raise
    if statements.fault:  # dbt takes some failures for an empty answer, and goes on
        raise statements.fault
    _check_ending(process.returncode, log)
    return process.returncode == 0


def _check_ending(status: int, log: Log) -> None:
    said = "\n".join(log.stray).strip()
    if status == -9:
        raise JobError(
            "limit_exceeded",
            "dbt was killed, most likely for lack of memory.",
            "Raise limits.memory, or for a build limits.execution_memory.",
        )
    if status and said.startswith("error: "):
        reason = said.removeprefix("error: ").partition("\n")[0]
        raise JobError("invalid_params", f"dbt {package()[1]} refuses its options: {reason}")
    if status and (limit := limits.signed(said)):
        raise limit.error()
    if status and not log.errors and not log.failed:
        raise JobError("dbt_error", f"dbt ended with status {status}. {said[-2000:]}".strip())
