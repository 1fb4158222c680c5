"""Row limits for warehouses that bill by the work done."""

import pytest

from dbtbox_worker.sql.limit import with_limit


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "redshift", "snowflake"])
@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("select credit_limit from t", "select credit_limit from t"),
        ("select ';' as a; -- done", "select ';' as a"),
        ("select a from t order by a -- limit 3", "select a from t order by a"),
        ("select * from (select 1 limit 9) as t", "select * from (select 1 limit 9) as t"),
        ("select 1 union all select 'é'", "select 1 union all select 'é'"),
        ("select 1 limit 1; select 2;;", "select 1 limit 1; select 2"),
    ],
)
def test_a_query_gets_a_limit(dialect: str, sql: str, kept: str) -> None:
    assert with_limit(sql, 6, dialect) == f"{kept}\nlimit 6"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", "select a from t limit 10;"),
        ("snowflake", "select top 5 a from t"),
        ("snowflake", "select a from t fetch first 5 rows only"),
        ("snowflake", "select 1 union all select 2 limit 1"),
        ("snowflake", "show tables"),
        ("snowflake", "select 'not closed"),
        ("snowflake", "-- nothing"),
        ("redshift", "select a from t offset 5"),
        ("bigquery", "from t |> limit 3"),
        ("tsql", "select a from t"),
    ],
)
def test_anything_else_runs_as_written(dialect: str, sql: str) -> None:
    assert with_limit(sql, 6, dialect) == sql
