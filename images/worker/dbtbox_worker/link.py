"""The worker's end of the attach stream: messages, and byte streams to the host's services."""

import itertools
import json
import os
import queue
import socket
import threading
from contextlib import suppress
from typing import Any

from dbtbox_worker import frames

Json = dict[str, Any]


class Link:
    """Safe for use from dbt's threads."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._out = os.fdopen(write_fd, "wb")
        self._writing = threading.Lock()
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._arrived = threading.Condition()
        self._streams: dict[int, socket.socket] = {}
        self._ids = itertools.count(1)
        threading.Thread(target=self._read, args=(read_fd,), daemon=True).start()

    def receive(self) -> Json | None:
        """Wait for the host's next message. None means that the host has gone."""
        payload = self._messages.get()
        return None if payload is None else dict(json.loads(payload))

    def has_message(self, within: float) -> bool:
        """Report whether `receive` has something to return, now or within so many seconds."""
        with self._arrived:
            return self._arrived.wait_for(lambda: not self._messages.empty(), within)

    def send(self, message: Json) -> None:
        """Send one message."""
        text = json.dumps(message, separators=(",", ":"), allow_nan=False, default=str)
        self._write(frames.MESSAGE, 0, text.encode())

    def dial(self, service: str) -> socket.socket:
        """Open a stream to one of the host's services."""
        ours, theirs = socket.socketpair()
        self._bridge(service, ours)
        return theirs

    def listen(self, service: str, port: int) -> int:
        """Carry each connection to a loopback port (0 for any) to a service. Return the port."""
        server = socket.create_server(("127.0.0.1", port))

        def accept() -> None:
            while True:
                conn, _ = server.accept()
                conn.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._bridge(service, conn)

        threading.Thread(target=accept, daemon=True).start()
        return int(server.getsockname()[1])

    def _bridge(self, service: str, conn: socket.socket) -> None:
        stream = next(self._ids)
        self._streams[stream] = conn
        self._write(frames.OPEN, stream, service.encode())

        def pump() -> None:
            with conn, suppress(OSError):
                while data := conn.recv(frames.MAX_DATA):
                    self._write(frames.DATA, stream, data)
            del self._streams[stream]
            self._write(frames.CLOSE, stream)

        threading.Thread(target=pump, daemon=True).start()

    def _write(self, kind: int, stream: int, payload: bytes = b"") -> None:
        with self._writing:
            self._out.write(frames.encode(kind, stream, payload))
            self._out.flush()

    def _read(self, fd: int) -> None:
        buffer = bytearray()
        while data := os.read(fd, 4 * frames.MAX_DATA):
            buffer += data
            while frame := frames.take(buffer):
                self._deliver(*frame)
        self._messages.put(None)

    def _deliver(self, kind: int, stream: int, payload: bytes) -> None:
        if kind == frames.MESSAGE:
            with self._arrived:
                self._messages.put(payload)
                self._arrived.notify()
        elif conn := self._streams.get(stream):
            with suppress(OSError):  # its reader has gone, and `pump` will say so
                if kind == frames.DATA:
                    conn.sendall(payload)
                else:
                    conn.shutdown(socket.SHUT_WR)
