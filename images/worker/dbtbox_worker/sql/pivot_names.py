"""The names that each warehouse gives to the columns of a PIVOT."""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPARK = ("databricks", "spark", "spark2")
_KNOWN = ("bigquery", "duckdb", "redshift", "snowflake", *_SPARK)


def pivot_name(
    dialect: str,
    values: Sequence[exp.Expr],
    aggregate: exp.Expr,
    stored: Callable[[exp.Expr], str],
    *,
    alone: bool,
) -> str | None:
    """Return the name of one aggregate's column for `values`, or None if it isn't sure.

    `stored` spells an identifier as the warehouse does. The aggregate may be `alone` in its PIVOT.
    """
    labels = [_label(dialect, value, stored) for value in values]
    if not all(labels):
        return None
    name = "_".join(filter(None, labels))
    if isinstance(aggregate, exp.Alias) and not (alone and dialect in _SPARK):
        alias = stored(aggregate.args["alias"])
        if dialect not in _KNOWN:
            return None
        if dialect == "bigquery":
            return f"{alias}_{name}"
        return f"{name}_{alias}" if name else alias
    if not (alone and name):
        return None  # The name holds the warehouse's own rendering of the call.
    return f"_{name}" if dialect == "bigquery" and name.isdigit() else name


def _label(dialect: str, value: exp.Expr, stored: Callable[[exp.Expr], str]) -> str | None:
    if isinstance(value, exp.PivotAlias | exp.Alias):
        return stored(value.args["alias"])
    if isinstance(value, exp.Column) and dialect in ("duckdb", "fabric", "tsql"):
        return value.name
    if dialect == "duckdb":
        if isinstance(value, exp.Tuple):
            labels = [_label(dialect, item, stored) for item in value.expressions]
            return "_".join(filter(None, labels)) if all(labels) else None
        if isinstance(value, exp.Null | exp.Boolean):
            return "NULL" if isinstance(value, exp.Null) else value.sql().lower()
    if dialect not in _KNOWN or not isinstance(value, exp.Literal):
        return None
    if not value.is_string:
        return value.name if re.fullmatch(r"0|[1-9][0-9]*", value.name) else None
    if dialect == "snowflake":
        return None if "'" in value.name else f"'{value.name}'"
    if dialect == "bigquery" and not _WORD.fullmatch(value.name):
        return None
    return value.name.lower() if dialect == "redshift" else value.name
