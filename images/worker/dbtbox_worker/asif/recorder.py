"""Fingerprints the tables that an EXECUTION job has built from the working tree, and no others."""

from pathlib import Path
from typing import Any

import networkx
from dbt.task.list import ListTask

from dbtbox_worker import selection
from dbtbox_worker.asif.tables import Tables, has_table, is_ephemeral
from dbtbox_worker.asif.trust import Trust
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ExecuteRequest
from dbtbox_worker.relations import query_columns
from dbtbox_worker.seeds import seed_query

_BUILDS = {
    "build": ("model", "seed", "snapshot"),
    "run": ("model",),
    "seed": ("seed",),
    "snapshot": ("snapshot",),
}
_ALWAYS_FROM_SCRATCH = ("table", "view", "snapshot")


class Recorder:
    """Made before the command runs: what changes during it must not be taken for its input."""

    def __init__(self, project: Project, args: ExecuteRequest) -> None:
        self._project = project
        self._tables = Tables(project)
        self._before = Trust(self._tables, {})
        self._fresh: set[str] = set()  # what will be built from scratch
        full_refresh = "--full-refresh" in args["options"]
        for node in self._selected(args):
            self._before.code.whole(node)
            self._before.inputs(node)
            forced = full_refresh if node.config.full_refresh is None else node.config.full_refresh
            if node.config.materialized in _ALWAYS_FROM_SCRATCH or forced or not self._exists(node):
                self._fresh.add(node.unique_id)

    def close(self, fingerprints: dict[str, str], results: list[Any]) -> None:
        """Add what was built to the fingerprints of the tables that weren't touched."""
        built = {r.node.unique_id: r.node for r in results if r.status == "success"}
        touched = {r.node.unique_id for r in results if r.status != "skipped"}
        after = Trust(self._tables, fingerprints, self._before.code)
        after.source_stamps = self._before.source_stamps
        done: set[str] = set()
        for last in filter(has_table, built.values()):
            for each in self._tables.upwards(last, done.__contains__):
                done.add(each.unique_id)
                node = built.get(each.unique_id)
                if (
                    node
                    and (node.unique_id in self._fresh or self._is_as_new(node))
                    and self._before.code.is_steady(node)
                    and self._waited_for_sources(node, touched)
                    and (fingerprint := after.fingerprint(node))
                ):
                    fingerprints[node.unique_id] = fingerprint

    def _selected(self, args: ExecuteRequest) -> list[Any]:
        options = dict(option.partition("=")[::2] for option in args["options"])
        self._project.become(
            "list",
            resource_types=_BUILDS[args["command"]],
            state=Path(options["--state"]) if "--state" in options else None,
            **selection.flags(args),
        )
        task = self._project.task(ListTask)
        ids = task.get_node_selector().get_selected(task.get_selection_spec())
        return list(filter(has_table, map(self._project.manifest.expect, ids)))

    def _exists(self, node: Any) -> bool:
        with self._project.warehouse.connection():
            return bool(self._project.adapter.get_relation(node.database, node.schema, node.alias))

    def _is_as_new(self, node: Any) -> bool:
        """dbt reloads a seed into its old table, whose types may not be those of a new one."""
        if node.resource_type != "seed":
            return False
        new = query_columns(self._project, seed_query(self._project, node, 0))
        return new == query_columns(self._project, f"select * from {node.relation_name}")

    def _waited_for_sources(self, node: Any, touched: set[str]) -> bool:
        """dbt doesn't know that a seed fills a source, and may have loaded it after this node."""
        pending, seen = [node], set[str]()
        while pending:
            for unique_id in set(pending.pop().depends_on_nodes) - seen:
                seen.add(unique_id)
                parent = self._tables.node(unique_id)
                if is_ephemeral(parent):
                    pending.append(parent)
                elif parent.unique_id != unique_id and parent.unique_id in touched:
                    graph = self._project.graph.graph
                    if not networkx.has_path(graph, parent.unique_id, node.unique_id):
                        return False
        return True
