"""CTE previews, run on DuckDB."""

import random

import duckdb
import pytest

from dbtbox_worker.sql.cte import CTEError, UnknownCTEError, select_cte

PREVIEWS = [
    ("with a as (select 1), b as (select 2) select 3", "a", [1]),
    ("with a as (select 1 x), b as (select x + 1 from a) select 3", "B", [2]),
    ("with a as (select 1), b as (select nope from nowhere) select 3", "a", [1]),
    ("with recursive a(n) as (select 1 union select n + 1 from a where n < 2) from a", "a", [1, 2]),
    ("with a as materialized (select 1), b as not materialized (select 2) select 3", "b", [2]),
    ("with a (x, y) as (select 1, 5), b (z) as (select y from a) select 3", "b", [5]),
    ('with "My ""CTE""" as (select 1) select 3', 'My "CTE"', [1]),
    ("-- with z as (\r\nwith /* ) */ a as (select 1 -- )\r\n) -- ,\r\nselect 3;", "a", [1]),
    ("with a as (select 'é😀), b as ('), b as (select $$)$$) select 3", "b", [")"]),
    ("with a as (with b as (select 1) from b), b as (select 2) select 3", "b", [2]),
    ("with final as (select 1), source as (select 2) (select 3) union (select 4)", "source", [2]),
    ("(with a as (select 1) select 3)", "a", [1]),
    (
        "with recursive a(k) using key (k) as (select 1 union all select k from a where false),"
        " b as (select 2) select 3",
        "b",
        [2],
    ),
]


@pytest.mark.parametrize(("sql", "name", "want"), PREVIEWS)
def test_preview_gives_the_ctes_rows(sql: str, name: str, want: list[object]) -> None:
    assert [row[0] for row in duckdb.execute(select_cte(sql, name, "duckdb")).fetchall()] == want


def test_text_is_cut_not_rewritten() -> None:
    head = "WITH  a AS (SELECT x::INT /* why */ ?? odd syntax)"
    assert select_cte(head + " select 1", "a", "duckdb") == head + "\nselect * from a"


def test_cycle_clause_stays_with_its_cte() -> None:
    head = "with recursive a as (select 1) cycle x, y set seen using path, b as (select 2)"
    assert select_cte(head + " select 1", "a", "postgres") == head + "\nselect * from a"


def test_exact_case_wins() -> None:
    sql = 'with "Ab" as (select 1), ab as (select 2) select 3'
    assert select_cte(sql, "Ab", "postgres").endswith('from "Ab"')
    with pytest.raises(CTEError, match="pick one"):
        select_cte(sql, "AB", "postgres")


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("with __dbt__cte__e as (select 1), a as (with x as (select 1) from x) select 1", ["a"]),
        ("select * from (with x as (select 1) from x)", []),
        ("", []),
    ],
)
def test_unknown_name_lists_the_authors_ctes(sql: str, names: list[str]) -> None:
    with pytest.raises(UnknownCTEError) as caught:
        select_cte(sql, "x", "duckdb")
    assert caught.value.names == names


def test_damaged_sql_gives_a_preview_or_a_cte_error() -> None:
    rng = random.Random(1)
    for _ in range(2000):
        sql, name, _ = rng.choice(PREVIEWS)
        start = rng.randrange(len(sql))
        damaged = sql[:start] + sql[start + rng.randrange(30) :]
        try:
            assert "\nselect * from " in select_cte(damaged, name, "duckdb")
        except CTEError:
            continue
