"""Writes the host's files in the pod's folders, and sends back those that a build left.

Its twin on the host is the Go package internal/remote, which describes the records.
"""

import os
import socket
import stat
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from dbtbox_worker.pod import GREETING, meeting

CREATE, DATA, FINISH, REMOVE, FOLDER, SYNC, COLLECT, LISTEN, DIAL, DONE = range(1, 11)

_HEADER = struct.Struct(">BI")  # kind, payload length
_MAX_DATA = 64 << 10
_DIAL_SECONDS = 3.0


class Keeper:
    """Carries out the host's records."""

    def __init__(self, source: BinaryIO, sink: BinaryIO) -> None:
        self._source, self._sink = source, sink
        self._listeners: list[socket.socket] = []

    def serve(self) -> None:
        """Return when the host's stream closes. Any failure ends the pod."""
        changes: dict[int, Callable[[bytes], None]]
        questions: dict[int, Callable[[bytes], bytes]]
        changes = {CREATE: self._create, REMOVE: _remove, FOLDER: _make_writable}
        questions = {SYNC: _sync, COLLECT: self._collect, LISTEN: self._listen, DIAL: _dial}
        with suppress(EOFError):
            while True:
                kind, payload = self._receive()
                if kind in changes:
                    changes[kind](payload)
                else:
                    self._send(DONE, questions[kind](payload))
                    self._sink.flush()

    def _receive(self) -> tuple[int, bytes]:
        if len(header := self._source.read(_HEADER.size)) < _HEADER.size:
            raise EOFError
        kind, length = _HEADER.unpack(header)
        if len(payload := self._source.read(length)) < length:
            raise EOFError
        return kind, payload

    def _send(self, kind: int, payload: bytes = b"") -> None:
        self._sink.write(_HEADER.pack(kind, len(payload)) + payload)

    def _create(self, path: bytes) -> None:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            while (record := self._receive())[0] == DATA:
                file.write(record[1])
        os.chmod(path, 0o444)
        modified = int.from_bytes(record[1], "big")  # dbt's partial parser goes by it
        os.utime(path, ns=(modified, modified))

    def _collect(self, folder: bytes) -> bytes:
        """Send the regular files in a folder, and follow no link. Fail if one can't be read."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        for parent, _, names, parent_fd in os.fwalk(folder, onerror=_fail):
            for name in names:
                if stat.S_ISREG(os.lstat(name, dir_fd=parent_fd).st_mode):
                    with open(os.open(name, flags, dir_fd=parent_fd), "rb") as file:
                        self._send_file(os.path.relpath(os.path.join(parent, name), folder), file)
        return b""

    def _send_file(self, name: bytes, file: BinaryIO) -> None:
        self._send(CREATE, name)
        while data := file.read(_MAX_DATA):
            self._send(DATA, data)
        self._send(FINISH)

    def _listen(self, address: bytes) -> bytes:
        """Let connections be made to a port at one of the pod's addresses, and return that port."""
        family = socket.AF_INET6 if b":" in address else socket.AF_INET
        self._listeners.append(socket.create_server((address.decode(), 0), family=family))
        return b"%d" % self._listeners[-1].getsockname()[1]


def _fail(error: OSError) -> None:
    raise error


def _remove(path: bytes) -> None:
    os.unlink(path)
    with suppress(OSError):  # up to the first that holds more, or that is a mount
        os.removedirs(os.path.dirname(path))


def _make_writable(folder: bytes) -> None:
    os.makedirs(folder)
    os.chmod(folder, 0o777)


def _sync(_: bytes) -> bytes:
    return b""


def _dial(address: bytes) -> bytes:
    host, _, port = address.decode().rpartition(":")
    with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), _DIAL_SECONDS):
        return b"y"
    return b""


if __name__ == "__main__":
    os.umask(0o022)
    with meeting.call("keeper"):
        os.write(1, GREETING)
        Keeper(sys.stdin.buffer, sys.stdout.buffer).serve()
