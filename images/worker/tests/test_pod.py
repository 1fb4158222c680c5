"""The walls of a pod's job, in a network namespace that stands in for the pod's."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest

# Runs the job's entry beside the keeper's stream.
POD = """
import fcntl, socket, struct, subprocess, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
{before}
module = lambda name: [sys.executable, "-B", "-m", "dbtbox_worker.pod." + name]
job = subprocess.Popen([*module("entry"), "100000", sys.executable, "-c", sys.argv[1]], stdout=2)
sys.exit(subprocess.run(module("stream")).returncode or job.wait())
"""

TRIALS = """
import ctypes, json, os, socket
libc = ctypes.CDLL(None, use_errno=True)
def outcome(attempt):
    try:
        attempt()
    except OSError as exc:
        return exc.errno
    return 0
def call(number, *args):
    return ctypes.get_errno() if libc.syscall(number, *args) < 0 else 0
server = socket.create_server(("127.0.0.1", 0))
quick = socket.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, socket.IPPROTO_TCP)
print(json.dumps({
    "unix": outcome(socket.socketpair) + outcome(lambda: socket.socket(socket.AF_UNIX)),
    "loopback": outcome(lambda: socket.create_connection(server.getsockname())),
    "device": server.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).decode(),
    "flags": [os.get_blocking(s.fileno()) for s in (server, quick)] + [quick.get_inheritable()],
    "others": sorted({outcome(lambda: socket.socket(*kind)) for kind in [
        (socket.AF_INET, socket.SOCK_DGRAM), (socket.AF_INET, socket.SOCK_RAW, 1),
        (socket.AF_INET, socket.SOCK_STREAM, 132), (socket.AF_INET, socket.SOCK_STREAM, 262),
        (socket.AF_INET6,), (socket.AF_NETLINK, socket.SOCK_RAW), (socket.AF_VSOCK,),
        (socket.AF_PACKET, socket.SOCK_RAW),
    ]} | {outcome(lambda: socket.socketpair(socket.AF_TIPC))}),
    "io_uring": call(425, 1, ctypes.create_string_buffer(120)),
    "seccomp": call({"x86_64": 317, "aarch64": 277}[os.uname().machine], 1, 8, None),
}))
"""


def in_pod(program, before=""):
    pod = POD.format(before=before)
    return subprocess.run(
        ["unshare", "--map-root-user", "--net", sys.executable, "-c", pod, program],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=60,
    )


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a pod is Linux")


def test_a_job_gets_only_unix_sockets_and_tcp_on_loopback():
    ran = in_pod(TRIALS)
    assert ran.stdout[:1] == "y", ran.stderr
    assert json.loads(ran.stdout[1:]) == {
        "unix": 0,
        "loopback": 0,
        "device": "lo\0",
        "flags": [True, False, False],
        "others": [errno.EAFNOSUPPORT],
        "io_uring": errno.ENOSYS,
        "seccomp": errno.ENOSYS,
    }


def test_no_job_runs_beside_a_program_that_listens():
    ran = in_pod("print('ran')", before="proxy = socket.create_server(('127.0.0.1', 15001))")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "listens in the pod on [15001]" in ran.stderr
