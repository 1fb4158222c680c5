"""The framing of the attach stream. Its twin on the host is the Go package sandbox/wire."""

import struct

MESSAGE = 1
DEADLINE = 2
OPEN = 3
DATA = 4
CLOSE = 5

HEADER = struct.Struct(">BII")  # kind, stream, payload length
MAX_DATA = 64 << 10


def encode(kind: int, stream: int, payload: bytes = b"") -> bytes:
    """Return one frame."""
    return HEADER.pack(kind, stream, len(payload)) + payload


def take(buffer: bytearray) -> tuple[int, int, bytes] | None:
    """Remove the first frame from buffer, or return None while it is incomplete."""
    if len(buffer) < HEADER.size:
        return None
    kind, stream, length = HEADER.unpack_from(buffer)
    end = HEADER.size + length
    if len(buffer) < end:
        return None
    payload = bytes(buffer[HEADER.size : end])
    del buffer[:end]
    return kind, stream, payload
