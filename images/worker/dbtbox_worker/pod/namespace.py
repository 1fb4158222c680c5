"""The wall between a job and its pod's network under gVisor, which has no seccomp notifications.

Unlike a container runtime's default profile, gVisor lets any user make a network namespace.
"""

import ctypes
import fcntl
import itertools
import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

_NEW_USER_AND_NETWORK = 0x10000000 | 0x40000000
_PR_CAPBSET_DROP = 24
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def confine() -> None:
    """Leave this process nothing but a loopback device. It loses its capabilities when it execs."""
    user, group = os.getuid(), os.getgid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(_NEW_USER_AND_NETWORK) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    with suppress(OSError):  # only Linux has this file, and wants it written first
        Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with suppress(OSError), socket.socket() as any_socket:  # in gVisor it may be up already
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for capability in itertools.count():
        if libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) != 0:
            break
