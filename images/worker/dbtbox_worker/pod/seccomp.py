"""The wall between a job and its pod's network, which holds where a NetworkPolicy is ignored.

A job can make Unix sockets, and no others. When it asks for a TCP socket, the kernel asks the
keeper, which hands over one that is bound to the loopback device. Undoing that takes a capability.
So every driver reaches the gateways at 127.0.0.1, as it does in a container with no network.
"""

import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
import sys
from contextlib import suppress

# For each machine: its AUDIT_ARCH, and the numbers of socket, socketpair and seccomp.
_MACHINES = {"x86_64": (0xC000003E, 41, 53, 317), "aarch64": (0xC00000B7, 198, 199, 277)}
_IO_URING_SETUP = 425  # a ring makes sockets with no system call to filter
_X32 = 0x40000000  # the same calls, by other numbers

_PR_SET_NO_NEW_PRIVS = 38
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000

# Classic BPF, over struct seccomp_data.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCH, _FAMILY, _TYPE, _PROTOCOL = 0, 4, 16, 24, 32
_TYPE_MASK = 0xF

# The ioctls of seccomp_unotify(2), and their structs.
_RECEIVE, _NOTIFICATION = 0xC0502100, struct.Struct("=QIIiIQ6Q")
_SEND, _RESPONSE = 0xC0182101, struct.Struct("=QqiI")
_ADD_FD, _ADDITION = 0x40182103, struct.Struct("=QIIII")

_Code = list[bytes]


def confine() -> int:
    """Filter this process and all that it starts. Return the descriptor of their requests."""
    if (machine := os.uname().machine) not in _MACHINES:
        raise OSError(f"there is no filter for {machine}")
    code = _filter(*_MACHINES[machine])
    instructions = ctypes.create_string_buffer(b"".join(code))
    program = struct.pack("HP", len(code), ctypes.addressof(instructions))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)  # if this fails, so does the next
    requests: int = libc.syscall(_MACHINES[machine][3], _SET_MODE_FILTER, _NEW_LISTENER, program)
    if requests < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return requests


def _filter(arch: int, make: int, make_pair: int, seccomp: int) -> _Code:
    allow, notify = [_op(_RETURN, _ALLOW)], [_op(_RETURN, _NOTIFY)]
    no_call, no_family = ([_op(_RETURN, _ERRNO | e)] for e in (errno.ENOSYS, errno.EAFNOSUPPORT))
    unix = [_op(_LOAD, _FAMILY), *_when(socket.AF_UNIX, allow)]
    tcp = [_op(_LOAD, _PROTOCOL), *_when(0, notify), *_when(socket.IPPROTO_TCP, notify)]
    stream = [_op(_LOAD, _TYPE), _op(_AND, _TYPE_MASK), *_when(socket.SOCK_STREAM, tcp)]
    calls = [
        _op(_LOAD, _NUMBER),
        *_when(_X32, no_call, _IF_AT_LEAST),
        *_when(_IO_URING_SETUP, no_call),
        *_when(seccomp, no_call),  # with a listener of its own, a job could answer itself
        *_when(make_pair, [*unix, *no_family]),
        *_when(make, [*unix, *_when(socket.AF_INET, stream), *no_family]),
        *allow,
    ]
    return [_op(_LOAD, _ARCH), *_when(arch, calls), *no_call]


def _op(code: int, value: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", code, 0, skip_if_false, value)


def _when(value: int, then: _Code, test: int = _IF_EQUAL) -> _Code:
    return [_op(test, value, len(then)), *then]


def check() -> None:
    """Fail now, and not in a job, if `answer` can't work. It needs Linux 5.9."""
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 9):
        sys.exit(f"the node has Linux {os.uname().release}, and a job's pod needs 5.9")


def _loopback_socket(kind: int) -> socket.socket:
    """Return a TCP socket that sends and receives on the loopback device alone."""
    made = socket.socket(socket.AF_INET, socket.SOCK_STREAM | kind & socket.SOCK_NONBLOCK)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return made


def answer(requests: int) -> None:
    """Answer one request for a socket."""
    notification = bytearray(_NOTIFICATION.size)
    with suppress(FileNotFoundError):  # the caller was interrupted, or has ended
        fcntl.ioctl(requests, _RECEIVE, notification)
        call, _, _, _, _, _, _, kind, *_ = _NOTIFICATION.unpack(notification)
        try:
            with _loopback_socket(kind) as made:
                addition = _ADDITION.pack(call, 0, made.fileno(), 0, kind & socket.SOCK_CLOEXEC)
                result, error = fcntl.ioctl(requests, _ADD_FD, bytearray(addition)), 0
        except OSError as exc:
            result, error = 0, -(exc.errno or errno.EIO)
        fcntl.ioctl(requests, _SEND, _RESPONSE.pack(call, result, error, 0))
