"""PID 1 of the job's container, until it has the host's stream and has shut the network out.

Usage: entry PROCESSES [PROGRAM...]
"""

import os
import resource
import socket
import sys
from contextlib import suppress
from pathlib import Path

from dbtbox_worker.pod import GREETING, meeting, namespace, seccomp

_LISTENING = "0A"


def main(processes: str, *program: str) -> None:
    """Become the program, or else the worker."""
    keeper = meeting.wait("job")
    _, stdio, _, _ = socket.recv_fds(keeper, 1, 3)
    for number, fd in enumerate(stdio):
        os.dup2(fd, number)  # nothing can reach the node's log from here on
        os.close(fd)

    if ports := _listening_ports():
        sys.exit(f"another program, such as a service mesh's proxy, listens in the pod on {ports}")
    # A pod's spec has no such limit. This one counts by user, and each job has its own.
    with suppress(ValueError):  # the node's own limit is lower
        resource.setrlimit(resource.RLIMIT_NPROC, (int(processes), int(processes)))
    requests = _confine()
    socket.send_fds(keeper, [GREETING], requests)
    for fd in requests:
        os.close(fd)
    if not keeper.recv(1):  # the keeper greets the host before the program may write
        sys.exit(1)

    keeper.set_inheritable(True)  # it closes with the container, which is how `stream` knows
    program = program or (sys.executable, "-I", "-m", "dbtbox_worker")
    os.execv(program[0], program)


def _confine() -> list[int]:
    """Shut the network out, or exit. Return the descriptor of requests for sockets, if any."""
    try:
        return [seccomp.confine()]
    except OSError as first:
        try:
            namespace.confine()
        except OSError as second:
            sys.exit(
                f"the network can't be shut out by seccomp ({first}) or a namespace ({second})"
            )
        return []


def _listening_ports() -> list[int]:
    """Return the pod's open ports. A job could reach them on loopback, and they may lead out."""
    tables = [file for name in ("tcp", "tcp6") if (file := Path("/proc/net", name)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING})


if __name__ == "__main__":
    main(*sys.argv[1:])
