"""The names that an expression can see at one point of a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from sqlglot import exp

from .shape import Column, Lookup, Shape, Struct


@dataclass
class Scope:
    """One level of a query. The keys of its dictionaries are lower-cased."""

    outer: Scope | None = None
    ctes: dict[str, Shape] = field(default_factory=dict)
    tables: dict[str, Shape] = field(default_factory=dict)
    windows: dict[str, exp.Expr] = field(default_factory=dict)
    # What FROM yields, which is also what a bare star selects.
    columns: Shape = field(default_factory=list)
    # Earlier items of the select list, which many warehouses let later ones use.
    aliases: Shape = field(default_factory=list)

    def cte(self, name: str) -> Shape | None:
        """Return the nearest CTE of that name."""
        key = name.lower()
        return next((s.ctes[key] for s in self._outwards() if key in s.ctes), None)

    def table(self, name: str) -> Shape | None:
        """Return the nearest FROM item of that name."""
        key = name.lower()
        return next((s.tables[key] for s in self._outwards() if key in s.tables), None)

    def lookup(self, path: list[str]) -> tuple[Lookup, list[str]]:
        """Return the column and the fields that `[schema.][table.]column[.field…]` means."""
        for i, (qualifier, name) in enumerate(pairwise(path)):
            if (table := self.table(qualifier)) is not None:
                return Lookup(name, [table]), path[i + 2 :]
        name = path[0]
        scopes = [shape for s in self._outwards() for shape in (s.columns, s.aliases)]
        if (row := self.table(name)) is not None:
            scopes.append([Column(name, [Struct(row)])])
        return Lookup(name, scopes), path[1:]

    def _outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer
