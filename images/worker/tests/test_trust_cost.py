"""What it costs to fingerprint a table and to trust it, in statements and in rows read."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from workshop import Workshop, names

import dbtbox_worker
from dbtbox_worker.asif import stamps
from dbtbox_worker.warehouse import duckdb_hooks

TABLE = "{{ config(materialized='table') }} "
MANY = 500_000
FILES = {
    "dbt_project.yml": "name: shop\nprofile: bikeshare",
    "models/raw.yml": "sources: [{name: raw, schema: main, tables: "
    "[{name: raw_many}, {name: raw_some}, {name: raw_wide}, {name: raw_view}]}]",
    "models/large.sql": TABLE + f"select range as id from range({MANY})",
    "models/passing.sql": "{{ config(materialized='ephemeral') }} from {{ ref('large') }}",
    "models/below_large.sql": TABLE + "select max(id) as id from {{ ref('passing') }}",
    "seeds/long.csv": "id\n" + "".join(f"{n}\n" for n in range(5000)),
} | {
    f"models/of_{name}.sql": TABLE
    + f"select max(id) as id from {{{{ source('raw', 'raw_{name}') }}}}"
    for name in ("many", "some", "wide", "view")
}
SOURCES = f"""
create table raw_many as select range as id from range({MANY});
create table raw_some as select range as id from range(1000);
create table raw_wide as select range as id, repeat('x', 100) as text from range(1000);
create view raw_view as select max(id) as id from raw_many;
"""
UNCHECKED = {"large", "below_large", "of_many", "of_wide", "of_view"}


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Workshop]:
    empty = tmp_path_factory.mktemp("empty")
    shop = Workshop(tmp_path_factory.mktemp("built") / "project", empty)
    for name, text in FILES.items():
        shop.write(name, text)
    shop.sql(SOURCES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stamps, "_MAX_DUCKDB_BYTES", 20_000)
        shop.build()
        yield shop


@pytest.fixture
def shop(built: Workshop, tmp_path: Path) -> Workshop:
    return built.copy(tmp_path / "project")


@pytest.fixture
def sent(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """Every statement that reaches DuckDB."""
    statements: list[str] = []
    monkeypatch.setattr(duckdb_hooks, "fetch_for", lambda _, __, sql: statements.append(sql))
    return statements


def rows_read(shop: Workshop, statements: list[str]) -> int:
    """Run the statements again, and add up the rows that their scans gave."""

    def scanned(step: Any) -> int:
        own = step["intermediate_rows"] if step["type"] == "TABLE_SCAN" else 0
        return int(own + sum(map(scanned, step.get("children", ()))))

    plans = (shop.sql(f"explain (analyze, format json) {sql}")[0][1] for sql in statements)
    return sum(scanned(step) for plan in plans for step in json.loads(plan)["operator"])


def show(shop: Workshop, models: set[str]) -> Any:
    picks = (f"select '{name}', max(id) from {{{{ ref('{name}') }}}}" for name in sorted(models))
    return shop.once("show", sql=" union all ".join(picks) + " order by 1")


def test_what_is_too_large_to_check_costs_no_more_than_inlining(
    shop: Workshop, sent: list[str]
) -> None:
    answer, statements = show(shop, UNCHECKED), sent.copy()
    sent.clear()
    assert names(list(shop.fingerprints)) >= UNCHECKED
    shop.fingerprints = {}
    assert show(shop, UNCHECKED) == answer
    assert sent == statements


def test_no_change_to_a_table_of_any_size_is_missed(shop: Workshop) -> None:
    asked = {*UNCHECKED, "of_some", "long"}
    assert names(show(shop, asked)["trusted"]) == {"of_some", "long"}
    for table in ("raw_many", "raw_some", "raw_wide", "large", "long"):
        shop.sql(f"update {table} set id = 7000000 where id = 999")
    assert dict(show(shop, asked)["rows"]) == {
        **dict.fromkeys(("of_many", "of_some", "of_wide", "of_view"), 7000000),
        **dict.fromkeys(("large", "below_large"), MANY - 1),
        "long": 4999,
    }


def test_a_base_does_not_vouch_for_a_large_table_that_dbtbox_built(
    built: Workshop, shop: Workshop
) -> None:
    shop.write("models/new.sql", "from {{ ref('large') }} union from {{ ref('below_large') }}")
    answer = shop.once("diff", models=["new"], base=shop.base(built), vouch=True)
    assert answer["trusted"] == []


def test_a_source_that_has_grown_large_is_not_hashed(shop: Workshop, sent: list[str]) -> None:
    shop.sql("insert into raw_some from raw_many")
    assert show(shop, {"of_some"})["trusted"] == []
    *checks, _ = sent
    assert 0 < rows_read(shop, [sql for sql in checks if "raw_some" in sql]) < MANY / 50
    assert not any('"of_some"' in sql for sql in checks)  # its source has settled the question


def test_a_fingerprint_of_the_first_release_is_read_and_not_trusted(
    shop: Workshop, sent: list[str]
) -> None:
    code, *_ = shop.fingerprints["model.shop.of_some"].split(":")
    shop.fingerprints = {"model.shop.of_some": f"{code}:{'0' * 64}"}
    answer = show(shop, {"of_some"})
    assert (answer["rows"], answer["trusted"], len(sent)) == ([["of_some", 999]], [], 1)


def test_a_build_reads_little_of_large_tables_and_nothing_of_others(
    shop: Workshop, sent: list[str]
) -> None:
    shop.build(models="of_many large")
    checks = [sql for sql in sent if sql.startswith("select") and '"main".' in sql]
    assert 0 < rows_read(shop, checks) < MANY / 50
    assert all('"raw_many"' in sql or '"large"' in sql for sql in checks)


def test_a_build_takes_fingerprints_without_sqlglot(
    shop: Workshop, monkeypatch: pytest.MonkeyPatch
) -> None:
    for package in ("asif", "sql"):
        monkeypatch.setattr(dbtbox_worker, package, getattr(dbtbox_worker, package))
        for name in list(sys.modules):
            if name.startswith(f"dbtbox_worker.{package}"):
                monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "sqlglot", None)  # its import now fails
    shop.fingerprints = {}
    shop.build(models="of_some")
    assert list(shop.fingerprints) == ["model.shop.of_some"]
