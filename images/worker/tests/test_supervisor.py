"""PID 1, as an ordinary process over a stand-in worker."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from dbtbox_worker import frames, supervisor

PRELUDE = """
import os, signal, time
from dbtbox_worker import supervisor
inbox, outbox = supervisor.split()
"""
WAIT = "os.write(outbox, b'!'); time.sleep(600)"


@pytest.fixture
def start() -> Iterator[Callable[[str], subprocess.Popen[bytes]]]:
    """Start a supervisor whose worker runs some code."""

    def end_group(leader: int) -> None:  # as the kernel does when a real PID 1 exits
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)

    def start(code: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-c", PRELUDE + code],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        stack.enter_context(process)
        stack.callback(end_group, process.pid)
        return process

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", supervisor.EXIT_WORKER_KILLED),
        ("raise SystemExit(0)", supervisor.EXIT_CRASHED),
        ("raise SystemExit(124)", supervisor.EXIT_CRASHED),
        ("os.closerange(3, 99); time.sleep(600)", supervisor.EXIT_CRASHED),
    ],
)
def test_the_status_says_how_the_worker_ended_and_is_not_its_own(start, code, status):
    assert start(code).wait(30) == status


def test_it_exits_when_the_host_goes_though_the_worker_is_not_reading(start):
    process = start(WAIT)
    assert process.stdout.read(1) == b"!"
    process.stdin.write(frames.encode(frames.MESSAGE, 0, bytes(1 << 20)))
    process.stdin.close()
    assert process.wait(30) == 0


def test_it_exits_at_the_latest_deadline(start):
    process = start(WAIT)
    for milliseconds in (b"600000", b"10"):
        process.stdin.write(frames.encode(frames.DEADLINE, 0, milliseconds))
    assert process.wait(30) == supervisor.EXIT_DEADLINE


def test_the_worker_gets_no_deadline_and_its_prints_stay_off_the_stream(start):
    process = start("print('stray', flush=True); os.write(outbox, os.read(inbox, 99))")
    message = frames.encode(frames.MESSAGE, 0, b"{}")
    process.stdin.write(frames.encode(frames.DEADLINE, 0, b"600000") + message)
    assert process.stdout.read() == message


def test_the_worker_cannot_allow_itself_a_core_dump(start):
    process = start("import resource as r; os.write(outbox, b'%d' % r.getrlimit(r.RLIMIT_CORE)[1])")
    assert process.stdout.read() == b"0"
