"""Column-level lineage across a graph of models.

A column's lineage is every column that its expression reads, CASE conditions and
window keys included. Columns that only choose rows (WHERE, ON, GROUP BY) are not.
A trace lists whole columns, but keeps to the field of a struct that it came by.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from .catalog import Catalog, Certainty, CompileError, Project
from .dialects import dialect_for
from .routes import Path, Route
from .shape import Column, Gap, Lookup, Origin, Ref, Star, Unnamed

__all__ = [
    "CompileError",
    "Direction",
    "Edge",
    "Lineage",
    "Project",
    "Ref",
    "Tracer",
    "UnknownColumnError",
    "Unresolved",
    "dialect_for",
    "trace",
]

Direction = Literal["upstream", "downstream", "both"]
Found = TypeVar("Found")

_SELECTING = {"select", "window"}
_NO_SQL = "it is not written in SQL"
_TOO_WIDE = "a field can't be followed through a function, so all of its inputs are counted"
_TOO_DEEP = "its SQL, or the chain of stars above it, is nested too deeply"


class Edge(NamedTuple):
    """Data flows from `source` to `target`, whichever way the trace ran."""

    source: Ref
    target: Ref


class Unresolved(NamedTuple):
    """Where a trace lost its way. The column is "*" if it could be any of the node's."""

    unique_id: str
    column: str
    reason: str


@dataclass(frozen=True)
class Lineage:
    """The columns reached, the one asked about first.

    `omitted` counts those that were found but didn't fit. The search ends there, so
    more may lie beyond them.
    """

    columns: list[Ref]
    edges: list[Edge]
    unresolved: list[Unresolved]
    omitted: int


class UnknownColumnError(Exception):
    """The node has no such column. `columns` holds those that it has."""

    def __init__(self, unique_id: str, column: str, columns: list[str]) -> None:
        super().__init__(f"{unique_id} has no column {column!r}; it has {', '.join(columns)}")
        self.columns = columns


def trace(
    project: Project,
    dialect: str,
    node_id: str,
    column: str,
    direction: Direction = "both",
    depth: int | None = None,
    limit: int | None = None,
) -> Lineage:
    """Follow a column for at most `depth` nodes each way, keeping the nearest `limit` columns.

    None means no bound. The column may be given in any letter case, or in quotes.
    """
    tracer = Tracer(project, Catalog(project, dialect))
    start = tracer.start(node_id, column.strip('"`'))
    steps = {"upstream": tracer.fields_upstream, "downstream": tracer.fields_downstream}
    ways = list(steps) if direction == "both" else [direction]

    columns, edges, omitted = {start: None}, dict[Edge, None](), set[Ref]()
    whole: Path = ()
    queue = deque((start, whole, way, 0) for way in ways)
    queued = {(start, whole, way) for way in ways}
    while queue and not omitted:
        ref, field, way, distance = queue.popleft()
        if depth is not None and distance >= depth:
            break
        for other, inner in tracer.guarded(ref, partial(steps[way], field=field)):
            if other not in columns and limit is not None and len(columns) >= limit:
                omitted.add(other)
                continue
            columns[other] = None
            edges[Edge(other, ref) if way == "upstream" else Edge(ref, other)] = None
            if (other, inner, way) not in queued:
                queued.add((other, inner, way))
                queue.append((other, inner, way, distance + 1))
    return Lineage(list(columns), list(edges), list(tracer.unresolved), len(omitted))


class Tracer:
    """Takes single steps, noting whatever it can't follow."""

    def __init__(self, project: Project, catalog: Catalog) -> None:
        self._project = project
        self._catalog = catalog
        self._uses: dict[tuple[str, Ref], set[str]] = {}
        self.unresolved: dict[Unresolved, None] = {}

    def start(self, node: str, column: str) -> Ref:
        """Return a column as its node spells it, or raise UnknownColumnError."""
        try:
            certainty, name = self._catalog.find(node, column)
        except RecursionError:
            self._note(node, column, _TOO_DEEP)
            return Ref(node, column)
        if certainty > Certainty.POSSIBLE:
            return Ref(node, name)
        # The table can have columns that its SQL lacks, as a snapshot's does.
        for known in self._catalog.known(node) or ():
            if known.lower() == column.lower():
                return Ref(node, known)
        if certainty is Certainty.ABSENT:
            raise UnknownColumnError(node, column, self._catalog.listing(node))
        self._note(node, column, "its columns can't all be listed, so this one may not exist")
        return Ref(node, column)

    def guarded(self, ref: Ref, step: Callable[[Ref], Iterator[Found]]) -> Iterator[Found]:
        """Take a step, noting if the stack runs out."""
        try:
            yield from step(ref)
        except RecursionError:
            self._note(*ref, _TOO_DEEP)

    def upstream(self, ref: Ref) -> Iterator[Ref]:
        """Yield the columns that one is made from."""
        yield from dict.fromkeys(source for source, _ in self.fields_upstream(ref, ()))

    def fields_upstream(self, ref: Ref, field: Path) -> Iterator[tuple[Ref, Path]]:
        """Yield the columns, and the fields of them, that a field of a column is made from."""
        shape = self._catalog.shape(ref.unique_id)
        if shape is None:
            if any(self._project.parents(ref.unique_id)):
                self._note(*ref, _NO_SQL)
            return
        if not self._catalog.find(*ref).certainty:
            self._note(*ref, "the table has this column, but the SQL does not select it")
            return
        for end, route in self._catalog.ends(Lookup(ref.column, [shape]), field=field):
            if route.wide:
                self._note(*ref, _TOO_WIDE)
            if isinstance(end, Gap):
                self._note(*ref, end.reason)
            elif (match := self._catalog.find(*end)).certainty:
                yield Ref(end.unique_id, match.name), route.reads
            elif end.column.lower() in map(str.lower, self._catalog.known(end.unique_id) or ()):
                yield end, route.reads
            else:
                self._note(*ref, f"it reads {end.column}, which {end.unique_id} does not have")

    def downstream(self, ref: Ref) -> Iterator[Ref]:
        """Yield the columns that are made from one."""
        return (output for output, _, _ in self._outputs(ref))

    def fields_downstream(self, ref: Ref, field: Path) -> Iterator[tuple[Ref, Path]]:
        """Yield the columns, and the fields of them, that are made from a field of a column."""
        for output, _, routes in self._outputs(ref, field):
            for route in routes:
                if route.wide:
                    self._note(*output, _TOO_WIDE)
                yield output, route.fills

    def outputs(self, ref: Ref) -> Iterator[tuple[Ref, str]]:
        """Yield the columns made from one, with "select" if the SQL names it, or else "star"."""
        for output, part, _ in self._outputs(ref):
            named = not isinstance(part, Star) and self.uses(output.unique_id, ref) & _SELECTING
            yield output, "select" if named else "star"

    def uses(self, node: str, ref: Ref) -> set[str]:
        """Return the ways in which a node's SQL names a column of one of its parents."""
        if (node, ref) not in self._uses:
            self._uses[node, ref] = set(self.guarded(ref, partial(self._mentions, node)))
        return set(self._uses[node, ref])

    def _mentions(self, node: str, ref: Ref) -> Iterator[str]:
        mentions = self._catalog.mentions(node)
        if ref.column.lower() in mentions.missed:
            self._note(node, "*", f"it names {ref.column} in SQL that is not traced")
        for use, origin in mentions.found:
            if self._carries(node, "*", origin, ref):
                yield use

    def _outputs(self, ref: Ref, field: Path = ()) -> Iterator[tuple[Ref, Origin, list[Route]]]:
        for child in self._project.children(ref.unique_id):
            shape = self._catalog.shape(child)
            if shape is None:
                self._note(child, "*", _NO_SQL)
                continue
            for part in shape:
                name = part.name if isinstance(part, Column) else ref.column
                if isinstance(part, Unnamed):
                    if self._carries(child, "*", part, ref, field):
                        self._note(child, "*", f"{name} feeds columns that the SQL doesn't name")
                elif self._carries(child, name, part, ref, field):
                    if routes := self._carries(child, name, Lookup(name, [shape]), ref, field):
                        yield Ref(child, name), part, routes
                    else:
                        self._note(child, name, "several outputs have this name")

    def _carries(
        self, node: str, name: str, origin: Origin, ref: Ref, field: Path = ()
    ) -> list[Route]:
        """Return the routes by which a field of `ref` flows into the output `name` of `node`."""
        routes: list[Route] = []
        for end, route in self._catalog.ends(origin, ref):
            if isinstance(end, Gap):
                if not end.foreign:
                    self._note(node, name, end.reason)
            elif end.unique_id == ref.unique_id and end.column.lower() == ref.column.lower():
                # The node may have two columns that differ only in case.
                match = self._catalog.find(*end)
                same = match.name == ref.column or match.certainty <= Certainty.POSSIBLE
                if same and (carried := route.carry(field)):
                    routes.append(carried)
        return routes

    def _note(self, node: str, column: str, reason: str) -> None:
        self.unresolved[Unresolved(node, column, reason)] = None
