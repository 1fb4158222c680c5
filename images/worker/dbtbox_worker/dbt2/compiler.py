"""Compiling by dbt 2.0, in as few runs as is safe.

A template that asks the warehouse nothing gives the same SQL whenever it is rendered, so many are
compiled in one run that has no warehouse. Any other has a run of its own each time, whose
statements are then known to be that node's.
"""

import re
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import islice
from typing import Any

from dbtbox_worker.asif import code
from dbtbox_worker.asif.tables import is_ephemeral
from dbtbox_worker.dbt2 import limits, plain, runs, tree
from dbtbox_worker.dbt2.log import Problem
from dbtbox_worker.dbt2.statements import Reading, Statements
from dbtbox_worker.project import Project, without_bom

_QUERIES = (
    r"\b(run_query|statement|load_(cached_)?relation|get_relations?(_by_\w+)?|get_columns_in_\w+"
    r"|get_column_schema_\w+|get_missing_columns|list_(schemas|relations\w*)|check_schema_exists"
    r"|adapter\s*\.\s*(execute|add_query))\s*\("
)
# Also with log(), print() or warn(), since the job would hear of a node that it has not asked for.
_NOT_STEADY = re.compile(
    rf"{_QUERIES}|\badapter\s*\.\s*(?!dispatch\b|quote\b|type\b)"
    r"|\b(is_incremental|selected_resources)\b|\b(log|print|warn)\s*\("
)
_COMPILED = ("model", "snapshot", "analysis", "test")
_FROM_CACHE = ("model", "analysis", "sql_operation")  # dbt keeps the others' code in its target
_WRAPPED = re.compile(
    r".*\n--EPHEMERAL-SELECT-WRAPPER-START\nselect \* from \(\n(.*)"
    r"\n--EPHEMERAL-SELECT-WRAPPER-END\n\)\s*\Z",
    re.DOTALL,
)
_SEMICOLON = re.compile(r";\s*(?=\n--EPHEMERAL-SELECT-WRAPPER-END)")  # it would end up in brackets
_GROWTH = 16


def term(node: Any) -> str:
    """Return a selector for a node. A mark that a selector can't hold matches any character."""
    fqn = re.sub(r"[^\w.-]", "?", ".".join(node.fqn))
    return f"fqn:{fqn},resource_type:{node.resource_type}"


def without_ctes(sql: str) -> str:
    """Return a node's own SQL, in which its ephemeral parents are only named."""
    return wrapped[1] if (wrapped := _WRAPPED.match(sql)) else sql


def _from_manifest(ran: runs.Ran) -> Callable[[Any], str | None]:
    """Return what finds a node's SQL in the manifest that a run has written."""
    nodes = (ran.artifact("manifest.json") or {}).get("nodes", {})

    def find(unique_id: str) -> str | None:
        node = nodes.get(unique_id)
        if node and node.get("compiled_code") is None:  # an analysis has it only in a file
            return _from_file(ran, node["package_name"], node["original_file_path"])
        return node["compiled_code"] if node else None

    return find


def _from_file(ran: runs.Ran, package: str, path: str) -> str | None:
    file = ran.target / "compiled" / package / path
    return file.read_bytes().decode() if file.is_file() else None


class Compiler:
    """Of one manifest. `of_files` is None if that was saved, and has no files."""

    def __init__(self, project: Project, of_files: runs.Runs | None) -> None:
        self._project = project
        self._runs = of_files
        self._lock = threading.Lock()
        self._kept: dict[str, str] = {}
        self._tried: set[str] = set()
        self._batch_size = 1

    def foresee(self, nodes: list[Any]) -> None:
        """Have dbt itself compile these, plain or not."""
        with self._lock:
            self._tried.update(node.unique_id for node in nodes)
            self._batch([node for node in nodes if self._is_steady(node)])

    def sql(self, node: Any, incremental: bool | None = None) -> str:
        """Return a node's SQL. `incremental`, unless it is None, says if its table exists."""
        project = self._project
        if node.unique_id not in self._tried and self._plain_is_possible:
            sql = plain.render(node, project.manifest, project.config.project_name)
            if sql is not None:
                return without_bom(sql)
        if self._runs is None:
            raise limits.SAVED_BASE.error()
        with self._lock:
            if node.unique_id not in self._tried and self._is_steady(node):
                # A request that has needed one run is likely to need those of its neighbours.
                self._batch(list(islice(self._around(node), self._batch_size)))
                self._batch_size *= _GROWTH
            if node.unique_id in self._kept:
                return self._kept[node.unique_id]
        statements = Reading(project, incremental)
        if limits.QUERIES.holds(project.kind):
            self._check_can_do_without(node)
            is_so = self._is_incremental(node) if incremental is None else incremental
            statements.variables[tree.INCREMENTAL] = node.unique_id if is_so else ""
        along = self._selected() if self._mentions(node, "selected_resources") else []
        found, problems = self._compile(self._runs, [node, *along], statements)
        if node.unique_id not in found:
            own = [problem for problem in problems if problem.unique_id == node.unique_id]
            raise statements.failure(own or problems)
        return found[node.unique_id]

    @cached_property
    def _plain_is_possible(self) -> bool:
        project = self._project
        return plain.is_possible(project.manifest) and not project.settings.has("--empty")

    def _check_can_do_without(self, node: Any) -> None:
        """Refuse beforehand, since dbt would take some failures to connect for an empty answer."""
        if any(re.search(_QUERIES, text) for text in self._templates(node)):
            self._project.events.warn(limits.QUERIES.what)
            raise limits.QUERIES.error()

    def _is_incremental(self, node: Any) -> bool:
        """Return what dbt's own macro would."""
        project, config = self._project, node.config
        if config.materialized != "incremental" or not self._mentions(node, "is_incremental"):
            return False
        table = project.built(node)
        asked = project.settings.has("--full-refresh")
        refreshed = asked if config.full_refresh is None else config.full_refresh
        return bool(table and table.type == "table" and not refreshed)

    def _selected(self) -> list[Any]:
        return list(filter(None, map(self._project.manifest.nodes.get, self._project.selected)))

    def _batch(self, nodes: list[Any]) -> None:
        self._tried.update(node.unique_id for node in nodes)
        if nodes and self._runs:
            statements = Statements()
            found, _ = self._compile(self._runs, nodes, statements)
            if not statements.asked:  # or else one of them may have gone on without its answer
                self._kept |= found

    def _compile(
        self, of_files: runs.Runs, nodes: list[Any], statements: Statements
    ) -> tuple[dict[str, str], list[Problem]]:
        """Return the SQL of the nodes that compiled, by their ids, and dbt's errors."""
        is_quick = all(map(self._can_be_quick, nodes))
        for quick in (True, False) if is_quick else (False,):
            found, problems = self._try(of_files, nodes, statements, quick=quick)
            if len(found) == len(nodes) or (problems and (statements.asked or not of_files.cache)):
                break
        return found, problems or [Problem(f"dbt did not compile {nodes[0].name}.", "")]

    def _can_be_quick(self, node: Any) -> bool:
        """From its cache dbt loads only the nodes above one, so `graph` would lack the others."""
        is_own = node.package_name == self._project.config.project_name
        return is_own and node.resource_type in _FROM_CACHE and not self._mentions(node, "graph")

    def _try(
        self, of_files: runs.Runs, nodes: list[Any], statements: Statements, *, quick: bool
    ) -> tuple[dict[str, str], list[Problem]]:
        """A `quick` run starts from dbt's cache, if there is one, and writes no manifest."""
        inline = nodes[0] if nodes[0].resource_type == "sql_operation" else None
        mark = f"/*{uuid.uuid4().hex}*/"  # it proves that dbt has read the slot anew
        argv = ["compile", "--static-analysis=off", "--indirect-selection=empty"]
        argv.append("--no-write-json" if quick else "--write-json")
        argv += [f"--select={tree.SLOT}"] if inline else self._selection(nodes)
        slot = inline.raw_code + mark if inline else f"{tree.EMPTY_SLOT} "
        with (
            of_files.lean.holding(slot) if inline or (quick and of_files.cache) else nullcontext(),
            of_files.read_only(argv, statements, "--partial-load" if quick else "") as ran,
        ):
            failed = {problem.unique_id for problem in ran.log.errors}
            in_manifest, found = _from_manifest(ran), {}
            for node in () if "" in failed or (inline and failed) else nodes:
                if inline:
                    sql = _from_file(ran, node.package_name, of_files.lean.slot_path)
                    sql = _SEMICOLON.sub("", sql.replace(mark, "")) if sql and mark in sql else None
                elif quick:
                    sql = _from_file(ran, node.package_name, node.original_file_path)
                else:
                    sql = in_manifest(node.unique_id)
                if sql is not None and node.unique_id not in failed:
                    found[node.unique_id] = without_bom(sql)
        return found, ran.log.errors

    def _selection(self, nodes: list[Any]) -> list[str]:
        """Name the nodes or all others, whichever are fewer: dbt tries each term on each node."""
        wanted = {node.unique_id for node in nodes}
        if 2 * len(wanted) < len(self._project.manifest.nodes):
            return ["--select", *(n.name if self._is_named_once(n) else term(n) for n in nodes)]
        unwanted = (n for n in self._project.manifest.nodes.values() if n.unique_id not in wanted)
        asking = [
            term(n) for n in unwanted if n.resource_type in _COMPILED and not self._is_steady(n)
        ]
        return ["--select=fqn:*", "--exclude", "resource_type:unit_test", *asking]

    def _is_named_once(self, node: Any) -> bool:
        """dbt is quickest with a bare name, which selects by any part of a node's full one."""
        return bool(re.fullmatch(r"\w+", node.name)) and self._name_counts[node.name] == 1

    @cached_property
    def _name_counts(self) -> Counter[str]:
        manifest = self._project.manifest
        nodes = (*manifest.nodes.values(), *manifest.unit_tests.values())
        return Counter(part for node in nodes for part in node.fqn)

    def _around(self, node: Any) -> Iterator[Any]:
        """Yield a node, and then those that can be compiled with it, nearest first."""
        yield node
        nodes, graph = self._project.manifest.nodes, self._project.graph.graph
        queue, seen = [node.unique_id], {node.unique_id}
        for unique_id in queue:
            for near in (*graph.predecessors(unique_id), *graph.successors(unique_id)):
                if near not in seen:
                    seen.add(near)
                    queue.append(near)
                    other = nodes.get(near)
                    if other and near not in self._tried and self._goes_with(other, node):
                        yield other

    def _goes_with(self, other: Any, node: Any) -> bool:
        slower = other.resource_type not in _FROM_CACHE and node.resource_type in _FROM_CACHE
        return not slower and self._is_steady(other)

    def _is_steady(self, node: Any) -> bool:
        is_sql = node.resource_type in _COMPILED and node.language == "sql"
        return is_sql and not any(map(_NOT_STEADY.search, self._templates(node)))

    def _mentions(self, node: Any, name: str) -> bool:
        return any(re.search(rf"\b{name}\b", text) for text in self._templates(node))

    def _templates(self, node: Any) -> Iterable[str]:
        """Return all that is rendered with a node, its ephemeral parents' too."""
        nodes, seen = [node], set[str]()
        for each in nodes:
            parents = set(each.depends_on_nodes) - seen
            seen |= parents
            found = filter(None, map(self._project.manifest.nodes.get, parents))
            nodes += filter(is_ephemeral, found)
        return (text for each in nodes for text in code.templates(self._project, each))
