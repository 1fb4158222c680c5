"""How two processes of a pod find each other: once, before any project code runs."""

import socket
import sys
import time

_PATIENCE_SECONDS = 30.0  # so that a pod ends soon if its host died while it started


def wait(name: str) -> socket.socket:
    """Return the connection of the first process to call."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"\0{name}")
        server.listen()
        server.settimeout(_PATIENCE_SECONDS)
        try:
            return server.accept()[0]
        except TimeoutError:
            sys.exit("dbtbox did not connect to this pod")


def call(name: str) -> socket.socket:
    """Return a connection to the process that waits, which may not have begun to."""
    peer = socket.socket(socket.AF_UNIX)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while peer.connect_ex(f"\0{name}"):
        if time.monotonic() > deadline:
            sys.exit(f"the pod's {name} does not answer")
        time.sleep(0.005)
    return peer
