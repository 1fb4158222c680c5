"""dbt 2.0's log, which is one OpenTelemetry record to a line."""

import json
import re
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from dbtbox_worker.events import Events

_WARN, _ERROR = 13, 17  # OpenTelemetry's numbers
# The result says these things better.
_NOT_WARNINGS = ("NoNodesSelected",)
# The host knows this fault by dbt 1.x's words.
_UNSET = re.compile(r"'env_var': environment variable ('\w+') not found")
_STATUSES = {"PASSED": "pass", "FAILED": "fail", "WARNED": "warn", "CANCELED": "skipped"}
_SAID = {"success": "OK", "skipped": "SKIP"}


class Problem(NamedTuple):
    """An error, with its node if dbt names one."""

    text: str
    unique_id: str


class Log:
    """Keeps what a run listed and its errors, and passes on what the job is to hear of."""

    def __init__(
        self,
        events: Events,
        tidy: Callable[[str], str] = str,
        *,
        parsing: bool = False,
        progress: bool = False,
    ) -> None:
        """Every command parses first. Only with `parsing` is that heard of."""
        self.errors: list[Problem] = []
        self.listed: list[tuple[str, str]] = []  # each node's id and line
        self.diffs: dict[str, str] = {}  # of each unit test that failed
        self.statuses: dict[str, str] = {}  # of each node that has ended, as in run_results.json
        self.stray: deque[str] = deque(maxlen=100)  # what is no record, such as a panic
        self._events = events
        self.tidy = tidy
        self._parsing = parsing
        self._progress = progress
        self._done = self._total = 0

    @property
    def failed(self) -> bool:
        """Whether a node has."""
        return not {"error", "fail"}.isdisjoint(self.statuses.values())

    def take(self, line: bytes) -> None:
        """Take a line of the output."""
        try:
            record = json.loads(line)
            kind, about = record["event_type"].rpartition(".")[2], record["attributes"]
        except (ValueError, KeyError, TypeError):
            self.stray.append(line.decode(errors="replace").rstrip())
            return
        match record["record_type"], kind:
            case "LogRecord", "ListItemOutput":
                self.listed.append((about.get("unique_id", ""), about["content"]))
            case "LogRecord", "LogMessage":
                self._message(record["severity_number"], record["body"], about)
            case "LogRecord", "UserLogMessage" if self._is_heard(about):
                if about.get("is_print") or not self._events.quiet:
                    self._events.say(record["body"], printed=True)
            case "SpanStart", "PhaseExecuted" if about["phase"] == "EXECUTION_PHASE_RENDER":
                if self._progress:
                    self._total = int(about.get("node_count_total", 0))
                    self._events.expect(self._total)
            case "SpanEnd", "NodeProcessed":
                self._finished(about)

    def _is_heard(self, about: Any) -> bool:
        early = about.get("phase") in ("EXECUTION_PHASE_LOAD_PROJECT", "EXECUTION_PHASE_PARSE")
        return self._parsing or not early

    def _message(self, severity: int, body: str, about: Any) -> None:
        text = _UNSET.sub(r"Env var required but not provided: \1", self.tidy(body.strip()))
        if severity >= _ERROR:
            self.errors.append(Problem(text, about.get("unique_id", "")))
            if self._progress:
                self._events.say(text)
        elif self._is_heard(about) and about.get("code_name") not in _NOT_WARNINGS:
            if severity >= _WARN:
                self._events.warn_of_dbt(text)
            self._events.say(text)

    def _finished(self, node: Any) -> None:
        outcome = node.get("node_test_detail", {}).get("test_outcome") or node.get("node_outcome")
        word = str(outcome).rpartition("_")[2]
        if word == "SUCCESS" and "node_test_detail" in node:
            word = "PASSED"  # a default, which the record leaves out
        if word == "FAILED" and node["node_type"] == "NODE_TYPE_UNIT_TEST":
            diff = node["node_test_detail"].get("diff_table", "")
            self.diffs[node["unique_id"]] = f"actual differs from expected:\n\n{diff}"
        status = self.statuses[node["unique_id"]] = _STATUSES.get(word, word.lower())
        if self._progress and node.get("in_selection"):
            kind = node["node_type"].removeprefix("NODE_TYPE_").lower()
            seconds = int(node.get("duration_ms", 0)) / 1000
            self._done += 1
            count = f"{self._done} of {max(self._total, self._done)}"
            said = _SAID.get(status, status.upper())
            self._events.say(f"{count} {said} {kind} {node['name']} [{seconds:.2f}s]")
            self._events.finished(node["name"])
