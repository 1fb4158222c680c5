"""Text as a literal, which each dialect escapes in its own way."""


def standard_literal(text: str) -> str:
    """Return the SQL for a text, where a backslash is no escape, as in Postgres."""
    return "'" + text.replace("'", "''") + "'"


def literal(text: str | None, dialect: str) -> str:
    """Return the SQL for a text, or for null."""
    from sqlglot import exp  # it is slow to import

    sql = "null" if text is None else exp.Literal.string(text).sql(dialect)
    # Spark fills in ${name} even inside a string, and joins strings that are side by side.
    return sql.replace("${", "$' '{") if dialect in ("databricks", "spark") else sql
