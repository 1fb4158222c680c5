"""Reading compiled SQL: column lineage and CTE previews. It knows sqlglot, never dbt."""
