"""Stand-ins for tables that are missing or out of date, where only columns are wanted.

A table that is there is believed unless its code is known to have changed, so no rows are hashed.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import relations
from dbtbox_worker.asif.code import Code
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.inputs import Read
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.project import Project


def edited_since(tables: Tables, fingerprints: dict[str, str]) -> Callable[[Any], bool]:
    """Return a test of whether dbtbox built a node's table from other code than today's."""
    code = cache(lambda: Code(tables))

    def edited(node: Any) -> bool:
        kept = fingerprints.get(node.unique_id)
        return kept is not None and not kept.startswith(code().whole(node))

    return edited


class StandIns:
    """Puts a node's SQL in place of its table if that is missing or `stale`."""

    def __init__(self, tables: Tables, stale: Callable[[Any], bool]) -> None:
        self.inliner = _inliner(tables, self._believes)
        self.consulted: list[str] = []  # the nodes whose tables were wanted, in order
        self._tables = tables
        self._project: Project = tables.project
        self._stale = stale
        self._exists = cache(self._has_table)

    def columns(self, node: Any) -> relations.Columns:
        """Return the columns that a build would give a SQL model."""
        with self.inliner.active():
            sql = self.inliner.compile(node)
            # Most tables are there, and to ask about each would take a statement of its own.
            hopeful = _inliner(self._tables, lambda parent: not self._stale(parent))
            try:
                return self._described(hopeful.rewrite(sql, node))
            except DbtRuntimeError:
                return self._described(self.inliner.rewrite(sql, node))

    def _described(self, sql: str) -> relations.Columns:
        with self.inliner.direct():
            return relations.query_columns(self._project, sql)

    def _believes(self, node: Any) -> bool:
        self.consulted.append(node.unique_id)
        return not self._stale(node) and self._exists(node.unique_id)

    def _has_table(self, unique_id: str) -> bool:
        try:
            return bool(relations.columns(self._project, self._project.manifest.expect(unique_id)))
        except DbtRuntimeError:
            return False


def _inliner(tables: Tables, believes: Callable[[Any], bool]) -> Inliner:
    return Inliner(tables, lambda node: Read.OWN if believes(node) else Read.INLINE)
