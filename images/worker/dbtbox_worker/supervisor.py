"""PID 1. It runs no project code, and its exit ends every process in the container.

It exits when the worker does, when the host's stream closes, or at the deadline. It keeps
stdin to itself and relays it, because a process that holds a pipe can reopen it for writing
and so hide that the host has gone.
"""

import ctypes
import os
import resource
import select
import signal
import time
from contextlib import suppress
from typing import NoReturn

from dbtbox_worker import frames

EXIT_CRASHED = 1
EXIT_WORKER_KILLED = 123
EXIT_DEADLINE = 124

_FIRST_DEADLINE_SECONDS = 300.0  # until the host sets one
_MAX_BACKLOG = 8 << 20
_PR_SET_DUMPABLE = 4


def split() -> tuple[int, int]:
    """Fork. The parent supervises and never returns; the child gets its link's descriptors."""
    # The worker has the same uid. Without this it could trace us or open our descriptors.
    prctl = ctypes.CDLL(None).prctl
    if prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0) != 0:
        raise OSError("cannot protect the supervisor: prctl failed")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump could put rows on the host
    # The kernel drops a signal for PID 1 that has no handler, so have none.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    inbox, relay = os.pipe()
    gone, alive = os.pipe()
    worker = os.fork()
    if worker:
        os.close(inbox)
        os.close(alive)
        _supervise(worker, relay, gone)
    os.close(relay)
    os.close(gone)
    prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # or it could not use its own /proc entries
    os.umask(0)  # the host, as another user, must be able to remove what a job writes
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # so that PID 1 survives to report it
    outbox = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a stray print must not corrupt the framing
    return inbox, outbox


def _supervise(worker: int, relay: int, gone: int) -> NoReturn:
    os.set_blocking(relay, False)
    deadline = time.monotonic() + _FIRST_DEADLINE_SECONDS
    received, backlog = bytearray(), bytearray()
    while (left := deadline - time.monotonic()) > 0:
        poll = select.poll()
        poll.register(0, select.POLLIN if len(backlog) < _MAX_BACKLOG else 0)
        poll.register(relay, select.POLLOUT if backlog else 0)
        poll.register(gone, 0)
        events = dict(poll.poll(min(left, 3600) * 1000))
        if gone in events or events.get(relay, 0) & select.POLLERR:
            _exit_as(worker)
        if 0 in events:
            if events[0] & select.POLLHUP or not (data := os.read(0, frames.MAX_DATA)):
                os._exit(0)
            received += data
            while frame := frames.take(received):
                if frame[0] == frames.DEADLINE:
                    deadline = time.monotonic() + int(frame[2]) / 1000
                else:
                    backlog += frames.encode(*frame)
        if relay in events:
            del backlog[: os.write(relay, backlog[: frames.MAX_DATA])]
    os._exit(EXIT_DEADLINE)


def _exit_as(worker: int) -> NoReturn:
    """Exit with a status that says how the worker ended. It gets a second to do so."""
    for _ in range(100):
        pid, status = os.waitpid(worker, os.WNOHANG)
        if pid:
            killed = os.waitstatus_to_exitcode(status) == -signal.SIGKILL
            os._exit(EXIT_WORKER_KILLED if killed else EXIT_CRASHED)
        time.sleep(0.01)
    os._exit(EXIT_CRASHED)
