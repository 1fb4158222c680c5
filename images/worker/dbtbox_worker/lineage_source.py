"""A dbt project, as the graph that sql.column_lineage traces."""

import csv
import os
from collections.abc import Collection, Iterable
from typing import Any

from dbt_common.exceptions import DbtBaseException

from dbtbox_worker import errors, relations
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.project import Project
from dbtbox_worker.sql.column_lineage import CompileError, dialect_for
from dbtbox_worker.unbuilt import StandIns, edited_since

_WITH_COLUMNS = ("model", "snapshot", "seed", "source")
_MAX_REASON = 300


class LineageSource:
    """Compiles a model only when it is asked for, and leaves the manifest as it was.

    The warehouse is asked only about tables that no SQL describes. If it is down the trace goes
    on with the documented columns, but the host still returns its fault with the answer.

    A template that queries a table gets its node's SQL instead if the table is missing, is among
    the `stale`, or has one of the `fingerprints` and other code.
    """

    def __init__(
        self,
        project: Project,
        fingerprints: dict[str, str] | None = None,
        stale: Collection[str] = (),
    ) -> None:
        project.become("compile")
        self._project = project
        self._graph = project.graph.graph
        self._compiled: dict[str, str] = {}
        self._inspected: dict[str, set[str]] = {}
        self.tables = Tables(project)
        edited = edited_since(self.tables, fingerprints or {})
        self._stand_ins = StandIns(self.tables, lambda n: n.unique_id in stale or edited(n))
        self.dialect = dialect_for(project.kind)

    def parents(self, unique_id: str) -> list[str]:
        """Return the nodes with columns that this one reads."""
        return _with_columns(self._graph.predecessors(unique_id))

    def children(self, unique_id: str) -> list[str]:
        """Return the nodes with columns that read this one."""
        return _with_columns(self._graph.successors(unique_id))

    def relation(self, unique_id: str) -> str:
        """Return the node's name as compiled SQL spells it."""
        return relations.name(self._project, self._node(unique_id))

    def sql(self, unique_id: str) -> str | None:
        """Return the SQL of a full refresh, in which ephemeral parents are only named."""
        node = self._node(unique_id)
        if not _has_sql(node):
            return None
        if unique_id not in self._compiled:
            self._compiled[unique_id] = self.compile(node)
        return self._compiled[unique_id]

    def inspects(self, unique_id: str, parent: str) -> bool:
        """Report whether a node that has been compiled asked about a parent's table."""
        return self.tables.node(parent).unique_id in self._inspected.get(unique_id, ())

    def columns(self, unique_id: str) -> Collection[str] | None:
        """Return a list of all the node's columns, or a set of some."""
        node, filler = self._node(unique_id), self.tables.node(unique_id)
        if filler.resource_type == "seed":
            return _header(filler)
        known = {name.strip('"`') for name in node.columns}
        if node.resource_type == "snapshot":
            return known | _snapshot_columns(node)
        if _has_sql(node):  # its table may predate an edit
            return known
        built = self._built_columns(node)
        return built if built and node.resource_type == "source" else {*built} or known

    def _built_columns(self, node: Any) -> list[str]:
        try:
            return [name for name, _ in relations.columns(self._project, node)]
        except (DbtBaseException, errors.JobError):
            return []

    def _node(self, unique_id: str) -> Any:
        return self._project.manifest.expect(unique_id)

    def compile(self, node: Any, *, incremental: bool = False) -> str:
        """Return the SQL of a full refresh or of an incremental run, or raise CompileError."""
        self._stand_ins.consulted.clear()
        try:
            with self._stand_ins.inliner.active():
                sql = self._project.render(node, incremental=incremental)
        except Exception as exc:  # a template can raise anything
            cause = errors.find(exc, errors.JobError) or exc
            raise CompileError(" ".join(str(cause).split())[:_MAX_REASON]) from exc
        self._inspected.setdefault(node.unique_id, set()).update(self._stand_ins.consulted)
        return sql


def _with_columns(unique_ids: Iterable[str]) -> list[str]:
    return sorted(one for one in unique_ids if one.partition(".")[0] in _WITH_COLUMNS)


def _has_sql(node: Any) -> bool:
    return (
        node.resource_type in ("model", "snapshot", "test")
        and node.language == "sql"
        and bool(
            node.raw_code  # a model of another project has none
        )
    )


def _header(seed: Any) -> list[str] | None:
    path = os.path.join(seed.root_path, seed.original_file_path)
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        return next(csv.reader(file, delimiter=seed.config.delimiter), None)


def _snapshot_columns(snapshot: Any) -> set[str]:
    """Return the columns that dbt adds to a snapshot's query."""
    names = dict(snapshot.config.snapshot_table_column_names)
    if snapshot.config.get("hard_deletes") != "new_record":
        names.pop("dbt_is_deleted", None)
    return set(names.values())
