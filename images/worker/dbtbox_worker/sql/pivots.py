"""The shape of a PIVOT or an UNPIVOT, as a clause of FROM or as DuckDB's statement."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import prod

from sqlglot import exp

from .pivot_names import pivot_name
from .scope import Scope
from .shape import Column, Condition, Gap, Origin, Shape, UnlistedError, Unnamed, without

# The lists of values multiply.
_MAX_COLUMNS = 10_000
_VALUES_FIRST = ("bigquery", "fabric", "tsql")
_UNNAMED = "a PIVOT's columns can't be told apart; list its values, and alias them and its calls"


@dataclass
class Pivots:
    """Turns the columns of `scope`. The functions are a Reader's."""

    dialect: str
    scope: Scope
    reads: Callable[[exp.Expr, Scope], list[Origin]]
    starred: Callable[[exp.Expr, Scope], list[Column]]
    stored: Callable[[exp.Expr], str]

    def shape(self, node: exp.Pivot) -> Shape:
        """Return what comes out, or raise UnlistedError."""
        return self._unpivot(node) if node.unpivot else self._pivot(node)

    def _pivot(self, node: exp.Pivot) -> Shape:
        fields, aggregates = node.fields, node.expressions
        if node.this:  # the statement
            fields, aggregates = node.expressions, node.args.get("using") or [exp.Count()]
        keys = [field.this if isinstance(field, exp.In) else field for field in fields]
        if any(part.find(exp.Columns) for part in keys + aggregates):
            raise UnlistedError("columns chosen by a pattern are not traced")

        kept = without(self.scope.columns, self._names_in(keys + aggregates))
        if group := node.args.get("group"):
            if not group.expressions or not all(type(e) is exp.Column for e in group.expressions):
                raise UnlistedError("a PIVOT that groups by more than names is not traced")
            kept = [
                Column(self.stored(column.this), self.reads(column, self.scope))
                for column in group.expressions
            ]

        chosen = Condition([origin for key in keys for origin in self.reads(key, self.scope)])
        origins: list[list[Origin]] = [[*self.reads(a, self.scope), chosen] for a in aggregates]
        lists = [_values(field) for field in fields]
        cells: list[tuple[str | None, list[Origin]]] = []
        if prod(map(len, lists)) * len(aggregates) <= _MAX_COLUMNS:
            alone = len(aggregates) == 1
            cells = [
                (pivot_name(self.dialect, values, aggregate, self.stored, alone=alone), made)
                for values in product(*lists)
                for aggregate, made in zip(aggregates, origins, strict=True)
            ]

        # A warehouse that allows a name twice makes up another.
        taken = Counter(name.lower() for name, _ in cells if name)
        taken.update(part.name.lower() for part in kept if isinstance(part, Column))
        named = [Column(name, made) for name, made in cells if name and taken[name.lower()] == 1]
        if cells and len(named) == len(cells):
            return [*kept, *named]
        return [*kept, *named, Unnamed(origins[0] if len(origins) == 1 else [Gap(_UNNAMED)])]

    def _unpivot(self, node: exp.Pivot) -> Shape:
        if into := node.args.get("into"):
            label, targets, entries = into.this, into.expressions, node.expressions
        elif node.this:
            label, targets = exp.to_identifier("name"), [exp.to_identifier("value")]
            entries = node.expressions
        elif len(node.fields) == 1:
            label, targets = node.fields[0].this, node.expressions
            entries = node.fields[0].expressions
        else:
            raise UnlistedError("an UNPIVOT with several lists is not traced")

        names = [self.stored(name) for target in targets for name in _items(target)]
        values = [Column(name, []) for name in names]
        used: list[str] = []
        for entry in entries:
            inner = entry.this if isinstance(entry, exp.Alias | exp.PivotAlias) else entry
            star = inner.this if isinstance(inner, exp.Columns) else inner
            rows: list[list[list[Origin]]]
            if isinstance(star, exp.Star):
                columns = self.starred(star, self.scope)
                used += [column.name for column in columns]
                rows = [[[column]] for column in columns]
            elif inner.find(exp.Columns):
                raise UnlistedError("columns chosen by a pattern are not traced")
            else:
                used += self._names_in([inner])
                rows = [[self.reads(item, self.scope) for item in _items(inner)]]
            for row in rows:
                if len(row) != len(values):
                    raise UnlistedError("the lists of an UNPIVOT differ in width")
                for value, origins in zip(values, row, strict=True):
                    value.origins += origins

        name = Column(self.stored(label), [Condition([*values])])
        added = [*values, name] if self.dialect in _VALUES_FIRST else [name, *values]
        return [*without(self.scope.columns, used), *added]

    def _names_in(self, expressions: list[exp.Expr]) -> list[str]:
        return [
            self.scope.lookup([part.name for part in column.parts])[0].name
            for expression in expressions
            for column in expression.find_all(exp.Column)
        ]


def _values(field: exp.Expr) -> list[exp.Expr]:
    """Return the values that a PIVOT lists. There are none where the data decides."""
    return field.expressions if isinstance(field, exp.In) else []


def _items(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]
