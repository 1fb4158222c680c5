"""A seed as a query over its CSV file, for reading one without loading it."""

from typing import Any

from dbt.context.providers import generate_runtime_model_context

from dbtbox_worker.project import Project


def seed_query(project: Project, node: Any, limit: int | None = None) -> str:
    """Return a query for the seed's rows, with the names and types that `dbt seed` gives."""
    adapter = project.adapter
    context = generate_runtime_model_context(node, project.config, project.manifest)
    table = context["load_agate_table"]()
    casts = []
    for index, name in enumerate(table.column_names):
        kind = node.config.column_types.get(name) or adapter.convert_type(table, index)
        alias = adapter.quote_seed_column(name, node.config.quote_columns)
        casts.append(f"cast(c{index} as {kind}) as {alias}")
    rows = [[_literal(value) for value in row] for row in table.rows[:limit]]
    values = ",\n".join(f"({', '.join(row)})" for row in rows or [["null"] * len(casts)])
    names = ", ".join(f"c{index}" for index in range(len(casts)))
    empty = "" if rows else " where 1 = 0"
    return f"select {', '.join(casts)}\nfrom (values\n{values}\n) as seed ({names}){empty}"


def _literal(value: Any) -> str:
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"
