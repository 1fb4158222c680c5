"""The worker's end of the relay driver, images/layers/dbt2/relay.c."""

import os
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dbtbox_worker.dbt2.arrow import NUMBER


@contextmanager
def listening(answer: Callable[[str], bytes], closed: Callable[[], object]) -> Iterator[str]:
    """Yield a socket's path. Each connection has a thread, which ends by calling `closed`."""
    threads: list[threading.Thread] = []
    ended = threading.Event()

    def serve(conn: socket.socket) -> None:
        try:
            with conn, conn.makefile("rb") as requests, suppress(OSError):  # dbt has gone
                while len(size := requests.read(NUMBER.size)) == NUMBER.size:
                    reply = answer(requests.read(*NUMBER.unpack(size)).decode(errors="replace"))
                    conn.sendall(NUMBER.pack(len(reply)) + reply)
        finally:
            closed()

    def accept() -> None:
        while True:
            conn, _ = server.accept()
            if ended.is_set():
                return conn.close()
            thread = threading.Thread(target=serve, args=(conn,), daemon=True)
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
            ended.set()
            with socket.socket(socket.AF_UNIX) as waker:  # gVisor can't shut a listener down
                waker.connect(path)
                acceptor.join()
        for thread in threads:
            thread.join()
