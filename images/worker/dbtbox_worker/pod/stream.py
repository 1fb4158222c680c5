"""Hands its own input and output to the job's container, and then makes the job's sockets."""

import os
import select
import socket
import sys

from dbtbox_worker.pod import GREETING, meeting, seccomp


def main() -> None:
    """Return when the job's container has ended, which ends the host's stream."""
    job = meeting.call("job")
    socket.send_fds(job, [GREETING], [0, 1, 2])
    confined, requests, _, _ = socket.recv_fds(job, 1, 1)
    if not confined:
        sys.exit(1)  # the job's container has said why
    poll = select.poll()
    poll.register(job, select.POLLIN)
    for fd in requests:
        seccomp.check()
        poll.register(fd, select.POLLIN)
    os.write(1, GREETING)
    job.send(GREETING)
    while poll.poll() == [(fd, select.POLLIN) for fd in requests]:
        seccomp.answer(requests[0])


if __name__ == "__main__":
    main()
