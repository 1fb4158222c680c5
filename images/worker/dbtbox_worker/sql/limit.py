"""Gives a query a row limit, so that a warehouse that bills for it doesn't work out every row."""

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

_HAVE_LIMIT = ("bigquery", "databricks", "redshift", "snowflake", "spark")


def with_limit(sql: str, limit: int, dialect: str) -> str:
    """Add a limit to the last statement, unless it has one or may not take one."""
    if dialect not in _HAVE_LIMIT:
        return sql
    try:
        parsed = sqlglot.parse(sql, dialect=dialect)
        tokens = sqlglot.tokenize(sql, dialect=dialect)
    except (SqlglotError, RecursionError):  # only the warehouse can say that it is wrong
        return sql
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    if not statements or not isinstance(query := statements[-1], exp.Query):
        return sql
    if any(query.args.get(clause) for clause in ("limit", "offset", "locks")):
        return sql
    end = max(token.end for token in tokens if token.token_type is not TokenType.SEMICOLON)
    return f"{sql[: end + 1]}\nlimit {limit:d}"
