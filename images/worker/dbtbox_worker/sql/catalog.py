"""Settles the names in shapes against a project, reading each model at most once."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple, Protocol

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError

from .mentions import Mention, Mentions
from .reader import Reader, TableKey, table_key
from .routes import SOME_FIELD, Path, Route
from .shape import (
    Column,
    Computed,
    Condition,
    Field,
    Gap,
    Lookup,
    Origin,
    Part,
    Ref,
    Shape,
    Star,
    Struct,
    UnlistedError,
    Unnamed,
    offers,
    opaque,
)


class CompileError(Exception):
    """Raised by Project.sql for a model that can't be compiled. Its text is the reason."""


class Project(Protocol):
    """A graph of the nodes that have columns: models, snapshots, seeds and sources."""

    def parents(self, unique_id: str, /) -> Iterable[str]:
        """Return the nodes that this one reads."""

    def children(self, unique_id: str, /) -> Iterable[str]:
        """Return the nodes that read this one."""

    def relation(self, unique_id: str, /) -> str:
        """Return the node's name as compiled SQL spells it."""

    def sql(self, unique_id: str, /) -> str | None:
        """Return compiled SQL without ephemeral parents inlined, or None if it has none."""

    def columns(self, unique_id: str, /) -> Collection[str] | None:
        """Return a sequence of all columns in order, a set of some (from YAML), or None."""


class Certainty(IntEnum):
    """How sure it is that something has a column."""

    ABSENT = 0
    POSSIBLE = 1
    FORMER = 2  # it had, before an edit
    OTHER_CASE = 3
    PRESENT = 4


class Match(NamedTuple):
    """The answer to a search for a column, with the column's own spelling."""

    certainty: Certainty
    name: str


class End(NamedTuple):
    """Where an origin leads within its model, and through which fields."""

    source: Ref | Gap
    route: Route


Parser = Callable[[str], list[exp.Expr]]


def parser_for(dialect: str) -> Parser:
    """Return a function that gives the statements of some SQL, and remembers them."""
    parse = Dialect.get_or_raise(dialect).parse
    return cache(lambda sql: [s for s in parse(sql) if s and not isinstance(s, exp.Semicolon)])


class Catalog:
    """One trace's view of a project.

    A model's columns come from its SQL. Project.columns may predate an edit, so for a
    model it only says where to look first.

    The `former` columns have been removed. A name still means one if nothing else has that name.
    """

    def __init__(
        self,
        project: Project,
        dialect: str,
        *,
        parse: Parser | None = None,
        former: Collection[Ref] = (),
    ) -> None:
        self._parse = parse or parser_for(dialect)
        self._former = {(node, name.lower()): name for node, name in former}
        self.mentions = cache(self._mentions)
        self._project = project
        self._dialect = Dialect.get_or_raise(dialect)
        self.known = cache(project.columns)
        self.shape = cache(self._shape)
        self.find = cache(self._find)
        self._key = cache(self._table_key)
        self._names = cache(self._all_names)

    def expand(self, shape: Shape) -> list[Column]:
        """Return all of a shape's columns, or raise UnlistedError."""
        columns: list[Column] = []
        for part in shape:
            if isinstance(part, Column):
                columns.append(part)
            elif isinstance(part, Star):
                names = self._star_names(part)
                columns += [
                    Column(c.name, [Lookup(c.name, [[part]])], c.placed)
                    for c in names
                    if offers(part, c.name)
                ]
            else:
                reasons = (o.reason for o in part.origins if isinstance(o, Gap))
                raise UnlistedError(next(reasons, "a struct or function hides its columns"))
        return columns

    def listing(self, unique_id: str) -> list[str]:
        """Return as many of a node's column names as can be told."""
        try:
            return [column.name for column in self._names(unique_id)]
        except UnlistedError:
            named = [p.name for p in self.shape(unique_id) or [] if isinstance(p, Column)]
            return sorted({*named, *(self.known(unique_id) or ())})

    def sources(self, origin: Origin, focus: Ref | None = None) -> list[Ref | Gap]:
        """Follow an origin to the edge of its model.

        With a focus, the result is only good for telling whether that column is reached,
        and nothing is compiled to settle a name that can't lead there.
        """
        return list(dict.fromkeys(end.source for end in self.ends(origin, focus)))

    def ends(self, origin: Origin, focus: Ref | None = None, field: Path = ()) -> list[End]:
        """Return the sources of one field of an origin, each with its route."""
        return self._walk(origin, Route(field), focus, settle=True)

    def _walk(self, start: Origin, first: Route, focus: Ref | None, *, settle: bool) -> list[End]:
        found: list[End] = []
        pending: list[tuple[Origin | Ref, Route]] = [(start, first)]
        seen = set[tuple[Origin | Ref, Route]]()
        while pending:
            origin, route = step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            if isinstance(origin, Gap | Ref):
                found.append(End(origin, route))
            elif isinstance(origin, Star):
                pending += [(o, route) for o in reversed(self._starred(origin, focus))]
            elif isinstance(origin, Lookup):
                pending += [(o, route) for o in reversed(self._meant(origin, focus, settle=settle))]
            elif isinstance(origin, Struct):
                pending += reversed(_fields(origin, route, focus))
            else:
                route = _through(origin, route)
                pending += [(o, route) for o in reversed(origin.origins)]
        return found

    def _starred(self, star: Star, focus: Ref | None) -> Sequence[Origin | Ref]:
        if focus:
            return [focus] if focus.unique_id in star.nodes and offers(star, focus.column) else []
        try:
            return self.expand([star])
        except UnlistedError as error:
            return [Gap(str(error))]

    def _meant(self, lookup: Lookup, focus: Ref | None, *, settle: bool) -> list[Origin | Ref]:
        name = lookup.name
        parts = [part for scope in lookup.scopes for part in scope if offers(part, name)]
        if settle and len(parts) > 1:
            if focus and not self._may_reach(lookup, focus):
                return []
            parts = self._owners(lookup)
            if len(parts) > 1:
                return [Gap(_ambiguity(name))]
        if not parts and not focus:
            return [Gap(f"nothing that it selects from has a column {name}")]
        meant: list[Origin | Ref] = []
        for part in parts:
            if isinstance(part, Star):
                meant += [Ref(node, name) for node in part.nodes]
            elif isinstance(part, Unnamed) and part.fields:
                meant.append(Field(name, part.origins))
            else:
                meant.append(part)
        return meant

    def _may_reach(self, lookup: Lookup, focus: Ref) -> bool:
        return any(
            not end.foreign
            if isinstance(end, Gap)
            else end.unique_id == focus.unique_id and end.column.lower() == focus.column.lower()
            for end, _ in self._walk(lookup, Route(), focus, settle=False)
        )

    def _owners(self, lookup: Lookup) -> list[Part]:
        """Return the parts that a name may mean. Only a single one is an answer."""
        owners: list[Part] = []
        for level, scope in enumerate(lookup.scopes):
            match, parts = self._search(scope, lookup.name)
            if match.certainty is Certainty.FORMER:  # `new as old` mends a reader
                aliases = (part for shape in lookup.scopes[level + 1 : level + 2] for part in shape)
                parts = [part for part in aliases if offers(part, lookup.name)][:1] or parts
            owners += parts
            if match.certainty > Certainty.POSSIBLE:
                break
        return owners

    def _search(self, shape: Shape, name: str) -> tuple[Match, list[Part]]:
        """Return the best match for a name, and the parts that give it."""
        parts = [part for part in shape if offers(part, name)]
        if len(parts) > 1:
            parts.sort(key=lambda part: not self._likely(part, name))
        best, owners = Match(Certainty.ABSENT, name), list[Part]()
        for part in parts:
            if isinstance(part, Column):
                match = _match([part.name], name)
            elif isinstance(part, Star):
                match = max(self.find(node, name) for node in part.nodes)
            else:
                match = Match(Certainty.POSSIBLE, name)
            # Valid SQL has one owner for a name, so the rest need not be compiled.
            if match.certainty is Certainty.PRESENT:
                return match, [part]
            if match.certainty > best.certainty:
                best, owners = match, [part]
            elif match.certainty is best.certainty is not Certainty.ABSENT:
                owners.append(part)
        return best, owners

    def _likely(self, part: Part, name: str) -> bool:
        if isinstance(part, Star):
            return any(_match(self.known(node) or (), name).certainty for node in part.nodes)
        return isinstance(part, Column)

    def _find(self, unique_id: str, name: str) -> Match:
        if former := self._former.get((unique_id, name.lower())):
            return Match(Certainty.FORMER, former)
        shape = self.shape(unique_id)
        if shape is not None:
            return self._search(shape, name)[0]
        known = self.known(unique_id)
        match = _match(known or (), name)
        if match.certainty or isinstance(known, Sequence):
            return match
        return Match(Certainty.POSSIBLE, name)

    def _star_names(self, star: Star) -> list[Column]:
        for node in star.nodes[:-1]:
            try:
                return self._names(node)
            except UnlistedError:
                continue
        return self._names(star.nodes[-1])

    def _all_names(self, unique_id: str) -> list[Column]:
        former = [Column(name, []) for (node, _), name in self._former.items() if node == unique_id]
        shape = self.shape(unique_id)
        if shape is not None:
            return self.expand(shape) + former
        known = self.known(unique_id)
        if not isinstance(known, Sequence):
            raise UnlistedError(f"a star needs all the columns of {unique_id}, which are unknown")
        return [Column(name, []) for name in known] + former

    def _mentions(self, unique_id: str) -> Mentions:
        mentions = Mentions()
        self._shape(unique_id, mentions)
        return mentions

    def _shape(self, unique_id: str, mentions: Mentions | None = None) -> Shape | None:
        def unreadable(reason: str) -> Shape:
            if mentions:
                mentions.found.append(Mention("select", Gap(reason)))
            return opaque(reason)

        try:
            sql = self._project.sql(unique_id)
            if sql is None:
                return None
            statements = self._parse(sql)
            tables: dict[TableKey, tuple[str, ...]] = {}
            for parent in self._project.parents(unique_id):
                key = self._key(parent)
                tables[key] = (*tables.get(key, ()), parent)
        except CompileError as error:
            return unreadable(f"{unique_id} does not compile: {error}")
        except SqlglotError as error:
            if isinstance(error.__cause__, RecursionError):
                raise error.__cause__ from None  # The SQL may be sound: the stack ran out.
            return unreadable(f"the SQL of {unique_id} can't be parsed{_position(error)}")
        if len(statements) != 1:
            return unreadable(f"{unique_id} is not a single query")
        shape = Reader(self._dialect, tables, self.expand, mentions).query(statements[0])
        if mentions:
            mentions.finish(statements[0])
        return shape

    def _table_key(self, unique_id: str) -> TableKey:
        return table_key(exp.to_table(self._project.relation(unique_id), dialect=self._dialect))


def _fields(struct: Struct, route: Route, focus: Ref | None) -> list[tuple[Origin, Route]]:
    """Return the fields of a struct that a route leads into."""
    name = route.reads[0] if route.reads else SOME_FIELD
    # A struct without the name may have been matched to another by position.
    if name != SOME_FIELD and any(offers(part, name) for part in struct.fields):
        return [(Lookup(name, [struct.fields]), replace(route, reads=route.reads[1:]))]
    starred = focus.column if focus else SOME_FIELD
    return [
        (part, route.entering(part.name if isinstance(part, Column) else starred))
        for part in struct.fields
    ]


def _through(origin: Column | Unnamed | Field | Computed | Condition, route: Route) -> Route:
    if isinstance(origin, Field):
        return route.selecting(origin.name)
    if isinstance(origin, Condition):
        return route.choosing()
    return route if isinstance(origin, Column) else route.computing(len(origin.origins))


def _match(names: Collection[str], name: str) -> Match:
    if name in names:
        return Match(Certainty.PRESENT, name)
    others = sorted(other for other in names if other.lower() == name.lower())
    return Match(Certainty.OTHER_CASE, others[0]) if others else Match(Certainty.ABSENT, name)


def _ambiguity(name: str) -> str:
    return f"{name} could come from more than one place; qualify it or document the columns"


def _position(error: SqlglotError) -> str:
    if isinstance(error, ParseError) and error.errors:
        return f" at line {error.errors[0]['line']}, near {error.errors[0]['highlight']!r}"
    return ""
