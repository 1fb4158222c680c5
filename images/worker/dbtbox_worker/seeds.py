"""A seed as a query over its CSV file, for reading one without loading it."""

import csv
import decimal
import shlex
from typing import Any

from dbt.context.providers import generate_runtime_model_context

from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project

# The Postgres gateway takes 2 MiB of SQL, some of which the rest of a statement needs.
_MAX_POSTGRES_BYTES = (2 << 20) - (64 << 10)

# What reads a field as a BigQuery load does, where a cast would not.
_BIGQUERY_READERS = {
    "BYTES": "from_base64({})",
    "FLOAT": "cast({} as float64)",
    "GEOGRAPHY": "st_geogfrom({})",
    "JSON": "parse_json({})",
}


def seed_query(project: Project, node: Any, limit: int | None = None) -> str:
    """Return a query for the seed's rows, with the names and types that `dbt seed` gives."""
    adapter = project.adapter
    context = generate_runtime_model_context(node, project.config, project.manifest)
    table = context["load_agate_table"]()
    declared = context.get(f"{project.kind}__seed_column_type", str)
    names, kinds = [], []
    for index, name in enumerate(table.column_names):
        kind = node.config.column_types.get(name)
        kinds.append(declared(kind) if kind else adapter.convert_type(table, index))
        names.append(adapter.quote_seed_column(name, node.config.quote_columns))
    if chosen := project.seed_columns(node):
        names, kinds = [name for name, _ in chosen], [kind for _, kind in chosen]

    if project.kind == "bigquery":
        rows, readers = (
            _fields(table.original_abspath, node.config.delimiter, limit),
            _BIGQUERY_READERS,
        )
    else:
        rows, readers = [[_text(value) for value in row] for row in table.rows[:limit]], {}
    where = "" if rows else " where 1 = 0"
    if rows and project.kind == "duckdb" and node.config.get("fast", True):
        source = _read_csv(table.original_abspath, node.config.delimiter, kinds, project.seed_nulls)
    elif rows and project.kind == "postgres":
        # One literal to a column, since parsing a row of VALUES takes far more memory.
        source = f"unnest({', '.join(map(_array, zip(*rows, strict=True)))})"
        _check_size(project, node, source, len(rows))
    else:
        source = _values(rows or [[None] * len(names)], project.kind)
    casts = ", ".join(
        f"{readers.get(kind.upper(), 'cast({} as {})').format(f'c{index}', kind)} as {name}"
        for index, (name, kind) in enumerate(zip(names, kinds, strict=True))
    )
    columns = ", ".join(f"c{index}" for index in range(len(names)))
    alias = "seed" if project.kind == "bigquery" else f"seed ({columns})"
    return f"select {casts}\nfrom {source} as {alias}{where}"


def _check_size(project: Project, seed: Any, sql: str, rows: int) -> None:
    from dbtbox_worker.warehouse.postgres import Postgres  # not every image has its driver

    if isinstance(project.warehouse, Postgres) and len(sql.encode()) > _MAX_POSTGRES_BYTES:
        # The command is not the hint, since of a test's error dbt keeps only the message.
        raise JobError(
            "limit_exceeded",
            f"The seed {seed.name} is too large to put in a query: its {rows:,} rows take more "
            "than the 2 MiB of SQL that a statement may have on Postgres. Once a person has "
            f"loaded it with `dbtbox seed --select {shlex.quote(seed.name)}`, its table is read.",
        )


def _values(rows: list[list[str | None]], adapter: str) -> str:
    """Return a table of text. BigQuery and Redshift have no VALUES to select from."""
    from dbtbox_worker.sql.dialects import dialect_for  # sqlglot is slow to import
    from dbtbox_worker.sql.literals import literal

    dialect = dialect_for(adapter)
    lines = [", ".join(literal(value, dialect) for value in row) for row in rows]
    if adapter == "redshift":
        return "(select " + "\nunion all select ".join(lines) + "\n)"
    if adapter == "bigquery":
        kind = f"struct<{', '.join(f'c{index} string' for index in range(len(rows[0])))}>"
        # A row of one value in brackets would be no struct.
        opening = "(" if len(rows[0]) > 1 else "struct("
        return f"unnest(array<{kind}>[\n{opening}" + f"),\n{opening}".join(lines) + ")\n])"
    return "(values\n(" + "),\n(".join(lines) + ")\n)"


def _fields(path: str, delimiter: str, limit: int | None) -> list[list[str | None]]:
    """BigQuery loads the file itself, and unlike dbt takes only an empty field for null."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        _, *rows = filter(None, csv.reader(file, delimiter=delimiter))
    return [[field or None for field in row] for row in rows[:limit]]


def _read_csv(path: str, delimiter: str, kinds: list[str], nulls: tuple[str, ...]) -> str:
    """dbt-duckdb has DuckDB read the file, which it does a little differently from dbt."""
    types = ", ".join(map(_literal, kinds))
    return (
        f"read_csv({_literal(path)}, header = true, delim = {_literal(delimiter)}, "
        f"nullstr = [{', '.join(map(_literal, nulls))}], types = [{types}])"
    )


def _text(value: Any) -> str | None:
    if isinstance(value, decimal.Decimal) and value.is_finite() and value == int(value):
        return str(int(value))  # dbt takes 1.0 for an integer, and Postgres's cast doesn't
    return None if value is None else str(value)


def _array(values: tuple[str | None, ...]) -> str:
    items = (
        "NULL" if value is None else '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        for value in values
    )
    return _literal("{" + ",".join(items) + "}") + "::text[]"


def _literal(value: str | None) -> str:
    return "null" if value is None else "'" + value.replace("'", "''") + "'"
