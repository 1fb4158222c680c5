"""Answers as if built, against real builds by stock dbt."""

import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest
from dbt_common.clients.jinja import template_cache
from workshop import Workshop, names

from dbtbox_worker import warmup
from dbtbox_worker.errors import JobError

RIDES, PLANS = "models/staging/stg_rides.sql", "models/staging/stg_plans.sql"
STATIONS, MART = "models/staging/stg_stations.sql", "models/marts/rides.sql"
TABLE = "{{ config(materialized='table') }}\n"
EDITS = [
    (RIDES, "where status <> 'cancelled'", "where id % {n} <> 0"),
    (RIDES, "bike_id,", "nullif(bike_id % {n}, 1) as bike_id,"),
    (RIDES, "id as ride_id", "nullif(id // 2, {n}) as ride_id"),
    (
        PLANS,
        "select * from renamed",
        "select * from renamed union all select * from renamed limit 4",
    ),
    (PLANS, "name as plan_name", "upper(name) as plan_name"),
    (STATIONS, "docks as dock_count", "docks - 10 * {n} as dock_count, {n} as extra"),
    (STATIONS, "district,", "case when id > {n} then district end as district,"),
    (STATIONS, "from source\n", "from source where id <> {n}\n"),
    (MART, "fares.started_at,\n", ""),
    (
        MART,
        "fares.duration_minutes,",
        "fares.duration_minutes::bigint + {n} % 2 as duration_minutes,",
    ),
    ("models/intermediate/int_ride_fares.sql", "included_minutes, 0)", "included_minutes, {n})"),
    ("models/marts/daily_revenue.sql", "count(*) as", "count(*) * {n} as"),
    ("macros/cents_to_euros.sql", "numeric(10, 2)", "numeric(12, {n})"),
    ("dbt_project.yml", "long_ride_minutes: 45", "long_ride_minutes: {n}"),
    ("seeds/raw_plans.csv", "1,single,100,15", "1,single,100,{n}.5"),
    ("seeds/raw_stations.csv", "Market Square", '"O\'Neil, ""{n}"""'),
    ("seeds/raw_rides.csv", "\n2,103,1,7", "\n2,,1,{n}9"),
]
MODELS = ["stg_rides", "stg_plans", "stg_stations", "rides", "station_activity", "daily_revenue"]


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Workshop:
    shop = Workshop(tmp_path_factory.mktemp("built") / "project")
    shop.build()
    return shop


@pytest.fixture
def shop(built: Workshop, tmp_path: Path) -> Workshop:
    return built.copy(tmp_path / "project")


def table(shop: Workshop, name: str) -> tuple[dict[str, str], list[dict[str, Any]]]:
    types = {row[0]: row[1] for row in shop.sql(f"describe {name}")}
    return types, [dict(zip(types, row, strict=True)) for row in shop.sql(f"from {name}")]


def expected_diff(old: Workshop, new: Workshop, name: str, key: list[str]) -> dict[str, Any]:
    """Compare two real tables the slow and obvious way."""
    (old_types, before), (new_types, after) = table(old, name), table(new, name)
    common = [column for column in new_types if column in old_types]

    def bag(rows: list[dict[str, Any]], columns: list[str]) -> Counter[tuple[Any, ...]]:
        return Counter(tuple(row[column] for column in columns) for row in rows)

    groups: dict[Any, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((before, after)):
        for row in rows:
            groups[tuple(row[column] for column in key)][side].append(row)
    both = [(b, a) for b, a in groups.values() if b and a and key]
    others = [column for column in common if column not in key]
    counts = {c: sum(bag(b, [c]) != bag(a, [c]) for b, a in both) for c in others}
    added, removed = (
        bag(after, common) - bag(before, common),
        bag(before, common) - bag(after, common),
    )
    return {
        "rows_before": len(before),
        "rows_after": len(after),
        "added": sum(not b for b, _ in groups.values()) if key else added.total(),
        "removed": sum(not a for _, a in groups.values()) if key else removed.total(),
        "changed": sum(bag(b, common) != bag(a, common) for b, a in both),
        "columns_changed": {column: n for column, n in counts.items() if n},
        "columns_added": [column for column in new_types if column not in old_types],
        "columns_removed": [column for column in old_types if column not in new_types],
        "columns_retyped": [
            {"name": c, "before": old_types[c], "after": new_types[c]}
            for c in common
            if old_types[c] != new_types[c]
        ],
    }


def rows_of(answer: dict[str, Any]) -> Counter[str]:
    return Counter(map(repr, answer["rows"]))


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_give_what_a_real_build_does(
    built: Workshop, shop: Workshop, tmp_path: Path, seed: int
) -> None:
    dice = random.Random(seed)
    # Each edit comes up in some round, beside others that are drawn at random.
    for name, old, new in dict.fromkeys([*EDITS[seed::8], *dice.sample(EDITS, seed % 3)]):
        shop.edit(name, old, new.format(n=dice.randint(2, 6)))
    if seed % 2:
        shop.fingerprints = {}
    real, untouched = shop.copy(tmp_path / "real"), shop.database.read_bytes()
    no_tests = ("--exclude-resource-types=test", "--exclude-resource-types=unit_test")
    assert all(r.status != "error" for r in real.stock("build", "--full-refresh", *no_tests))
    verdicts = {r.node.unique_id: (str(r.status), r.failures) for r in real.stock("test")}
    with real.load() as worker:
        tables = {m: real.ask(worker, "show", sql=f"from {m}", as_if_built=None) for m in MODELS}

    with shop.load() as worker:
        if seed % 4 < 2:  # as in a container that has waited
            for step in warmup.for_inlining(worker.loader.project):
                step()
        affected = shop.ask(worker, "diff", base=shop.base(built))
        for model in MODELS:
            by = {"models": [model]} if seed < 4 else {"sql": f"from {{{{ ref('{model}') }}}}"}
            shown = shop.ask(worker, "show", **by)
            assert shown["columns"] == tables[model]["columns"]
            assert rows_of(shown) == rows_of(tables[model])
        results = shop.ask(worker, "test")["results"]
        assert {r["unique_id"]: (r["status"], r["failures"]) for r in results} == verdicts
        diffs = shop.ask(worker, "diff", models=MODELS)["diffs"]
    assert shop.database.read_bytes() == untouched

    assert len(diffs) == len(MODELS)
    for diff in diffs:
        want = expected_diff(shop, real, diff["unique_id"].split(".")[2], diff["key"])
        assert {field: diff[field] for field in want} == want
        if any(value for field, value in want.items() if not field.startswith("rows_")):
            assert diff in affected["diffs"]


def test_awkward_models_are_inlined(shop: Workshop) -> None:
    ref = "{{ ref('%s') }}"
    long_list = ", ".join(map(str, range(12_000)))  # more tokens than sqlparse takes
    files = {
        "models/one.sql": "{{ config(alias='same', schema='a') }} select 1 as id -- the end",
        "models/two.sql": "{{ config(alias='same', schema='b') }} "
        "(with x as (select 2 as id) from x)",
        "models/climb.sql": "/* with */ -- a; comment\nWITH RECURSIVE up as (select id from "
        f"{ref % 'two'} union all select id + 1 from up where id < 4) select * from up",
        "models/named.sql": f"select climb.id, '{ref % 'one'}' as text from {ref % 'climb'} "
        f"where climb.id in ({long_list})",
        "models/starred.sql": "select {% for c in adapter.get_columns_in_relation(ref('named')) %}"
        "{{ c.name }} as x_{{ c.name }}, {% endfor %}{% if execute %}"
        "{{ run_query('select max(id) from ' ~ ref('climb'))[0][0] }}{% endif %} as top "
        f"from {ref % 'named'} -- {ref % 'climb'}",
        "models/exact.sql": TABLE + "select 1.255 as n",
        "models/exact.yml": "models: [{name: exact, config: {contract: {enforced: true}}, "
        "columns: [{name: n, data_type: 'decimal(4, 1)'}]}]",
        "seeds/many.csv": "id,word\n" + "".join(f"{i},w{i}\n" for i in range(12_000)),
    }
    for name, text in files.items():
        shop.write(name, text)
    one, two = ref % "one", ref % "two"
    cases = {
        f"select {one}.id, {two}.id from {one}, {two};": [[1, 2]],
        f"select x_id, x_text, top from {ref % 'starred'} order by 1 limit 1": [
            [2, '"bikeshare"."main_a"."same"', 4]
        ],
        "select same.id from MAIN_A.Same": [[1]],
        f"select count(*), max(m.id) from {ref % 'many'} m": [[12_000, 11_999]],
        f"from {ref % 'exact'}": [["1.3"]],
    }
    with shop.load() as worker:
        for sql, rows in cases.items():
            answer = shop.ask(worker, "show", sql=sql)
            assert (answer["rows"], answer["not_inlined"]) == (rows, [])
        assert shop.ask(worker, "show", models=["climb"], cte="UP")["rows"] == [[2], [3], [4]]
        with pytest.raises(JobError, match="its CTEs are up"):
            shop.ask(worker, "show", models=["climb"], cte="down")


def test_what_cannot_be_inlined_is_named(shop: Workshop) -> None:
    shop.sql("create table py as select 1 as id; create table again as select 2 as id")
    shop.edit(PLANS, "name as plan_name", "upper(name) as plan_name")
    shop.write("models/py.py", "def model(dbt, session):\n    return session.sql('select 9 as id')")
    shop.write("models/again.sql", TABLE + "select id from {{ this }}")
    shop.write("models/nosy.sql", "select count(*) as id from information_schema.tables")
    shop.write("models/hooked.sql", "{{ config(post_hook='select 1') }} select 3 as id")
    gaps = {
        "py": "Python",
        "plan_history": "snapshot",
        "again": "`this`",
        "nosy": "inspects",
        "hooked": "hooks",
    }
    with shop.load() as worker:
        for name, why in gaps.items():
            [gap] = shop.ask(worker, "show", sql=f"from {{{{ ref('{name}') }}}}")["not_inlined"]
            assert gap["unique_id"].endswith(name)
            assert why in gap["reason"]
            assert any(name in warning for warning in worker.loader.project.events.take_warnings())


def trusted(shop: Workshop, variables: str = "", also: tuple[str, ...] = ()) -> set[str]:
    """Return which of the tables, each read directly, are trusted."""
    asked = [*MODELS, "raw_rides", *also]
    sql = " union all ".join(f"select count(*) from {{{{ ref('{m}') }}}}" for m in asked)
    with shop.load(variables=variables) as worker:
        return names(shop.ask(worker, "show", sql=sql)["trusted"]) & set(asked)


ALL = {*MODELS, "raw_rides"}
AFTER_RIDES = {"stg_rides", "rides", "station_activity", "daily_revenue"}


def test_a_table_is_trusted_until_its_code_changes(shop: Workshop) -> None:
    assert trusted(shop) == ALL
    assert trusted(shop, "long_ride_minutes: 1") == set()
    shop.edit(RIDES, "'cancelled'", "'cancelled '")
    assert trusted(shop) == ALL - AFTER_RIDES


@pytest.mark.parametrize(
    ("statement", "doubted"),
    [
        ("drop table rides", {"rides"}),
        ("update rides set fare = fare + 1 where ride_id = 1", {"rides"}),
        ("create or replace view stg_plans as select 1 as plan_id", {"stg_plans"}),
        ("delete from raw_rides where id = 1", {"raw_rides", "stg_rides"}),
    ],
)
def test_a_table_that_another_program_changed_is_not_trusted(
    shop: Workshop, statement: str, doubted: set[str]
) -> None:
    shop.sql(statement)
    assert trusted(shop) == ALL - doubted


def test_a_fingerprint_needs_a_build_from_scratch_on_current_parents(shop: Workshop) -> None:
    shop.edit(RIDES, "where status <> 'cancelled'", "")
    shop.build(models="rides")
    assert trusted(shop) == ALL - AFTER_RIDES
    shop.edit("seeds/raw_rides.csv", "\n2,103", "\n2,104")
    shop.build()
    assert trusted(shop) == ALL - {"daily_revenue"}
    shop.build("--full-refresh", models="daily_revenue")
    assert trusted(shop) == ALL


def test_a_table_is_trusted_only_while_its_inputs_stay_the_same(shop: Workshop) -> None:
    shop.sql("create table loaded as select 1 as id")
    shop.write("models/more.yml", "sources: [{name: s, schema: main, tables: [{name: loaded}]}]")
    shop.write("models/copied.sql", TABLE + "select * from {{ source('s', 'loaded') }}")
    shop.write("models/timed.sql", TABLE + "select now() as t")
    shop.write("models/direct.sql", TABLE + "select * from main.loaded")
    new = ("copied", "timed", "direct")
    shop.build(models=" ".join(new))
    assert trusted(shop, also=new) == {*ALL, "copied"}
    shop.sql("update loaded set id = 2")
    assert trusted(shop, also=new) == ALL


def test_a_base_vouches_only_for_what_is_unchanged_from_it(built: Workshop, shop: Workshop) -> None:
    shop.fingerprints = {}
    shop.edit(PLANS, "name as", "name  as")
    answer = shop.once("diff", models=["rides"], base=shop.base(built), vouch=True)
    assert names(answer["trusted"]) == {"stg_rides", "stg_stations", "raw_plans"}
    assert not shop.once("diff", models=["rides"], base=shop.base(built))["trusted"]


def test_a_diff_without_a_key_counts_nulls_and_duplicates(shop: Workshop) -> None:
    rows = "select a, b::%s as b, '{\"k\": 1}'::json as j from (values %s) as t (a, b)"
    shop.sql("create table bag as " + rows % ("int", "(1, 2), (1, 2), (null, null), (3, 4)"))
    shop.write(
        "models/bag.sql", rows % ("text", "(1, 2), (null, null), (null, null), (null, null)")
    )
    shop.write("models/fresh.sql", "select 1 as id")
    shop.write("models/wrong.sql", "select absent from {{ ref('rides') }}")
    with shop.load() as worker:
        answer = shop.ask(worker, "diff", models=["bag", "fresh", "wrong"])
        with pytest.raises(JobError, match="'c' is not in both"):
            shop.ask(worker, "diff", models=["bag"], key=["c"])
        assert shop.ask(worker, "diff", models=MODELS, limit=1)["omitted"] == len(MODELS) - 1
    bag, fresh = answer["diffs"]
    assert (bag["added"], bag["removed"], bag["changed"], bag["key"]) == (2, 2, 0, [])
    assert bag["columns_retyped"] == [{"name": "b", "before": "INTEGER", "after": "VARCHAR"}]
    assert [row["change"] for row in bag["sample"]] == ["removed", "removed", "added"]
    assert (fresh["new"], fresh["added"], fresh["columns_added"]) == (True, 1, ["id"])
    assert names([entry["unique_id"] for entry in answer["broken"]]) == {"wrong"}


def test_impact_finds_what_dbt_overlooks_and_what_read_a_column(
    built: Workshop, shop: Workshop
) -> None:
    shop.edit("dbt_project.yml", "long_ride_minutes: 45", "long_ride_minutes: 5")
    shop.edit("macros/cents_to_euros.sql", "100.0", "10.0")
    shop.edit("seeds/raw_plans.csv", "day_pass", " day_pass")
    shop.edit(STATIONS, "name as station_name", "name as label")
    shop.edit(MART.replace("rides", "station_activity"), "stations.station_name", "stations.label")
    (shop.root / "tests/assert_no_charge_without_a_ride.sql").unlink()
    answer = shop.once("impact_since", base=shop.base(built))
    assert {c["unique_id"].split(".")[2]: c["reason"] for c in answer["changed"]} == {
        "assert_no_charge_without_a_ride": "removed",
        "daily_revenue": "macro",
        "rides": "macro",
        "raw_plans": "body",
        "station_activity": "body",
        "stg_stations": "body",
    }
    lost = {c["unique_id"].split(".")[2]: c["read_by"] for c in answer["removed_columns"]}
    assert {r["column"] for r in lost["stg_stations"]} == {"start_station_name", "end_station_name"}
    assert answer["select"] == ["stg_stations+", "raw_plans+", "source:operations.raw_plans+"]


def test_impact_of_a_var(built: Workshop, shop: Workshop) -> None:
    shop.edit("dbt_project.yml", "long_ride_minutes: 45", "long_ride_minutes: 5")
    answer = shop.once("impact_since", base=shop.base(built))
    assert answer["changed"] == [{"unique_id": "model.bikeshare.rides", "reason": "var"}]
    assert {"unique_id": "exposure.bikeshare.operations_dashboard", "distance": 2} in answer[
        "affected"
    ]


def test_a_narrowed_build_gets_no_fingerprints(shop: Workshop) -> None:
    shop.build("--empty")
    assert not shop.fingerprints


def test_a_container_that_has_waited_compiles_no_macro_for_a_preview(shop: Workshop) -> None:
    shop.write("macros/inner.sql", "{% macro inner(name) %}{{ name }} as picked{% endmacro %}")
    shop.write("macros/outer.sql", "{% macro outer(name) %}{{ inner(name) }}{% endmacro %}")
    names_of = "adapter.get_columns_in_relation(ref('stg_plans')) | map(attribute='name')"
    model = f"select {{{{ outer({names_of} | first) }}}} from {{{{ ref('stg_plans') }}}} order by 1"
    shop.write("models/nested.sql", model)
    with shop.load() as worker:
        template_cache.clear()
        for step in warmup.for_inlining(worker.loader.project):
            step()
        ready = set(template_cache.file_cache)
        assert shop.ask(worker, "show", models=["nested"])["rows"][0] == [1]
        assert set(template_cache.file_cache) == ready
