"""Unit tests in a job that can't write.

dbt creates an empty temporary table to learn the types of a model's columns. A read-only DuckDB
allows that. Elsewhere an empty query gives the same types.
"""

import re
from typing import Any

from dbtbox_worker.project import Project
from dbtbox_worker.relations import query_columns

MATERIALIZATION = "macro.dbt.materialization_unit_default"
_AS_TABLE = "adapter.get_column_schema_from_query(sql, as_table=True)"
_EDITS = {
    r"\{% do run_query\(get_create_table_as_sql\(True, temp_relation, .*%\}": "",
    r"(?<=set columns_in_relation = )[\w.]+\(temp_relation\)": _AS_TABLE,
    r"\{% do adapter\.drop_relation\(temp_relation\) %\}": "",
}


def why_not_run(test: Any) -> str:
    """Say why a unit test is left out where `make_read_only` fails."""
    return (
        "Here a unit test needs a temporary table, and this job is read-only. A person "
        f"can run it with `dbtbox test --hooks --select unit_test:{test.name}`."
    )


def make_read_only(project: Project) -> bool:
    """Report whether unit tests can now run without a write."""
    adapter = project.adapter
    if adapter.type() == "duckdb":
        return True
    if not project.warehouse.has_typed_results:
        return False
    macro = project.manifest.find_materialization_macro_by_name(
        project.config.project_name, "unit", adapter.type()
    )
    if macro.unique_id != MATERIALIZATION:
        return False
    text = macro.macro_sql
    if _AS_TABLE in text:
        return True
    for pattern, replacement in _EDITS.items():
        text, count = re.subn(pattern, replacement, text)
        if count != 1:  # a dbt that does it in another way
            return False

    stock = adapter.get_column_schema_from_query

    def columns(sql: str, *, as_table: bool = False) -> Any:
        if not as_table:  # a contract is checked by the adapter's own names for types
            return stock(sql)
        return [adapter.Column(*each) for each in query_columns(project, sql)]

    macro.macro_sql, adapter.get_column_schema_from_query = text, columns
    return True
