"""What a query outputs, and what each output is made from.

A shape keeps stars and bare names symbolic. Settling them can mean compiling other
models, so that waits until a trace asks about the very column that needs it.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple


class Ref(NamedTuple):
    """A column of a dbt node."""

    unique_id: str
    column: str


@dataclass(frozen=True)
class Gap:
    """An origin that can't be told. A foreign one is known to lie outside the graph."""

    reason: str
    foreign: bool = False


@dataclass(eq=False)
class Column:
    """A named output. It is not `placed` when its position among the others is unknown."""

    name: str
    origins: list[Origin]
    placed: bool = True


@dataclass(frozen=True)
class Star:
    """Every column of a table, less the `hidden` (lower-cased) names.

    One table can be several nodes: a seed, and a source declared over it.
    """

    nodes: tuple[str, ...]
    hidden: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Unnamed:
    """Outputs whose names the SQL doesn't give, all made from the same origins.

    They may be the `fields` of those origins, under the fields' own names.
    """

    origins: list[Origin]
    hidden: frozenset[str] = frozenset()
    fields: bool = False


@dataclass(frozen=True, eq=False)
class Lookup:
    """A name, to be found in the first of `scopes` that has it."""

    name: str
    scopes: list[Shape]


@dataclass(frozen=True, eq=False)
class Struct:
    """A value that is built of named fields."""

    fields: Shape


@dataclass(frozen=True, eq=False)
class Field:
    """One field of a value."""

    name: str
    origins: list[Origin]


@dataclass(frozen=True, eq=False)
class Computed:
    """A function's result, whose fields need not be those of its inputs."""

    origins: list[Origin]


@dataclass(frozen=True, eq=False)
class Condition:
    """What picks a value without being part of it."""

    origins: list[Origin]


Part = Column | Star | Unnamed
Shape = list[Part]
Origin = Part | Lookup | Gap | Struct | Field | Computed | Condition


class UnlistedError(Exception):
    """A shape's columns, or their order, are needed but unknown."""


def opaque(reason: str, *, foreign: bool = False) -> Shape:
    """Return the shape of something that can't be seen into."""
    return [Unnamed([Gap(reason, foreign)])]


def offers(part: Part, name: str) -> bool:
    """Report whether `part` could supply `name`, in any letter case."""
    if isinstance(part, Column):
        return part.name.lower() == name.lower()
    return name.lower() not in part.hidden


def without(shape: Shape, names: Iterable[str]) -> Shape:
    """Return `shape` less the named columns."""
    hidden = frozenset(name.lower() for name in names)
    return [
        part if isinstance(part, Column) else replace(part, hidden=part.hidden | hidden)
        for part in shape
        if not (isinstance(part, Column) and part.name.lower() in hidden)
    ]


def swapped(shape: Shape, name: str, new: Column) -> Shape:
    """Return `shape` with `new` instead of the named column."""
    for i, part in enumerate(shape):
        if isinstance(part, Column) and offers(part, name):
            return [*shape[:i], replace(new, placed=part.placed), *shape[i + 1 :]]
    return [*without(shape, [name]), replace(new, placed=False)]
