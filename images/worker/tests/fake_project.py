"""A project held in dictionaries, which records what it was asked to compile."""

import re
from collections.abc import Collection, Mapping

from dbtbox_worker.sql.column_lineage import CompileError


class FakeProject:
    """Each node's id is its relation, and its parents are the nodes that its SQL mentions."""

    def __init__(
        self,
        models: Mapping[str, str],
        tables: Mapping[str, Collection[str] | None],
    ) -> None:
        self.models, self.tables = models, tables
        self.relations: dict[str, str] = {}
        self.broken: set[str] = set()
        self.compiled: list[str] = []
        self.reads = {
            name: [
                word
                for word in dict.fromkeys(re.findall(r"\w+", sql.lower()))
                if word != name and (word in models or word in tables)
            ]
            for name, sql in models.items()
        }

    def parents(self, unique_id: str) -> list[str]:
        return self.reads.get(unique_id, [])

    def children(self, unique_id: str) -> list[str]:
        return [name for name, parents in self.reads.items() if unique_id in parents]

    def relation(self, unique_id: str) -> str:
        return self.relations.get(unique_id, unique_id)

    def sql(self, unique_id: str) -> str | None:
        if unique_id in self.broken:
            raise CompileError("it needs a connection")
        if unique_id in self.models:
            self.compiled.append(unique_id)
        return self.models.get(unique_id)

    def columns(self, unique_id: str) -> Collection[str] | None:
        return self.tables.get(unique_id)
