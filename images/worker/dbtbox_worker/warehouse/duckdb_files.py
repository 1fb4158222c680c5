"""The files that DuckDB reads and writes besides its databases."""

import fnmatch
import json
import os
import re
import stat
import threading
from collections.abc import Callable
from contextlib import suppress

import duckdb
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.link import Link

# Each text between two quotes, whichever of them opens it: a comment may hold an odd one.
_QUOTED = re.compile(r"""(?='([^'\n]{2,4096})'|"([^"\n]{2,4096})")""")
_MARK = "/box/waiting"  # the host makes it if any file waits
_WORD = re.compile(r"\w+")
_DESTINATION = re.compile(r"\b(?:to|export\s+database)\s+'([^']+)'", re.IGNORECASE)
_WRITERS = (duckdb.StatementType.COPY, duckdb.StatementType.EXPORT)


class Waiting:
    """The files that the host would have to copy. It does so only for those that the job names.

    Until then each has a stand-in that can't be read, so a file that is missed here gives an error.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._views: dict[str, str] | None = None
        self._paths: dict[str, list[str]] = {}  # each file's, by the host's name for it
        if os.path.exists(_MARK):
            self._fetch([])

    def fetch_for(self, text: str, views: Callable[[], dict[str, str]] | None = None) -> None:
        """Fetch the files that text names, by itself or through views."""
        with self._lock:
            if not self._paths:
                return
            if self._views is None and views:
                self._views = views()
            unseen, texts = self._views or {}, [text]
            for seen in texts:
                words = _WORD.findall(seen.lower())
                texts += [unseen.pop(word) for word in words if word in unseen]
            quoted = {a or b for seen in texts for a, b in _QUOTED.findall(seen)}
            patterns = [p for each in quoted if _WORD.search(each) for p in _patterns(each)]
            wanted = re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")
            if names := [n for n, paths in self._paths.items() if any(map(wanted.match, paths))]:
                self._fetch(names)

    def _fetch(self, names: list[str]) -> None:
        with self._link.dial("files") as stream, stream.makefile("rb") as reply:
            stream.sendall(json.dumps(names).encode())
            self._paths = json.load(reply)


def _patterns(text: str) -> list[str]:
    """Return patterns for the files that a path, a glob, a folder or a start of a path may mean."""
    path = os.path.realpath(text.replace("\0", "").replace("**/", "*"))
    return [path, path.replace("[", "[[]"), path + ("*" if "/" in text else "/*")]


def refuse_scratch_writes(sql: str) -> None:
    """Fail a statement that writes to the scratch folder, whose files vanish with the job."""
    scratch = os.path.expanduser("~")
    for written in _DESTINATION.findall(sql):
        folder = os.path.realpath(os.path.expanduser(written))
        while not os.path.ismount(folder):
            folder = os.path.dirname(folder)
        if folder == scratch and any(s.type in _WRITERS for s in duckdb.extract_statements(sql)):
            raise DbtRuntimeError(f'Cannot open file "{written}": it would vanish with the job')


def hand_over(folder: str) -> None:
    """Let the host, as another user, read and remove what was made with a narrower mode."""
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            path = os.path.join(parent, name)
            with suppress(OSError):  # it is the host's own
                if not stat.S_ISLNK(os.lstat(path).st_mode):
                    os.chmod(path, 0o777)
