"""Files that are not UTF-8, which is all that dbt reads. Its own error has no file and no line."""

import codecs
import io
import os
import traceback
from typing import NamedTuple

_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",  # it begins with the next one
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


class Flaw(NamedTuple):
    """The first place at which a file is not UTF-8."""

    line: int
    cause: str

    def message(self, file: str) -> str:
        """Say what is wrong with a file, and how to mend it."""
        return f"{file} is not UTF-8 text: {self.cause}. dbt reads only UTF-8, so save it as that."


def file_being_read(exc: UnicodeDecodeError) -> str:
    """Return the path of the file that was opened last on the way to exc, or ""."""
    names = [
        getattr(value, "name", None)
        for frame, _ in traceback.walk_tb(exc.__traceback__)
        for value in frame.f_locals.values()
        if isinstance(value, io.IOBase)
    ]
    return next((n for n in reversed(names) if isinstance(n, str) and os.path.isfile(n)), "")


def wide(path: str) -> Flaw | None:
    """Tell UTF-16 by its start. With no byte order mark it decodes, and fails in some other way."""
    with open(path, "rb") as file:
        start = file.read(4)
    for mark, name in _WIDE_MARKS.items():
        if start.startswith(mark):
            return Flaw(1, f"it is {name}, from line 1")
    return Flaw(1, "it seems to be UTF-16, from line 1") if b"\0" in start else None


def bad_byte(path: str) -> Flaw | None:
    """Find the first byte that does not decode."""
    with open(path, encoding="latin-1") as file:  # which keeps each byte, and knows all line ends
        for number, line in enumerate(file, 1):
            try:
                line.encode("latin-1").decode()
            except UnicodeDecodeError as exc:
                byte, column = exc.object[exc.start], len(exc.object[: exc.start].decode()) + 1
                return Flaw(number, f"line {number} has the byte {byte:#04x} in column {column}")
    return None
