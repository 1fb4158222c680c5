"""What a diff compares with, what it leaves out, and the failures of a build that it foresees."""

import random

import pytest
from workshop import Workshop, names

from dbtbox_worker.asif.diff import Comparison, Options
from dbtbox_worker.errors import JobError

DAILY = "models/marts/daily_revenue.sql"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("built") / "project")
    shop.sql("create table events as select 1 as id, 1 as day, 'a' as word union select 2, 2, 'b'")
    shop.write("models/raw.yml", "sources: [{name: raw, schema: main, tables: [{name: events}]}]")
    shop.write(
        "models/log.sql",
        "{{ config(materialized='incremental', unique_key='id') }} "
        "select id, day, word from {{ source('raw', 'events') }} "
        "{% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}",
    )
    shop.build()
    return shop


@pytest.fixture
def shop(built, tmp_path):
    return built.copy(tmp_path / "project")


def counts(diff):
    return diff["added"], diff["removed"], diff["changed"]


def test_drift_is_no_change_against_the_base_and_a_warning_against_the_table(built, shop):
    shop.sql("insert into events values (3, 3, 'c')")
    shop.edit("models/log.sql", "id, day", "id + 0 as id, day")
    with shop.load() as worker:
        [same] = shop.ask(worker, "diff", base=shop.base(built), against_base=True)["diffs"]
        assert not worker.loader.project.events.take_warnings()
        [grown] = shop.ask(worker, "diff", base=shop.base(built))["diffs"]
        [warning] = worker.loader.project.events.take_warnings()
    assert (counts(same), counts(grown), grown["key"]) == ((0, 0, 0), (1, 0, 0), ["id"])
    assert "log has drift" in warning


def test_the_next_run_is_what_dbt_then_does(shop):
    shop.sql("insert into events values (3, 3, 'c'); update events set word = 'new'")
    [diff] = shop.once("diff", models=["log"], next_run=True)["diffs"]
    shop.stock("run", "-s", "log")
    assert shop.sql("select id, word from log order by id") == [(1, "a"), (2, "new"), (3, "new")]
    assert (counts(diff), diff["rows_after"]) == ((1, 0, 1), 3)
    assert diff["sample"][0]["after"] == {"id": 2, "word": "new"}


def test_where_and_ignore_columns_narrow_a_diff(shop):
    shop.edit("models/log.sql", "day, word", "day + 1 as day, upper(word) as word, 1 as extra")
    with shop.load() as worker:

        def diff(**args):
            return shop.ask(worker, "diff", models=["log"], **args)["diffs"][0]

        narrow = diff(where="id = 1 -- the first", ignore_columns=["DAY", "extra"])
        assert (narrow["columns_changed"], narrow["columns_added"]) == ({"word": 1}, [])
        for bad, cause in (
            ({"where": "nope = 1"}, "nope"),
            ({"where": "true) or (true"}, "not one condition"),
            ({"ignore_columns": ["wrod"]}, "'wrod'"),
        ):
            with pytest.raises(JobError, match=cause):
                diff(**bad)


def test_a_model_that_would_not_build_is_named_by_diff_and_by_test(shop):
    shop.edit(DAILY, "max(ride_date)", "max(ride_dat)")
    shop.write("models/strict.sql", "select 1 as id, 2 as extra")
    shop.write(
        "models/strict.yml",
        "models: [{name: strict, config: {contract: {enforced: true}, materialized: table}, "
        "columns: [{name: id, data_type: int, data_tests: [unique]}]}]",
    )
    with shop.load() as worker:
        broken = shop.ask(worker, "diff", models=["strict", "daily_revenue"])["broken"]
        results = shop.ask(worker, "test", models=["strict", "daily_revenue"])["results"]
    assert [b["error"]["file"] for b in broken] == [DAILY, "models/strict.sql"]
    assert "ride_dat" in broken[0]["error"]["message"]
    assert "extra" in broken[1]["error"]["message"]
    failed = [r["unique_id"] for r in results if r["status"] == "error"]
    assert names(failed) == {"strict", "daily_revenue"}


def test_what_a_hook_makes_is_named_as_a_gap(shop):
    shop.sql("create table audit as select 1 as n; create macro twice(x) as 2 * x")
    hook = "{{ config(post_hook='create or replace table main.audit as select 2 as n') }}"
    shop.write("models/maker.sql", hook + "select 1 as id")
    shop.edit("dbt_project.yml", "vars:", "on-run-start: create macro twice(x) as 3 * x\nvars:")
    gaps = shop.once("show", sql="select twice(n) from main.audit")["not_inlined"]
    assert [gap["reason"].split(",")[0] for gap in gaps] == ["it makes audit", "it makes twice"]


def test_numbers_are_equal_within_the_tolerance_and_no_further(shop):
    dice = random.Random(13)

    def table(rows):
        cells = ", ".join(f"({key}, {key % 3}, {value!r}::double)" for key, value in rows)
        return f"select * from (values {cells}) as t (id, kind, x)"

    with shop.load() as worker:
        project = worker.loader.project

        def compare(before, after, key, **options):
            return Comparison(project, before, after, Options(**options)).run("m", key)

        for _ in range(10):
            old = [(i, dice.uniform(-1e6, 1e6)) for i in range(20)]
            moved = set(dice.sample(range(20), dice.randint(0, 4)))
            new = [(i, x * (1 + (1e-8 if i in moved else 1e-13))) for i, x in old]
            before, after = table(old), table(new)
            keyed = compare(before, after, ["id"])
            assert {row["before"]["id"] for row in keyed["sample"]} == moved
            assert counts(keyed) == (0, 0, len(moved))
            assert counts(compare(before, after, [])) == (len(moved), len(moved), 0)
            assert counts(compare(before, after, ["id"], tolerance=0)) == (0, 0, 20)
            assert counts(compare(before, after, ["id"], tolerance=1e-7)) == (0, 0, 0)
        scaled = compare(
            "select 1 as id, 11.00 as n, 1 as m", "select 1 as id, 11.0 as n, 2 as m", ["id"]
        )
        assert scaled["sample"][0]["after"] == {"id": 1, "m": 2}
        odd = compare(
            "select 1 as id, 'nan'::double as x", "select 1 as id, 1::double as x", ["id"]
        )
        assert counts(odd) == (0, 0, 1)
        project.warehouse.release()
