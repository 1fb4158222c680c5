"""A check that the container sees the files that the host has put in the project's folder.

A file share, such as Docker Desktop's, can go on showing a file or a folder as it used to be.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterator
from time import sleep

from dbtbox_worker.errors import JobError

_PAUSES = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0, 1.0)  # seconds
_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def wait_for(root: str, expect: dict[str, str], *, first: bool) -> None:
    """Return once each file has the expected SHA-256, or is gone if that is "".

    Before the `first` load no path in the folder has held another file, so none is read.
    """
    pauses = iter(_PAUSES)
    while expect := {name: expect[name] for name in _stale(root, expect, first)}:
        if (pause := next(pauses, None)) is None:
            raise JobError(
                "unavailable",
                f"The container does not see {min(expect)} as it is now. The likely cause is a "
                "file share, such as Docker Desktop's, that has fallen behind.",
                "Try again. If it goes on, restart the engine or change how it shares files.",
            )
        sleep(pause)


def _stale(root: str, expect: dict[str, str], first: bool) -> Iterator[str]:
    listing = functools.cache(_listing)

    def find(name: str) -> str:
        """dbt finds files by listing each folder, and a listing can be stale on its own."""
        path = root
        for part in name.split("/"):
            if not (path := listing(path).get(part, "")):
                break
        return path

    for name, digest in expect.items():
        path = find(name)
        if digest:
            current = bool(path) and (first or _digest(path) == digest)
        else:
            current = not path or os.path.isdir(path)  # a folder may have taken its place
        if not current:
            yield name


def _listing(folder: str) -> dict[str, str]:
    """Return each entry's path by its name as the host's JSON spells it."""
    try:
        return {_NOT_UTF8.sub("\ufffd", name): f"{folder}/{name}" for name in os.listdir(folder)}
    except OSError:
        return {}


def _digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
