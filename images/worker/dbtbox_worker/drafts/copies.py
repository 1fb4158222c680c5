"""Which upstream columns an output is a plain copy of, under any name.

Lineage counts every column that an expression reads. So each computed value is first replaced by
a parameter, at which a trace stops.
"""

from sqlglot import exp

from dbtbox_worker.sql.catalog import Catalog, Certainty, Project, parser_for
from dbtbox_worker.sql.shape import Lookup, Ref

_FROM = (exp.From, exp.Join, exp.Lateral, exp.Pivot)


class Copies:
    """Takes single steps upstream, along the columns that no expression changes."""

    def __init__(self, project: Project, dialect: str) -> None:
        parse = parser_for(dialect)
        self._catalog = Catalog(
            project, dialect, parse=lambda sql: [_masked(each.copy()) for each in parse(sql)]
        )

    def originals(self, ref: Ref) -> list[Ref]:
        """Return the parents' columns that give all of a column's values, or else none."""
        shape = self._catalog.shape(ref.unique_id)
        if shape is None:
            return []
        found = []
        for end in self._catalog.sources(Lookup(ref.column, [shape])):
            if not isinstance(end, Ref):
                return []
            match = self._catalog.find(*end)
            if match.certainty is Certainty.ABSENT:
                return []
            found.append(Ref(end.unique_id, match.name))
        return found


def _masked(statement: exp.Expr) -> exp.Expr:
    for select in list(statement.find_all(exp.Select)):
        clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
        tables = {clause.this.alias_or_name.lower() for clause in clauses if clause}
        select.set("expressions", [_masked_item(item, tables) for item in select.expressions])
    for star in list(statement.find_all(exp.Star)):
        for alias in star.args.get("replace") or ():
            alias.set("this", _computed())
    for row in list(statement.find_all(exp.Values)):
        for cells in row.expressions:
            cells.set("expressions", [_computed() for _ in cells.expressions])
    for value in list(statement.find_all(exp.Column, exp.Literal)):
        # What a function in FROM is given, such as an array to unnest.
        if isinstance(value.find_ancestor(exp.Select, *_FROM), _FROM):
            value.replace(_computed())
    return statement


def _masked_item(item: exp.Expr, tables: set[str]) -> exp.Expr:
    value = item.unalias().unnest()
    if isinstance(value, exp.Star) or item.find(exp.Columns):
        return item
    # Any other qualifier is a struct, and a table's bare name may be its whole row.
    if isinstance(value, exp.Column) and (
        value.table.lower() in tables if value.table else value.name.lower() not in tables
    ):
        return item
    if isinstance(item, exp.Column | exp.Dot) and item.is_star:
        return exp.Columns(this=exp.Star())
    if isinstance(item, exp.Aliases):
        item.set("this", _computed())
        return item
    name = item.args.get("alias") or exp.to_identifier(item.output_name or "?")
    return exp.Alias(this=_computed(), alias=name)


def _computed() -> exp.Expr:
    return exp.Parameter(this=exp.var("computed"))
