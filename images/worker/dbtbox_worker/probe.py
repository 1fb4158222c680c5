"""What `dbtbox doctor` runs in place of the worker: it tries the container's walls from inside.

Each argument is NAME=VALUE. Each line printed is {NAME: whether that holds}, with null for what
can't be seen from here, and a later line replaces an earlier one. Going past a limit may end the
container, so a limit is said to hold first, and that is taken back if the probe gets past it.
"""

import errno
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def network(listener: str) -> bool:
    """Whether there is no way out, and none to the listener if one is given."""
    if not listener:
        return _has_only_loopback()
    host, _, port = listener.rpartition(":")
    with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), 1):
        return False
    # A policy may have stopped that, and dbtbox's own wall must hold without one.
    return _gets_only_loopback_sockets() or _has_only_loopback()


def _has_only_loopback() -> bool:
    """Whether no other interface has a route. Some kernels add idle tunnel devices."""
    if all(name == "lo" for _, name in socket.if_nameindex()):
        return True
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    return all(route.split()[0] == "lo" for route in routes)


def _gets_only_loopback_sockets() -> bool:
    for family, kind in (
        (socket.AF_INET, socket.SOCK_DGRAM),
        (socket.AF_INET6, socket.SOCK_STREAM),
    ):
        with suppress(OSError), socket.socket(family, kind):
            return False
    with socket.socket() as tcp:
        return tcp.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"


def token(_: str) -> bool:
    """Whether the folder in which a pod gets its logins is missing."""
    return not os.path.exists("/var/run/secrets")


def privileges(_: str) -> bool:
    """Whether we are not root, and can gain no capability."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return os.getuid() != 0 and int(status["CapBnd"], 16) == 0


def read_only(folder: str) -> bool:
    """Whether the root, and a mounted folder that its mode lets us write, refuse a write."""
    try:
        Path(folder, "written").touch()
    except OSError:
        return bool(os.statvfs("/").f_flag & os.ST_RDONLY) or not os.access("/var/tmp", os.W_OK)
    return False


def mounts(file: str) -> bool:
    """Whether a file of the host's is here. An engine in a VM shares only some folders."""
    return os.path.exists(file)


def cpus(limit: str) -> bool | None:
    """Whether the cgroup has this quota. A measurement would take a busy machine for a limit."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError):
            quota, period = " ".join(Path("/sys/fs/cgroup", n).read_text() for n in names).split()
            return quota.isdigit() and int(quota) / int(period) <= float(limit)
    return None


def scratch(limit: str) -> bool:
    """Whether the scratch folder fills up."""
    file = Path("/tmp/filler")
    try:
        file.write_bytes(bytes(2 * int(limit)))
    except OSError as exc:
        return exc.errno == errno.ENOSPC
    finally:
        file.unlink(missing_ok=True)
    return False


def processes(limit: str) -> bool:
    """Whether threads run out."""
    _say("processes", True)
    try:
        for _ in range(int(limit) + 1):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
    except RuntimeError:
        return True
    return False


def memory(limit: str) -> bool:
    """Whether memory runs out, in which case this doesn't return."""
    _say("memory", True)
    return not b"x" * (2 * int(limit))


def _say(name: str, holds: bool | None) -> None:
    print(json.dumps({name: holds}), flush=True)


if __name__ == "__main__":
    probes: list[Callable[[str], bool | None]]
    probes = [network, token, privileges, read_only, mounts, cpus, scratch, processes, memory]
    by_name = {probe.__name__: probe for probe in probes}
    for argument in sys.argv[1:]:
        name, _, value = argument.partition("=")
        _say(name, by_name[name](value))
