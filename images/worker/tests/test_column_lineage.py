"""Column lineage across several models: bounds, laziness, and saying what it can't tell."""

from collections.abc import Collection

import pytest
from fake_project import FakeProject

from dbtbox_worker.sql.column_lineage import (
    Direction,
    Lineage,
    UnknownColumnError,
    dialect_for,
    trace,
)


def diamond() -> FakeProject:
    return FakeProject(
        {
            "stg": "select id, cents as amount from raw",
            "other": "select id, label from raw",
            "west": "select id, amount as w from stg",
            "east": "select * from stg",
            "mart": "select w + east.amount as total, other.label from west, east, other",
            "report": "select total, label as title from mart",
        },
        {"raw": ["id", "cents", "label"], "west": ["id", "w"]},
    )


def edges(lineage: Lineage) -> list[str]:
    return sorted(f"{'.'.join(e.source)} > {'.'.join(e.target)}" for e in lineage.edges)


@pytest.mark.parametrize(
    ("node", "column", "direction"),
    [("report", "total", "upstream"), ("raw", "cents", "downstream"), ("stg", "amount", "both")],
)
def test_diamond_gives_each_column_once(node: str, column: str, direction: Direction) -> None:
    project = diamond()
    lineage = trace(project, "duckdb", node, column, direction)
    assert edges(lineage) == [
        "east.amount > mart.total",
        "mart.total > report.total",
        "raw.cents > stg.amount",
        "stg.amount > east.amount",
        "stg.amount > west.w",
        "west.w > mart.total",
    ]
    assert (lineage.columns[0], len(lineage.columns)) == ((node, column), 6)
    assert (lineage.unresolved, lineage.omitted) == ([], 0)
    assert len(project.compiled) == len(set(project.compiled))


def test_only_models_on_the_path_are_compiled() -> None:
    project = diamond()
    trace(project, "duckdb", "report", "total", "upstream")
    assert "other" not in project.compiled

    project = diamond()
    trace(project, "duckdb", "other", "label", "downstream")
    assert project.compiled == ["other", "mart", "report"]


def test_depth_bounds_each_direction() -> None:
    lineage = trace(diamond(), "duckdb", "west", "w", "both", depth=1)
    assert edges(lineage) == ["stg.amount > west.w", "west.w > mart.total"]


def test_limit_counts_what_it_leaves_out() -> None:
    project = FakeProject({f"m{i}": "select x from raw" for i in range(10)}, {"raw": ["x"]})
    lineage = trace(project, "duckdb", "raw", "x", "downstream", limit=4)
    assert (len(lineage.columns), len(lineage.edges), lineage.omitted) == (4, 3, 7)


def test_unknown_column_lists_the_real_ones() -> None:
    with pytest.raises(UnknownColumnError) as caught:
        trace(diamond(), "duckdb", "east", "amonut")
    assert caught.value.columns == ["id", "amount"]


def test_edited_sql_outranks_the_warehouse() -> None:
    project = FakeProject(
        {"a": "select 1 as k", "b": "select 2 as moved", "m": "select moved from a, b"},
        {"a": ["k", "moved"], "b": []},
    )
    assert edges(trace(project, "duckdb", "m", "moved")) == ["b.moved > m.moved"]


@pytest.mark.parametrize(
    ("sql", "known", "reason"),
    [
        ("select x from a, b", None, "more than one place"),
        ("select x from a, b", {"documented"}, "more than one place"),
        ("select 1 as x union all select * from a", {"x"}, "all the columns of a"),
        ("select x from a", ["y"], "a does not have"),
        ("select x from elsewhere.t", None, "elsewhere.t, which is not a ref"),
        ("select x from read_csv('f.csv')", None, "table function"),
        ("select x from a where (", None, "can't be parsed at line 1"),
        ("select x from a; select 1", None, "not a single query"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_doubt_is_named_and_gives_no_edge(
    sql: str, known: Collection[str] | None, reason: str
) -> None:
    lineage = trace(FakeProject({"m": sql}, {"a": known, "b": known}), "duckdb", "m", "x")
    assert lineage.edges == []
    assert any(reason in u.reason for u in lineage.unresolved), lineage.unresolved


def test_undocumented_column_passes_through_a_star() -> None:
    project = FakeProject({"s": "select * from a", "m": "select x from s"}, {"a": {"documented"}})
    lineage = trace(project, "duckdb", "m", "x")
    assert (edges(lineage), lineage.unresolved) == (["a.x > s.x", "s.x > m.x"], [])


def test_model_that_does_not_compile_spoils_only_its_branch() -> None:
    project = diamond()
    project.broken.add("west")
    lineage = trace(project, "duckdb", "stg", "amount", "downstream")
    assert ("report", "total") in lineage.columns
    assert lineage.unresolved == [("west", "*", "west does not compile: it needs a connection")]


def test_python_model_is_named_both_ways() -> None:
    project = FakeProject({"m": "select x from py"}, {"py": ["x"], "raw": ["x"]})
    project.reads["py"] = ["raw"]
    assert [u[:2] for u in trace(project, "duckdb", "m", "x").unresolved] == [("py", "x")]
    assert [u[:2] for u in trace(project, "duckdb", "raw", "x").unresolved] == [("py", "*")]


def test_tables_are_told_apart_by_their_whole_name() -> None:
    project = FakeProject(
        {"m": 'select t.x, e.y from "db"."one"."t", "db"."two"."t" u, __dbt__cte__eph e'},
        {"seed": ["x"], "source": None, "namesake": ["x"], "eph": ["y"]},
    )
    project.reads["m"] = list(project.tables)
    project.relations = {
        "seed": '"db"."one"."t"',
        "source": '"db"."one"."t"',
        "namesake": '"db"."two"."t"',
        "eph": "__dbt__cte__eph",
    }
    assert edges(trace(project, "postgres", "m", "x")) == ["seed.x > m.x", "source.x > m.x"]
    assert edges(trace(project, "postgres", "m", "y")) == ["eph.y > m.y"]


@pytest.mark.parametrize(
    ("adapter", "dialect"),
    [("duckdb", "duckdb"), ("snowflake", "snowflake"), ("sqlserver", "tsql"), ("unheard", "")],
)
def test_adapter_gives_its_dialect(adapter: str, dialect: str) -> None:
    assert dialect_for(adapter) == dialect


def test_endless_chain_of_stars_is_named_not_fatal() -> None:
    project = FakeProject({f"m{i + 1}": f"select * from m{i}" for i in range(1000)}, {"m0": ["x"]})
    (unresolved,) = trace(project, "duckdb", "m1000", "x", "upstream").unresolved
    assert "nested too deeply" in unresolved.reason
