"""Which model a failed query is the fault of, when it has other models inlined in it."""

import re
from pathlib import Path
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif.checks import evaluate
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.tables import is_ephemeral
from dbtbox_worker.protocol import Failure

# DuckDB and Postgres quote the line of the whole statement, and may cut either end of it.
_QUOTED_CODE = re.compile(r"^\s*LINE \d+: (?:\.\.\.)?(.+?)(?:\.\.\.)?$", re.MULTILINE)
_QUOTED_NAME = re.compile(r'"(\w+)"')


def blame(inliner: Inliner, node: Any, exc: DbtRuntimeError) -> Failure:
    """Describe a node's failure as that of its furthest ancestor that fails in the same way.

    A failure that is dbtbox's own, such as that of a connection, is raised again.
    """
    if errors.find(exc, errors.JobError):
        raise exc
    seen = {node.unique_id}
    pending = [] if exc.node else _inlined(inliner, node)  # dbt knows whose template failed
    while pending:
        parent = pending.pop()
        if parent.unique_id not in seen:
            seen.add(parent.unique_id)
            if (own := _failure(inliner, parent)) and _cause(own) == _cause(exc):
                node, exc, pending = parent, own, _inlined(inliner, parent)
    if exc.node is None:
        exc.add_node(node)
    failure = errors.describe(exc)
    if "file" in failure and "line" not in failure and (line := _line(failure["file"], exc)):
        failure["line"] = line
    return failure


def _inlined(inliner: Inliner, node: Any) -> list[Any]:
    parents = [p for p in inliner.tables.parents(node) if p.resource_type == "model"]
    return [parent for parent in parents if is_ephemeral(parent) or inliner.has_inlined(parent)]


def _failure(inliner: Inliner, node: Any) -> DbtRuntimeError | None:
    try:
        evaluate(inliner.project, inliner.rewrite(inliner.compile(node), node))
    except DbtRuntimeError as exc:
        return exc
    return None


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
