"""The project's nodes as tables: which node fills which, and what each one reads."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbtbox_worker.project import Project

if TYPE_CHECKING:
    from dbtbox_worker.sql.statements import Key, Reader

_WORD = re.compile(r"\w+")


def has_table(node: Any) -> bool:
    """Report whether a build of this project makes a table or a view of the node."""
    return (
        node.resource_type in ("model", "seed", "snapshot")
        and not node.is_ephemeral_model
        and not node.is_external_node
    )


def is_ephemeral(node: Any) -> bool:
    """Report whether dbt itself inlines the node."""
    return bool(getattr(node, "is_ephemeral_model", False))


def unique_key(node: Any) -> list[str]:
    """Return the columns, or the one expression, by which a run replaces a node's rows."""
    key = node.config.get("unique_key") or []
    if isinstance(key, str):
        key = key.split(",") if re.fullmatch(r"[\w\s,]+", key) else [key]
    return [str(part).strip() for part in key]


class Tables:
    """dbt's graph, with the edges that it can't see: a source may be a seed's or model's table."""

    def __init__(self, project: Project) -> None:
        self.project = project
        sources = project.manifest.sources.values() if project.production else ()
        nodes = (*sources, *filter(has_table, project.manifest.nodes.values()))
        self._named = [node for node in nodes if node.relation_name]
        self._fillers: dict[str, Any] = {}

    @cached_property
    def reader(self) -> "Reader":
        """The reader of this warehouse's SQL. Most builds need none, and it is slow to import."""
        from dbtbox_worker.sql.dialects import dialect_for
        from dbtbox_worker.sql.statements import Reader

        credentials = self.project.config.credentials
        # BigQuery looks for a table with no project in the one that runs the query.
        default = getattr(credentials, "execution_project", None) or credentials.database
        return Reader(dialect_for(self.project.kind), default or "")

    @cached_property
    def _by_key(self) -> dict["Key", Any]:
        return {self.reader.key(node.relation_name): node for node in self._named}

    @cached_property
    def _last_words(self) -> set[str]:
        names = (node.relation_name for node in self._named if has_table(node))
        return {word for name in names for word in _words(name)[-1:]}

    def at(self, key: "Key") -> Any:
        """Return the node that fills a table or, if the job defers, its source; or None."""
        return self._by_key.get(key) if key else None

    def filling(self, relation: str) -> Any:
        """Return the node that fills a relation as dbt renders it, or None."""
        node = self.named(relation)
        return node if node and has_table(node) else None

    def named(self, relation: str) -> Any:
        """Return what `at` does, for a relation as dbt renders it."""
        return self.at(self.reader.key(relation))

    def node(self, unique_id: str) -> Any:
        """Return a node. For a source that another node fills, return that one."""
        node = self.project.manifest.expect(unique_id)
        if node.resource_type != "source":
            return node
        if unique_id not in self._fillers:
            relation = node.relation_name or ""
            may_be_filled = self._last_words.intersection(_words(relation))
            self._fillers[unique_id] = self.filling(relation) if may_be_filled else None
        return self._fillers[unique_id] or node

    def parents(self, node: Any) -> list[Any]:
        """Return what a node reads."""
        return [self.node(unique_id) for unique_id in sorted(node.depends_on_nodes)]

    def upwards(self, node: Any, known: Callable[[str], bool]) -> Iterable[Any]:
        """Yield a node and its ancestors, parents first, stopping at those that are known.

        It doesn't recurse, since a chain of models can be longer than Python's stack. In a loop
        through a source, one node comes before its parent.
        """
        seen, stack = set[str](), [(node, False)]
        while stack:
            current, expanded = stack.pop()
            if expanded:
                yield current
            elif current.unique_id not in seen and not known(current.unique_id):
                seen.add(current.unique_id)
                stack += [(current, True), *((parent, False) for parent in self.parents(current))]


def _words(relation: str) -> list[str]:
    """Two spellings of one table have the same last word, whichever way a warehouse folds case."""
    return _WORD.findall(relation.upper().casefold())
