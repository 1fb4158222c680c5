"""The parts of a build that no query can stand in for."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dbtbox_worker.asif import code
from dbtbox_worker.asif.tables import Tables, has_table

# Materializations whose table holds the rows of the model's query.
_PLAIN = ("table", "view", "incremental", "materialized_view", "dynamic_table", "external")
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_THIS = re.compile(r"\{\{-?\s*this(\.(name|identifier|table))?\s*-?\}\}")
# A statement that fills a table or defines a function, and the last part of its name.
_WRITE = re.compile(
    r"\b(?:create\s+(?:\w+\s+){0,3}?(?:table|view|function|macro)(?:\s+if\s+not\s+exists)?"
    r"|(?:insert|merge)\s+into|delete\s+from|update|truncate(?:\s+table)?)"
    r"\s+(?:[^\s(]*\.)?[\"`]?(\w+)",
    re.IGNORECASE,
)


def why_not_inlined(node: Any) -> str:
    """Return what keeps a node's table from being written as a query, or ""."""
    if node.resource_type == "snapshot":
        return "a snapshot holds history"
    return "it is a Python model" if getattr(node, "language", "") == "python" else ""


def is_custom(node: Any) -> bool:
    """Report whether a model is built by a materialization that dbtbox doesn't know."""
    return node.resource_type == "model" and node.config.materialized not in (*_PLAIN, "ephemeral")


def hooks(node: Any) -> list[str]:
    """Return the templates that a node's build runs beside its query."""
    config = node.config
    run = [hook.sql for hook in (*config.pre_hook, *config.post_hook)]
    return [*run, *filter(None, [config.get("sql_header")])]


def left_out(node: Any) -> Iterator[str]:
    """Yield the parts of a node's build that its query doesn't cover."""
    config = node.config
    if config.pre_hook or config.post_hook:
        yield "its hooks were not run"
    if config.get("sql_header"):
        yield "its sql_header was not run"
    if is_custom(node):
        yield f"its materialization, {config.materialized}, was taken for a table"
    if config.get("incremental_strategy") == "microbatch":
        yield "it was run as one batch, over all time"
    if any(parent.startswith("function.") for parent in node.depends_on_nodes):
        yield "it calls functions as the warehouse has them now"


class SideEffects:
    """What a build makes besides its nodes' own tables, as far as the templates' text shows it."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._project = tables.project

    def read_by(self, sql: str) -> Iterator[tuple[Any, str]]:
        """Yield each node that makes something which sql names, with the gap that this leaves."""
        if self._makers:
            for name in sorted(self._makers.keys() & set(re.findall(r"\w+", sql.lower()))):
                for maker in self._makers[name]:
                    yield maker, f"it makes {name}, which was used as the warehouse has it now"

    @cached_property
    def _makers(self) -> dict[str, list[Any]]:
        manifest, found = self._project.manifest, dict[str, list[Any]]()
        for function in getattr(manifest, "functions", {}).values():
            found.setdefault(function.alias.lower(), []).append(function)
        for node in manifest.nodes.values():
            for name in self._made_by(node):
                found.setdefault(name, []).append(node)
        return found

    def _made_by(self, node: Any) -> set[str]:
        if node.resource_type == "operation":
            texts = list(code.templates(self._project, node))
        elif has_table(node) and (hooks(node) or is_custom(node)):
            texts = [*hooks(node), *code.templates(self._project, node)]
        else:
            return set()
        own = node.alias.lower()
        plain = (_EXPRESSION.sub("_", _THIS.sub(own, text)) for text in texts)
        names = {name.lower() for text in plain for name in _WRITE.findall(text)}
        if has_table(node):  # a macro may work out another table's name from the node's own
            sources = self._project.manifest.sources.values()
            loose = (s for s in sources if not self._tables.filling(s.relation_name or ""))
            names |= {s.identifier.lower() for s in loose if s.identifier.lower().startswith(own)}
        return names - {own, "_", "set"}
