"""Hands its own input and output to the job's container, and then makes that container's sockets."""

import os
import select
import socket
import sys

from dbtbox_worker.pod import GREETING, meeting, seccomp


def main() -> None:
    """Return when the job's container has ended, which ends the host's stream."""
    seccomp.loopback_socket(socket.SOCK_STREAM).close()  # fail now, and not in a job
    job = meeting.call("job")
    socket.send_fds(job, [GREETING], [0, 1, 2])
    _, fds, _, _ = socket.recv_fds(job, 1, 1)
    if not fds:
        sys.exit(1)  # the job's container has said why
    os.write(1, GREETING)
    job.send(GREETING)

    poll = select.poll()
    poll.register(job, 0)
    poll.register(fds[0], select.POLLIN)
    while all(event == select.POLLIN for _, event in poll.poll()):
        seccomp.answer(fds[0])


if __name__ == "__main__":
    main()
