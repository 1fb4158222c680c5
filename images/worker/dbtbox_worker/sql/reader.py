"""Turns one parsed query into its shape.

sqlglot's own qualifier wants the columns of every table first, which would compile
models that are off the path, and it infers an owner for names that it can't place.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from sqlglot import Dialect, exp
from sqlglot.dialects.dialect import NormalizationStrategy

from .mentions import CLAUSES, Mention, Mentions
from .pivots import Pivots
from .routes import SOME_FIELD
from .scope import Scope
from .shape import (
    Column,
    Computed,
    Condition,
    Gap,
    Lookup,
    Origin,
    Shape,
    Star,
    Struct,
    UnlistedError,
    Unnamed,
    offers,
    opaque,
    swapped,
    without,
)
from .structs import Role, access, field_names, field_of, members, picks_in_lambda, role

TableKey = tuple[str, ...]

# The dialects in which WHERE can use an alias of the select list.
_ALIASES_IN_WHERE = ("clickhouse", "duckdb", "redshift", "snowflake")


def table_key(table: exp.Table) -> TableKey:
    """Return what two mentions of one table have in common."""
    if isinstance(table.this, exp.Func):  # a source may be a call, such as read_csv(…)
        return (table.this.sql(comments=False),)
    return tuple(part.name.lower() for part in table.parts)


@dataclass
class Reader:
    """Reads the SQL of one model, whose parents are `tables`.

    `expand` lists a shape's columns or raises UnlistedError. It is only called where
    SQL matches columns without naming them. With `mentions`, the clauses that only choose
    rows are read too.
    """

    dialect: Dialect
    tables: Mapping[TableKey, tuple[str, ...]]
    expand: Callable[[Shape], list[Column]]
    mentions: Mentions | None = None

    @property
    def _dialect_name(self) -> str:
        return type(self.dialect).__name__.lower()

    def query(self, node: exp.Expr, outer: Scope | None = None) -> Shape:
        """Return the shape of a query."""
        scope = Scope(outer)
        if with_ := node.args.get("with_"):
            for cte in with_.expressions:
                self._define(cte, scope, recursive=with_.recursive)
        try:
            if isinstance(node, exp.Select):
                shape = self._select(node, scope)
                return [Column("", [Struct(shape)])] if _is_struct_value(node) else shape
            if isinstance(node, exp.Pivot):
                return self._pivoted(self._source(node.this, scope), node, scope)
            if isinstance(node, exp.SetOperation):
                return self._ordered(node, self._set_operation(node, scope), scope)
        except UnlistedError as error:
            return opaque(str(error))
        if isinstance(node, exp.Subquery | exp.Paren):
            return self._ordered(node, self.query(node.this, scope), scope)
        if isinstance(node, exp.Values):
            cells = zip(*(row.expressions or [row] for row in node.expressions), strict=False)
            return [
                Column(f"column{i}", [o for cell in column for o in self._reads(cell, scope)])
                for i, column in enumerate(cells, 1)
            ]
        return opaque(f"{node.key.upper()} is not traced")

    def _define(self, cte: exp.CTE, scope: Scope, *, recursive: bool) -> None:
        name, body = cte.alias.lower(), cte.this.unnest()
        if not (recursive and isinstance(body, exp.Union)):
            scope.ctes[name] = self._renamed(self.query(cte.this, scope), cte)
            return
        # The second branch reads the very columns that it adds to, so origins form a cycle.
        try:
            anchor = self._in_order(self._renamed(self.query(body.this, scope), cte))
            columns = [Column(column.name, [column]) for column in anchor]
            scope.ctes[name] = list(columns)
            step = self._in_order(self.query(body.expression, scope))
            for column, addition in zip(columns, step, strict=False):
                column.origins.append(addition)
        except UnlistedError as error:
            scope.ctes[name] = opaque(str(error))

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Shape:
        left = self.query(node.this, scope)
        if isinstance(node, exp.Except):
            self._note(node.expression, scope)
            return left
        right = self.query(node.expression, scope)
        if node.args.get("by_name"):
            merged: dict[str, Column] = {}
            for column in self.expand(left + right):
                empty = Column(column.name, [], column.placed)
                merged.setdefault(column.name.lower(), empty).origins.append(column)
            return list(merged.values())
        first = self._in_order(left)
        try:
            second = self._in_order(right)
            if len(first) != len(second):
                raise UnlistedError(f"the sides of a {node.key.upper()} differ in width")
        except UnlistedError as error:
            return [Column(a.name, [a, Gap(str(error))]) for a in first]
        return [Column(a.name, [a, b]) for a, b in zip(first, second, strict=True)]

    def _select(self, node: exp.Select, scope: Scope) -> Shape:
        if node.args.get("match"):
            return opaque("MATCH_RECOGNIZE is not traced")
        if from_ := node.args.get("from_"):
            scope.columns = self._source(from_.this, scope)
        for join in node.args.get("joins") or []:
            scope.columns = self._join(scope.columns, join, scope)
        for view in node.args.get("laterals") or []:
            scope.columns = scope.columns + self._source(view, scope)
        for pivot in node.args.get("pivots") or []:
            scope.columns = self._pivoted(scope.columns, pivot, scope)
        scope.windows = {w.name.lower(): w for w in node.args.get("windows") or []}

        shape: Shape = []
        for item in node.expressions:
            parts = self._item(item, scope)
            shape += parts
            # `trim(x) as x` shows that the input has an x, and the input wins.
            if isinstance(item, exp.Alias) and not any(
                c.name.lower() == item.alias.lower() for c in item.find_all(exp.Column)
            ):
                scope.aliases = scope.aliases + parts
        if self.mentions:
            self._clauses(node, scope, shape)
        return without(shape, (column.name for column in node.args.get("exclude") or []))

    def _clauses(self, node: exp.Select, scope: Scope, outputs: Shape) -> None:
        named: Shape = [part for part in outputs if isinstance(part, Column)]
        scopes = {"order": replace(scope, columns=named, aliases=[], outer=scope)}
        if self._dialect_name not in _ALIASES_IN_WHERE:
            scopes["where"] = replace(scope, aliases=[])
        for clause in node.iter_expressions():
            if clause.arg_key in CLAUSES:
                self._note(clause, scopes.get(clause.arg_key, scope))

    def _ordered(self, node: exp.Expr, shape: Shape, scope: Scope) -> Shape:
        self._note(node.args.get("order"), Scope(scope, columns=shape))
        return shape

    def _note(self, node: exp.Expr | None, scope: Scope) -> None:
        """Read, for its mentions alone, a part of a query that no output is made from."""
        if self.mentions and node:
            self._reads(node, scope)

    def _mention(self, name: exp.Expr, origin: Lookup) -> Lookup:
        if self.mentions:
            self.mentions.add(name, origin)
        return origin

    def _item(self, item: exp.Expr, scope: Scope) -> Shape:
        if isinstance(item, exp.Star | exp.Column | exp.Dot) and item.is_star:
            return self._star(item, scope)
        if item.find(exp.Columns) or (
            isinstance(item, exp.Binary) and isinstance(item.this, exp.Star)
        ):
            return opaque("columns chosen by a pattern are not traced")
        origins = self._reads(item, scope)
        if isinstance(item, exp.Aliases):
            return [Column(self._name(alias), origins) for alias in item.aliases]
        named = item
        while isinstance(named, exp.Cast | exp.Paren):
            named = named.this
        if isinstance(named, exp.Alias):
            return [Column(self._name(named.args["alias"]), origins)]
        if isinstance(named, exp.Column):
            return [Column(self._name(named.this), origins)]
        return [Column(item.output_name or item.sql(self.dialect), origins)]

    def _star(self, node: exp.Expr, scope: Scope) -> Shape:
        star, shape = node, scope.columns
        if isinstance(node, exp.Dot):
            star, shape = node.expression, _spread(self._reads(node.this, scope))
        elif isinstance(node, exp.Column):
            star, table = node.this, scope.table(node.table)
            path = [self._name(part) for part in node.parts[:-1]]
            shape = _spread(self._column(node, path, scope)) if table is None else table
        if star.args.get("ilike"):
            return opaque("columns chosen by a pattern are not traced")

        for column in star.args.get("except_") or []:
            owner = scope.table(column.text("table"))
            self._mention(column, Lookup(column.name, [owner or shape]))
            shape = [
                kept
                for part in shape
                for kept in (
                    without([part], [column.name])
                    if owner is None or _belongs(part, owner)
                    else [part]
                )
            ]
        for alias in star.args.get("replace") or []:
            new = Column(self._name(alias.args["alias"]), self._reads(alias.this, scope))
            self._mention(alias, Lookup(new.name, [shape]))
            shape = swapped(shape, new.name, new)
        before = shape
        for alias in star.args.get("rename") or []:
            old = self._name(alias.this.this)
            origin = self._mention(alias.this, Lookup(old, [before]))
            new = Column(self._name(alias.args["alias"]), [origin])
            shape = swapped(shape, old, new)
        return shape

    def _reads(self, expression: exp.Expr, scope: Scope) -> list[Origin]:
        """Return what an expression's value is made from."""
        found: dict[Role, list[Origin]] = {kind: [] for kind in Role}
        pending, windows = [(expression, Role.VALUE)], dict(scope.windows)
        while pending:
            node, kind = pending.pop()
            if (origins := self._term(node, scope)) is not None:
                found[kind] += origins
                continue
            if isinstance(node, exp.Window) and node.alias.lower() in windows:
                pending.append((windows.pop(node.alias.lower()), Role.CONDITION))
            pending += [
                (child, role(node, child) if kind is Role.VALUE else kind)
                for child in node.iter_expressions()
            ]
        if found[Role.INPUT]:
            found[Role.VALUE].append(Computed(found[Role.INPUT]))
        if found[Role.CONDITION]:
            found[Role.VALUE].append(Condition(found[Role.CONDITION]))
        return found[Role.VALUE]

    def _term(self, node: exp.Expr, scope: Scope) -> list[Origin] | None:
        """Return what a node is made from, or None if that is just its arguments."""
        if isinstance(node, exp.Star | exp.Column) and node.is_star:
            return [] if isinstance(node.parent, exp.Count) else [Struct(self._star(node, scope))]
        if isinstance(node, exp.Column):
            return self._column(node, [self._name(part) for part in node.parts], scope)
        if isinstance(node, exp.Query):
            return [*self.query(node, scope)]
        if isinstance(node, exp.PositionalColumn | exp.Parameter | exp.DynamicIdentifier):
            return [Gap(f"{node.sql(self.dialect)} is not traced")]
        if isinstance(node, exp.Comprehension):
            item = Column(node.expression.name, self._reads(node.args["iterator"], scope))
            inner = Scope(scope, columns=[item])
            return [Computed([o for e in node.iter_expressions() for o in self._reads(e, inner)])]
        if isinstance(node, exp.Exists) and isinstance(node.this, exp.Query):
            self._note(node.this, scope)
            return []
        if (path := access(node)) is not None:
            return field_of(self._reads(node.this, scope), path)
        if fields := members(node):
            return [Struct([Column(name, self._reads(value, scope)) for name, value in fields])]
        if picks_in_lambda(node):
            inputs = [o for e in node.iter_expressions() for o in self._reads(e, scope)]
            return field_of(inputs, [SOME_FIELD])
        return None

    def _column(self, node: exp.Column, path: list[str], scope: Scope) -> list[Origin]:
        column, fields = scope.lookup(path)
        return field_of([self._mention(node, column)], fields)

    def _pivoted(self, shape: Shape, pivot: exp.Pivot, scope: Scope) -> Shape:
        """Return `shape` after a PIVOT or an UNPIVOT, and make its alias visible in `scope`."""
        inner = Scope(scope, columns=shape)
        pivots = Pivots(self._dialect_name, inner, self._reads, self._starred, self._name)
        try:
            shape = self._renamed(pivots.shape(pivot), pivot)
        except UnlistedError as error:
            shape = opaque(str(error))
        if pivot.alias:
            scope.tables[pivot.alias.lower()] = shape
        return shape

    def _starred(self, star: exp.Expr, scope: Scope) -> list[Column]:
        return self.expand(self._star(star, scope))

    def _join(self, left: Shape, join: exp.Join, scope: Scope) -> Shape:
        shape = self._joined(left, join, scope)
        for pivot in join.args.get("pivots") or []:
            if _follows_comma(join):  # which binds less tightly than the pivot does
                shape = opaque("a PIVOT or UNPIVOT of a join after a comma is not traced")
            shape = self._pivoted(shape, pivot, scope)
        return shape

    def _joined(self, left: Shape, join: exp.Join, scope: Scope) -> Shape:
        right = self._source(join.this, scope)
        keys = [self._name(key) for key in join.args.get("using") or []]
        if join.method == "NATURAL":
            others = self.expand(right)
            keys = [c.name for c in self.expand(left) if any(offers(o, c.name) for o in others)]
        if self.mentions:
            for condition in ("on", "match_condition"):
                self._note(join.args.get(condition), replace(scope, columns=left + right))
            for side in (left, right):
                self.mentions.found += [Mention("join", Lookup(key, [side])) for key in keys]
        if join.is_semi_or_anti_join:
            return left
        sides = {"LEFT": [left], "RIGHT": [right]}.get(join.side, [left, right])
        # Warehouses disagree on where a star puts the keys.
        shared = [Column(key, [Lookup(key, [s]) for s in sides], placed=False) for key in keys]
        return [*shared, *without(left + right, keys)] if keys else left + right

    def _source(self, node: exp.Expr, scope: Scope) -> Shape:
        """Return the shape of a FROM item, and make its name visible in `scope`."""
        inner, name = node.args.get("this"), node.alias
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier | exp.Dot):
            shape = self._renamed(self._table(node, scope), node)
            name = name or node.name
        elif isinstance(node, exp.Subquery) and isinstance(inner, exp.Table | exp.Subquery):
            # `(a join b)`, not `(select ...)`.
            shape = self._renamed(self._source(node.this, scope), node)
        elif isinstance(node, exp.Pivot) and not node.expressions:
            shape = self._attributes(node.this, scope)
        elif isinstance(node, exp.Query | exp.Values | exp.Pivot):
            shape = self._renamed(self.query(node, scope), node)
        elif isinstance(inner, exp.Query):
            shape = self._renamed(self.query(inner, scope), node)
            name = name or inner.alias
        elif isinstance(node, exp.Table) and table_key(node) in self.tables:
            shape = self._table(node, scope)
        else:
            shape = self._function(node, scope)
        for pivot in node.args.get("pivots") or []:
            scope.tables[name.lower()] = shape
            shape = self._pivoted(shape, pivot, scope)
            name = pivot.alias or name
        scope.tables[name.lower()] = shape
        for join in node.args.get("joins") or []:
            shape = self._join(shape, join, scope)
        return shape

    def _attributes(self, node: exp.Expr, scope: Scope) -> Shape:
        """Return the shape of Redshift's `UNPIVOT object AS value [AT name]`."""
        value = node.this if isinstance(node, exp.AtIndex) else node
        if not isinstance(value, exp.Alias):
            return opaque("this form of UNPIVOT is not traced")
        names = [value.args["alias"], *([] if value is node else [node.expression])]
        origins: list[Origin] = [Computed(self._reads(value.this, scope))]
        return [Column(self._name(name), origins) for name in names]

    def _table(self, table: exp.Table, scope: Scope) -> Shape:
        if not table.db and (cte := scope.cte(table.name)) is not None:
            return cte
        key = table_key(table)
        if key in self.tables:
            return [Star(self.tables[key])]
        return opaque(f"it reads {'.'.join(key)}, which is not a ref or a source", foreign=True)

    def _function(self, node: exp.Expr, scope: Scope) -> Shape:
        call = node if isinstance(node, exp.Unnest) else node.this
        origins = self._reads(call, scope)
        if not origins and not call.find(exp.Unnest, exp.GenerateSeries, exp.Explode):
            origins = [Gap("it reads a table function", foreign=True)]
        names = self._column_list(node)
        if isinstance(call, exp.Inline):
            origins = self._reads(call.this, scope)
            some = field_of(origins, [SOME_FIELD])
            return [Column(name, some) for name in names] or _spread(origins)
        if not isinstance(call, exp.Unnest):
            return [Column(name, origins) for name in names] or [Unnamed(origins)]
        if isinstance(offset := call.args.get("offset"), exp.Identifier):
            names.append(self._name(offset))
        # Arrays that are unnested side by side each fill one column.
        arrays = [self._reads(array, scope) for array in call.expressions]
        return [
            Column(name, arrays[i] if i < len(arrays) else origins)
            for i, name in enumerate(names or filter(None, [node.alias]))
        ] or [Unnamed(origins, fields=self.dialect.UNNEST_COLUMN_ONLY)]

    def _renamed(self, shape: Shape, node: exp.Expr) -> Shape:
        """Apply the column list of `node`'s alias, as in `t(a, b)`."""
        names = self._column_list(node)
        if not names:
            return shape
        try:
            columns = self._in_order(shape)
        except UnlistedError as error:
            return [Column(name, [Gap(str(error))]) for name in names]
        renamed = [Column(name, [c]) for name, c in zip(names, columns, strict=False)]
        return [*renamed, *columns[len(names) :]]

    def _column_list(self, node: exp.Expr) -> list[str]:
        alias = node.args.get("alias")
        return [self._name(c) for c in alias.columns] if isinstance(alias, exp.TableAlias) else []

    def _in_order(self, shape: Shape) -> list[Column]:
        columns = self.expand(shape)
        if not all(column.placed for column in columns):
            raise UnlistedError(
                "columns are matched by position after USING, REPLACE or RENAME; name them"
            )
        return columns

    def _name(self, node: exp.Expr) -> str:
        """Return an identifier as the warehouse stores it."""
        if not node.args.get("quoted"):
            strategy = self.dialect.normalization_strategy
            if strategy is NormalizationStrategy.UPPERCASE:
                return node.name.upper()
            if strategy is NormalizationStrategy.LOWERCASE:
                return node.name.lower()
        return node.name


def _spread(struct: list[Origin]) -> Shape:
    """Return a struct's fields as columns."""
    names = field_names(struct)
    if names is None:
        return [Unnamed(struct, fields=True)]
    return [Column(name, field_of(struct, [name])) for name in names]


def _is_struct_value(select: exp.Select) -> bool:
    """Report whether this is a SELECT AS STRUCT in an expression. In FROM it yields columns."""
    around = select.parent
    while isinstance(around, exp.Subquery | exp.SetOperation):
        around = around.parent
    as_table = around is None or isinstance(around, exp.From | exp.Join | exp.CTE)
    return select.text("kind") == "STRUCT" and not as_table


def _follows_comma(join: exp.Join) -> bool:
    earlier = join.parent.args["joins"][: join.index] if join.parent else []
    return any(not (j.method or j.args.get("on") or j.args.get("using")) for j in earlier)


def _belongs(part: Origin, table: Shape) -> bool:
    if isinstance(part, Star):
        return any(isinstance(other, Star) and other.nodes == part.nodes for other in table)
    return part in table
