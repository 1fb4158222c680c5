"""Which of its inputs' columns one query reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbtbox_worker.sql.catalog import Catalog, parser_for
from dbtbox_worker.sql.column_lineage import Tracer
from dbtbox_worker.sql.shape import Ref

_QUERY = "the model"


class Input(NamedTuple):
    """A table as the query spells it, with all its columns."""

    relation: str
    columns: list[str]


def columns_read(sql: str, dialect: str, inputs: Mapping[str, Input]) -> dict[str, list[str]]:
    """Return the columns that a query names or outputs, by input. If in doubt, return them all."""
    every = {key: each.columns for key, each in inputs.items()}
    parse = parser_for(dialect)
    try:
        if any(_reads_whole_rows(node) for statement in parse(sql) for node in statement.walk()):
            return every
    except (SqlglotError, RecursionError):
        return every
    graph = _OneQuery(sql, inputs)
    tracer = Tracer(graph, Catalog(graph, dialect, parse=parse))

    def is_read(ref: Ref) -> bool:
        return bool(tracer.uses(_QUERY, ref) or list(tracer.guarded(ref, tracer.downstream)))

    read = {key: [c for c in columns if is_read(Ref(key, c))] for key, columns in every.items()}
    return every if tracer.unresolved else read


def _reads_whole_rows(node: exp.Expr) -> bool:
    """Report whether a part of a query may depend on columns that nothing names or outputs."""
    if isinstance(node, exp.Select) and node.is_star:
        outer = node.parent
        while isinstance(outer, exp.Subquery) and not outer.alias:
            outer = outer.parent
        distinct = node.args.get("distinct")
        return isinstance(outer, exp.SetOperation) or bool(
            (distinct and not distinct.args.get("on")) or node.args.get("group")
        )
    if isinstance(node, exp.TableAlias) and node.columns:  # t(a, b) goes by position
        table = node.parent
        return isinstance(table, exp.Table) or (
            isinstance(table, exp.CTE | exp.Subquery) and table.this.is_star
        )
    if isinstance(node, exp.Star):
        return isinstance(node.parent, exp.Func) and not isinstance(node.parent, exp.Count)
    return isinstance(node, exp.Pivot | exp.Columns | exp.PositionalColumn)


@dataclass
class _OneQuery:
    """A graph of one query and its inputs."""

    text: str
    inputs: Mapping[str, Input]

    def parents(self, key: str) -> list[str]:
        return list(self.inputs) if key == _QUERY else []

    def children(self, key: str) -> list[str]:
        return [] if key == _QUERY else [_QUERY]

    def relation(self, key: str) -> str:
        return self.inputs[key].relation

    def sql(self, key: str) -> str | None:
        return self.text if key == _QUERY else None

    def columns(self, key: str) -> list[str] | None:
        return None if key == _QUERY else self.inputs[key].columns
