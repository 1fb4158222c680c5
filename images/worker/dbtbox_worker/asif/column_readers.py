"""Everything in a project that reads one column, whether it is still there or has been removed."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property
from typing import Any

from dbtbox_worker.asif.named_in_yaml import NamedInYaml
from dbtbox_worker.lineage_source import LineageSource
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ColumnReader, RemovedColumn
from dbtbox_worker.sql.catalog import Catalog, Certainty, CompileError, parser_for
from dbtbox_worker.sql.column_lineage import Ref, Tracer

_MAX_READERS = 100
_MAX_COLUMNS = 1000  # that one search follows
# After a model's id, this makes the id of its incremental run.
_NEXT_RUN = " (incremental)"
# These read only what their arguments name.
_PLAIN_TESTS = {
    f"macro.dbt.test_{name}" for name in ("accepted_values", "not_null", "relationships", "unique")
}


class Source(LineageSource):
    """Has tests and incremental runs as nodes too. It asks about a source only if `online`."""

    def __init__(self, project: Project, stale: Collection[str] = ()) -> None:
        super().__init__(project, stale=stale)
        self.online = False
        self._next_run = cache(self._compile_next_run)

    def parents(self, unique_id: str) -> list[str]:
        """Return the nodes with columns that this one reads."""
        model = unique_id.removesuffix(_NEXT_RUN)
        return super().parents(model) + [model] * (model != unique_id)

    def sql(self, unique_id: str) -> str | None:
        """Return a node's compiled SQL."""
        model = unique_id.removesuffix(_NEXT_RUN)
        return super().sql(model) if model == unique_id else self._next_run(model)

    def _compile_next_run(self, unique_id: str) -> str:
        return self.compile(self._node(unique_id), incremental=True)

    def _built_columns(self, node: Any) -> list[str]:
        return super()._built_columns(node) if self.online else []


class Readers:
    """Searches today's SQL, so a reader that has been mended is not found.

    Each node is compiled and parsed once, however many columns are asked about.
    """

    def __init__(self, project: Project, source: Source | None = None) -> None:
        self._project = project
        self._source = source or Source(project)
        self._parse = parser_for(self._source.dialect)

    def of(self, unique_id: str, column: str, *, removed: bool = False) -> RemovedColumn:
        """Return a column's readers, nearest first. What can't be told is a warning too."""
        gaps: dict[str, str] = {}
        found = list(dict.fromkeys(self._search(Ref(unique_id, column), gaps, removed=removed)))
        if len(found) > _MAX_READERS:
            self._project.events.warn(f"Only {_MAX_READERS} readers of {column} are listed.")
            found.sort(key=lambda reader: reader[1] == "star")
        for node, reason in gaps.items():
            self._project.events.warn(f"Readers of {column} in {node} are unknown: {reason}.")
        read_by: list[ColumnReader] = [
            {"unique_id": ref.unique_id, "column": ref.column, "use": use}
            for ref, use in found[:_MAX_READERS]
        ]
        entry: RemovedColumn = {"unique_id": unique_id, "column": column, "read_by": read_by}
        if gaps:
            entry["unchecked"] = sorted(gaps)
        return entry

    def _search(self, start: Ref, gaps: dict[str, str], *, removed: bool) -> list[tuple[Ref, str]]:
        former = self._with_twins(start) if removed else []
        catalog = Catalog(self._source, self._source.dialect, parse=self._parse, former=former)
        tracer, found = Tracer(self._source, catalog), list[tuple[Ref, str]]()
        if not removed:
            start = Ref(start.unique_id, catalog.find(*start).name)
        queue, seen, named = deque([start]), {start}, 0
        while queue and named <= _MAX_READERS and len(seen) <= _MAX_COLUMNS:
            for ref in self._with_twins(queue.popleft()):
                # Past a column of another name, only the columns that it feeds are listed.
                is_same = ref.column.lower() == start.column.lower()
                step = [*tracer.guarded(ref, tracer.outputs)]
                made = {output for output, _ in step} - seen
                queue += sorted(made)
                seen |= made
                if is_same:
                    step += self._other_uses(tracer, ref, step, gaps)
                if is_same and removed:
                    step += self._past_macros(catalog, ref, gaps)
                found += step
                named += sum(use != "star" for _, use in step)
        if queue:
            gaps[start.unique_id] = "it has too many for the search to reach them all"
        for gap in tracer.unresolved:
            gaps.setdefault(gap.unique_id.removesuffix(_NEXT_RUN), gap.reason)
        return found

    def _other_uses(
        self, tracer: Tracer, ref: Ref, outputs: list[tuple[Ref, str]], gaps: dict[str, str]
    ) -> list[tuple[Ref, str]]:
        """Return the readers of a column that make no column from it."""
        manifest, found = self._project.manifest, list[tuple[str, str]]()
        selecting = {output.unique_id for output, use in outputs if use == "select"}
        for child in sorted(self._project.graph.graph.successors(ref.unique_id)):
            kind, node = child.partition(".")[0], manifest.nodes.get(child)
            if kind in ("model", "snapshot"):
                uses = tracer.uses(child, ref)
                if node.config.materialized == "incremental":
                    uses |= tracer.uses(child + _NEXT_RUN, ref)
                if uses == {"select"} and child not in selecting:
                    uses = {"unused"}
                found += [(child, use) for use in sorted(uses - {"select"})]
            elif kind == "test" and self._test_reads(node, ref, tracer.uses):
                found.append((child, "test"))
            elif kind == "function":
                gaps[child] = "a function's body is not searched"
        found += NamedInYaml(self._project, manifest.expect(ref.unique_id), ref.column)
        return [(Ref(unique_id, ref.column), use) for unique_id, use in found]

    def _test_reads(self, test: Any, ref: Ref, uses: Callable[[str, Ref], set[str]]) -> bool:
        name = ref.column.lower()
        if metadata := getattr(test, "test_metadata", None):
            own = (test.column_name or "").strip('"`').lower() == name
            if own and (test.attached_node or test.depends_on_nodes[-1]) == ref.unique_id:
                return True
            arguments = f"{list(metadata.kwargs.values())} {test.config.where}".lower()
            is_plain = _PLAIN_TESTS.intersection(test.depends_on.macros) and self._stock_tests
            if (
                is_plain
                and name.isidentifier()
                and name not in arguments
                and "var(" not in arguments
            ):
                return False
        try:
            if name not in (self._source.sql(test.unique_id) or "").lower():
                return False
        except CompileError:
            pass  # the tracer notes why
        return bool(uses(test.unique_id, ref))

    def _past_macros(
        self, catalog: Catalog, ref: Ref, gaps: dict[str, str]
    ) -> Iterator[tuple[Ref, str]]:
        """A macro that lists a table's columns drops a removed one, just as a star does."""
        for child in self._source.children(ref.unique_id):
            if self._source.inspects(child, ref.unique_id):
                passed = Ref(child, ref.column)
                if catalog.find(*passed).certainty is Certainty.ABSENT:
                    below = self._search(passed, gaps, removed=True)
                    if any(use != "star" for _, use in below):
                        yield from [(passed, "star"), *below]

    def _with_twins(self, ref: Ref) -> list[Ref]:
        return [Ref(node, ref.column) for node in (ref.unique_id, *self._twins(ref.unique_id))]

    def _twins(self, unique_id: str) -> list[str]:
        """Return the sources that are declared over a node's table."""
        return self._sources_over.get(unique_id, [])

    @cached_property
    def _sources_over(self) -> dict[str, list[str]]:
        over: dict[str, list[str]] = {}
        for source in self._project.manifest.sources:
            if (filler := self._source.tables.node(source).unique_id) != source:
                over.setdefault(filler, []).append(source)
        return over

    @cached_property
    def _stock_tests(self) -> bool:
        """Whether the project leaves the SQL of dbt's own tests as it is."""
        plain = {macro.rpartition(".")[2] for macro in _PLAIN_TESTS}
        return not any(
            macro.name.rpartition("__")[2] in plain and macro.package_name != "dbt"
            for macro in self._project.manifest.macros.values()
        )
