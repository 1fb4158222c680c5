"""dbt's events, passed to the host as progress and log lines or kept as warnings."""

import threading
from collections import deque
from typing import Any

from dbt.flags import get_flags
from dbt_common.exceptions import env_secrets, scrub_secrets

from dbtbox_worker import artifacts
from dbtbox_worker.link import Link

_MAX_LINE = 4000
_MAX_PRINTED = 8 << 20  # a macro may print a whole file
_MAX_WARNINGS = 20
# Text that the project chose, which may be warehouse rows. It is shown but never recorded.
_PROJECT_TEXT = frozenset({"JinjaLogInfo", "JinjaLogWarning", "PrintEvent"})
# The result says these things better.
_NOT_WARNINGS = frozenset(
    {
        "DeprecationsSummary",
        "LogFreshnessResult",
        "LogTestResult",
        "NoNodesSelected",
        "NothingToDo",
        "RunResultWarning",
        "RunResultWarningMessage",
    }
)
_UNHELPFUL = frozenset(
    {
        "AdapterRegistered",
        "Formatting",
        "MainReportVersion",
        "MainStackTrace",
        "UnableToPartialParse",
    }
)


def _scrubbed(text: str) -> str:
    return str(scrub_secrets(artifacts.name_in(text), env_secrets()))


def _shown(text: str) -> str:
    return _scrubbed(text).strip()[:_MAX_LINE]


class Events:
    """A dbt event callback."""

    def __init__(self, link: Link) -> None:
        self.last_statement = ""
        self.errors: deque[str] = deque(maxlen=_MAX_WARNINGS)  # the latest that dbt logged
        self.debug = self.quiet = False  # as dbt's options of those names
        self._link = link
        self._lock = threading.Lock()
        self._warnings: list[str] = []
        self._done = self._total = 0

    def __call__(self, event: Any) -> None:
        """Take one of dbt's EventMsg values."""
        name, level = event.info.name, event.info.level
        if name == "SQLQuery":
            self.last_statement = event.data.sql
        elif name == "SQLQueryStatus":
            self.last_statement = ""
        elif name == "ConcurrencyLine":
            self.expect(event.data.node_count)
        elif name == "NodeFinished" and event.data.node_info.materialized != "ephemeral":
            self.finished(event.data.node_info.node_name)
        if (level == "debug" and not self.debug) or name in _UNHELPFUL:
            return
        if self.quiet and name in _PROJECT_TEXT and name != "PrintEvent":
            return
        printed = name in _PROJECT_TEXT or level == "debug"
        if name.startswith("Cache") and not get_flags().LOG_CACHE_EVENTS:
            return
        untagged = event.info.msg.strip().removeprefix("[WARNING]").lstrip(": ")
        if level == "error":
            self.errors.append(_shown(untagged))
        elif level == "warn" and name not in _NOT_WARNINGS:
            self.warn_of_dbt(untagged)
        self.say(event.info.msg, printed=printed)

    def say(self, text: str, *, printed: bool = False) -> None:
        """Send a line of dbt's log. One that is `printed` may hold rows, and is not recorded."""
        text = _scrubbed(text)[:_MAX_PRINTED] if printed else _shown(text)
        if text.strip():
            self._link.send({"type": "log", "text": text.rstrip("\n"), "printed": printed})

    def warn_of_dbt(self, text: str) -> None:
        """Add a warning that dbt has worded."""
        self.warn(_shown(text))

    def expect(self, total: int) -> None:
        """Announce that this many more nodes will finish."""
        with self._lock:
            self._total = self._done + total

    def finished(self, name: str) -> None:
        """Report one node as done."""
        with self._lock:
            self._done += 1
            total = max(self._total, self._done)
            self._link.send({"type": "progress", "text": name, "done": self._done, "total": total})

    def warn(self, text: str) -> None:
        """Add a warning to the current reply."""
        with self._lock:
            if text not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
                self._warnings.append(text)

    def warnings(self) -> list[str]:
        """Return the warnings so far."""
        with self._lock:
            return list(self._warnings)

    def restore_warnings(self, warnings: list[str]) -> None:
        """Forget the warnings that have come since these."""
        with self._lock:
            self._warnings = warnings

    def take_warnings(self) -> list[str]:
        """Return the warnings so far, and forget them."""
        with self._lock:
            taken, self._warnings = self._warnings, []
            return taken
