"""The worker's end of the relay driver, images/layers/dbt2/relay.c."""

import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from dbtbox_worker.dbt2.arrow import NUMBER


@contextmanager
def listening(answer: Callable[[str], bytes], closed: Callable[[], object]) -> Iterator[str]:
    """Yield a socket's path. Each connection has a thread, which ends by calling `closed`."""
    threads: list[threading.Thread] = []

    def serve(conn: socket.socket) -> None:
        with ExitStack() as last, conn, conn.makefile("rb") as requests, suppress(OSError):
            last.callback(closed)
            while len(size := requests.read(NUMBER.size)) == NUMBER.size:
                reply = answer(requests.read(*NUMBER.unpack(size)).decode(errors="replace"))
                conn.sendall(NUMBER.pack(len(reply)) + reply)

    def accept() -> None:
        with suppress(OSError):  # the shutdown below
            while True:
                thread = threading.Thread(target=serve, args=server.accept()[:1], daemon=True)
                thread.start()
                threads.append(thread)

    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(path := os.path.join(folder, "relay"))
        server.listen(socket.SOMAXCONN)
        acceptor = threading.Thread(target=accept, daemon=True)
        acceptor.start()
        try:
            yield path
        finally:
            server.shutdown(socket.SHUT_RDWR)
            acceptor.join()
        for thread in threads:
            thread.join()
