"""Which model a failed query is the fault of, when it has other models inlined in it."""

import re
from pathlib import Path
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif.diff import Comparison
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.tables import Tables, is_ephemeral
from dbtbox_worker.protocol import Failure

# DuckDB and Postgres quote the line of the whole statement, and may cut either end of it.
_QUOTED_CODE = re.compile(r"^\s*LINE \d+: (?:\.\.\.)?(.+?)(?:\.\.\.)?$", re.MULTILINE)
_QUOTED_NAME = re.compile(r'"(\w+)"')


class Blame:
    """Runs each inlined ancestor on its own, at most once, and only after a failure."""

    def __init__(self, tables: Tables, inliner: Inliner) -> None:
        self._tables = tables
        self._inliner = inliner
        self._failures: dict[str, DbtRuntimeError | None] = {}

    def describe(self, node: Any, exc: DbtRuntimeError) -> Failure:
        """Describe a node's failure as that of its furthest ancestor that fails in the same way."""
        if exc.node is not None:  # its template failed, and dbt knows whose that was
            return errors.describe(exc)
        seen = {node.unique_id}
        while parent := next((p for p in self._inlined(node, seen) if self._fails(p, exc)), None):
            node, exc = parent, self._failures[parent.unique_id]
            seen.add(node.unique_id)
        if exc.node is None:
            exc.add_node(node)
        failure = errors.describe(exc)
        if "file" in failure and (line := _line(failure["file"], exc)):
            failure["line"] = line
        return failure

    def _inlined(self, node: Any, seen: set[str]) -> list[Any]:
        return [
            parent
            for parent in self._tables.parents(node)
            if parent.resource_type == "model" and parent.unique_id not in seen
            if is_ephemeral(parent) or self._inliner.has_inlined(parent)
        ]

    def _fails(self, node: Any, like: DbtRuntimeError) -> bool:
        if node.unique_id not in self._failures:
            try:
                sql = self._inliner.rewrite(self._inliner.compile(node), node)
                Comparison(self._tables.project, None, sql).run(node.unique_id, [])
                self._failures[node.unique_id] = None
            except DbtRuntimeError as exc:
                self._failures[node.unique_id] = exc
        own = self._failures[node.unique_id]
        return own is not None and _cause(own) == _cause(like)


def _cause(exc: DbtRuntimeError) -> str:
    return str(exc.msg).strip().partition("\n")[0]


def _line(file: str, exc: DbtRuntimeError) -> int:
    """Return the file's line that has the code or the name that is quoted, if only one has."""
    patterns = [re.escape(code.strip()) for code in _QUOTED_CODE.findall(exc.msg)[:1]]
    patterns += [rf"(?i)\b{name}\b" for name in _QUOTED_NAME.findall(_cause(exc))[-1:]]
    lines = Path(file).read_text(encoding="utf-8", errors="replace").split("\n")
    for pattern in patterns:
        found = [n for n, line in enumerate(lines, 1) if re.search(pattern, line.split("--")[0])]
        if len(found) == 1:
            return found[0]
    return 0
