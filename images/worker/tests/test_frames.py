"""The framing, and the link that is built on it."""

import json
import os
import random
import socket
from collections.abc import Iterator

import pytest

from dbtbox_worker import frames
from dbtbox_worker.link import Link


def test_a_frame_is_laid_out_as_the_host_expects():
    # As in sandbox/wire's frame_test.go.
    assert frames.encode(frames.DATA, 258, b"hi") == b"\x04\x00\x00\x01\x02\x00\x00\x00\x02hi"


@pytest.mark.parametrize("seed", range(5))
def test_frames_survive_any_split_of_the_stream(seed):
    rng = random.Random(seed)
    sent = [(rng.randint(1, 5), rng.getrandbits(32), rng.randbytes(n % 30)) for n in range(100)]
    stream = b"".join(frames.encode(*frame) for frame in sent)
    buffer, taken = bytearray(), []
    while stream:
        size = rng.randint(1, 40)
        buffer, stream = buffer + stream[:size], stream[size:]
        taken += iter(lambda buffer=buffer: frames.take(buffer), None)
    assert (taken, buffer) == (sent, b"")


class Host:
    """The other end of a real Link."""

    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(30)
        self.link = Link(os.dup(theirs.fileno()), theirs.detach())
        self._buffer = bytearray()

    def next_frame(self) -> tuple[int, int, bytes]:
        while not (frame := frames.take(self._buffer)):
            self._buffer += self.socket.recv(1 << 16)
        return frame


@pytest.fixture
def host() -> Iterator[Host]:
    host = Host()
    with host.socket:
        yield host


def test_messages_cross_the_link_until_the_host_goes(host):
    host.link.send({"text": "é\ud800"})  # a file's name may not be UTF-8
    kind, _, payload = host.next_frame()
    assert (kind, json.loads(payload)) == (frames.MESSAGE, {"text": "é\ud800"})

    host.socket.sendall(frames.encode(frames.MESSAGE, 0, b'{"op": "ls"}'))
    host.socket.shutdown(socket.SHUT_WR)
    assert [host.link.receive(), host.link.receive()] == [{"op": "ls"}, None]


def test_a_stream_carries_bytes_both_ways_and_closes(host):
    with host.link.dial("cache") as stream:
        stream.sendall(b"up")
        assert host.next_frame() == (frames.OPEN, 1, b"cache")
        assert host.next_frame() == (frames.DATA, 1, b"up")
        for frame in ((frames.DATA, 9, b"stray"), (frames.DATA, 1, b"down"), (frames.CLOSE, 1)):
            host.socket.sendall(frames.encode(*frame))
        assert stream.recv(99, socket.MSG_WAITALL) == b"down"
    assert host.next_frame() == (frames.CLOSE, 1, b"")
