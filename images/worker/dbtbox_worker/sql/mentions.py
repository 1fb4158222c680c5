"""The places where a query names a column, whether or not it selects it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from .shape import Origin

# A query's clauses other than its select list and FROM, by sqlglot's names for them.
CLAUSES = {
    "where": "filter",
    "prewhere": "filter",
    "having": "filter",
    "connect": "filter",
    "group": "group",
    "distinct": "group",
    "order": "order",
    "sort": "order",
    "cluster": "order",
    "distribute": "order",
    "windows": "window",
    "qualify": "qualify",
}


class Mention(NamedTuple):
    """One naming of a column. `use` is "select", "join" or one of CLAUSES' values."""

    use: str
    origin: Origin


@dataclass
class Mentions:
    """What a Reader has met in one statement."""

    found: list[Mention] = field(default_factory=list)
    missed: set[str] = field(default_factory=set)  # in lower case
    _met: set[int] = field(default_factory=set)

    def add(self, name: exp.Expr, origin: Origin) -> None:
        """Record what a name in the statement means."""
        self._met.add(id(name))
        self.found.append(Mention(_use(name), origin))

    def finish(self, statement: exp.Expr) -> None:
        """Record the names in those parts of a statement that were not read."""
        columns = (c for c in statement.find_all(exp.Column) if id(c) not in self._met)
        self.missed = {part.name.lower() for column in columns for part in column.parts}


def _use(node: exp.Expr) -> str:
    """Return the nearest clause around a name. A subquery's select list serves its clause."""
    while (parent := node.parent) and not isinstance(parent, exp.CTE | exp.From):
        if isinstance(parent, exp.Join):
            return "select" if node.arg_key in ("this", "pivots") else "join"
        if isinstance(parent, exp.Query) and node.arg_key in CLAUSES:
            return CLAUSES[node.arg_key]
        if isinstance(parent, exp.Window) and node.arg_key != "this":
            return "qualify" if parent.find_ancestor(exp.Qualify) else "window"
        node = parent
    return "select"
