"""Reviews of edits to the example. `make test-review` compares many more with real builds."""

import json
import shutil
import threading
from pathlib import Path

import pytest
from workshop import Workshop, names

RIDES, PLANS = "models/staging/stg_rides.sql", "models/staging/stg_plans.sql"
MART, DAILY = "models/marts/rides.sql", "models/marts/daily_revenue.sql"
TABLE = "{{ config(materialized='table') }}\n"
KEY = "unique_key='ride_date'"
SOURCES = "models/staging/_sources.yml"
RAW_RIDES = "source.bikeshare.operations.raw_rides"
ASKS = """{% do run_query("select plan_name::int from " ~ ref('stg_plans')) %}
select 1 as n from {{ ref('stg_plans') }}"""
CONTRACT = """
models:
  - name: priced
    config: {materialized: table, contract: {enforced: true}}
    constraints: [{type: check, expression: fee >= 0}]
    columns:
      - {name: id, data_type: integer, constraints: [{type: primary_key}]}
      - {name: fee, data_type: integer, constraints: [{type: not_null}]}
"""


@pytest.fixture
def past(tmp_path: Path) -> Workshop:
    """The base. Nothing is built."""
    shop = Workshop(tmp_path / "past")
    shop.sql("select 1")
    shop.write(
        "models/priced.sql",
        "select plan_id as id, unlock_fee_cents as fee from {{ ref('stg_plans') }}",
    )
    shop.write("models/priced.yml", CONTRACT)
    return shop


def deploy(past):
    """Build production, and return what the host would say of it."""
    past.stock("build", "--target=prod", "--exclude-resource-types=test")
    shutil.rmtree(past.root / "target")
    with past.load() as worker:
        own = worker.answer("relations", {})["relations"]
    named = json.loads(json.dumps(own).replace("main", "prod"))
    return {"name": "production", "relations": named, "favor": False}


def review(past, *edits, production=None, **args):
    """Review edits, each a file, its old text and its new. With no old text, the file is new."""
    shop = past.copy(past.root.with_name("branch"))
    for name, old, new in edits:
        shop.edit(name, old, new) if old else shop.write(name, new)
    with shop.load() as worker:
        if production:
            worker.answer("surround", {"production": production})
            args["vouch"] = True
        answer = shop.ask(worker, "review", **{"base": shop.base(past), "seconds": 600, **args})
        answer["asked_warehouse"] = bool(worker.loader.project.warehouse._granted)
    return answer


def findings(answer):
    """Return each finding's text, by its kind and its node's name."""

    def name(entry):
        return [*entry["unique_id"].split(".")[2:3], entry["unique_id"]][0]

    return {
        **{f"breaks {name(b)}": b["error"]["message"] for b in answer["breaks"]},
        **{f"differs {name(d)}": str(d) for d in answer["diffs"]},
        **{f"unchecked {name(u)}": u["reason"] for u in answer["unchecked"]},
    }


CASES = {
    "a refactor": ([(RIDES, "status <> 'cancelled'", "not status = 'cancelled'")], {}),
    "a filter": (
        [(RIDES, "where status <> 'cancelled'", "")],
        {
            "differs stg_rides": "'added': 4",
            "differs rides": "'sample': []",
            "differs daily_revenue": "'key': ['ride_date']",
            "differs station_activity": "'changed'",
            "breaks assert_no_charge_without_a_ride": "4 failure(s)",
        },
    ),
    "a rename": (
        [(RIDES, "bike_id,", "bike_id as bike,")],
        {
            "differs stg_rides": "'columns_removed': ['bike_id']",
            "breaks rides": "bike_id",
            "unchecked station_activity": "below rides",
        },
    ),
    "a column beyond the contract": (
        [("models/priced.sql", " from", ", 1 as extra from")],
        {"breaks priced": "extra is INTEGER in the model and missing in the contract"},
    ),
    "another type than the contract's": (
        [("models/priced.sql", "cents as", "cents::bigint as")],
        {"breaks priced": "fee is BIGINT in the model and INTEGER in the contract"},
    ),
    "a null": (
        [("models/priced.sql", "unlock_fee_cents", "nullif(plan_id, 1)")],
        {"breaks priced": "1 row(s) have a null, against its not_null (fee)"},
    ),
    "a repeated key": (
        [("models/priced.sql", "plan_id as", "1 as")],
        {"breaks priced": "primary_key"},
    ),
    "a check": (
        [("models/priced.sql", "unlock_fee_cents", "-1")],
        {"breaks priced": "3 row(s) fail"},
    ),
    "a semicolon": ([("models/priced.sql", "}}", "}};")], {"breaks priced": "semicolon"}),
    "a typo in the incremental branch": (
        [(DAILY, "max(ride_date)", "max(ride_dat)")],
        {"breaks daily_revenue": "On its next run"},
    ),
    "a new column that on_schema_change refuses": (
        [
            (DAILY, KEY, f"{KEY}, on_schema_change='fail'"),
            (DAILY, "    ride_count,", "ride_count, 1 as n,"),
        ],
        {"differs daily_revenue": "['n']", "breaks daily_revenue": "added: n"},
    ),
    "a column that the old table still needs": (
        [(DAILY, "    ride_count,", "")],
        {"differs daily_revenue": "ride_count", "breaks daily_revenue": "its table has ride_count"},
    ),
    "a lost unique_key": (
        [(DAILY, f"{KEY}, ", "")],
        {
            "differs daily_revenue": "'next_run': True",
            "breaks unique_daily_revenue_ride_date": "On its next run",
        },
    ),
    "a seed's new column": (
        [("seeds/few.csv", "id\n1", "id,more\n1,2")],
        {"differs few": "more", "breaks few": "--full-refresh"},
    ),
    "a value that can't be cast": (
        [("models/cast.sql", "", TABLE + "select plan_name::int as n from {{ ref('stg_plans') }}")],
        {"breaks cast": "Conversion Error. `samples`"},
    ),
    "a snapshot's input": (
        [(PLANS, "select * from renamed", "select *, 1 as n from renamed")],
        {"differs stg_plans": "['n']", "unchecked plan_history": "snapshot"},
    ),
    "a hook": (
        [
            (
                "models/priced.sql",
                "select",
                "{{ config(post_hook='delete from {{ this }}') }} select",
            )
        ],
        {"unchecked priced": "hooks"},
    ),
    "another target's code": (
        [("models/priced.sql", "}}", "}} {% if target.name == 'prod' %} where nope {% endif %}")],
        {"unchecked priced": "depends on the target"},
    ),
    "a value that a template's query quotes": (
        [("models/asks.sql", "", ASKS)],
        {"breaks asks": "A query that a template runs fails: Conversion Error."},
    ),
    "a test whose template's query quotes a value": (
        [("tests/asks.sql", "", ASKS)],
        {"breaks asks": "A query that a template runs fails: Conversion Error."},
    ),
    "an incremental model's end, with no table to tell": (
        [(DAILY, "'incremental'", "'incremental', full_refresh=true")],
        {"unchecked daily_revenue": "no longer incremental"},
    ),
    "a new alias": (
        [("models/priced.sql", "select", "{{ config(alias='fees') }} select")],
        {"unchecked priced": "left behind"},
    ),
    "a macro that only a build calls": (
        [
            (
                "macros/seed.sql",
                "",
                "{% macro duckdb__get_batch_size() %}{{ return(0) }}{% endmacro %}",
            )
        ],
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_edit_has_exactly_these_findings(past, case):
    edits, want = CASES[case]
    past.write("seeds/few.csv", "id\n1\n")
    found = findings(review(past, *edits))
    if want is None:
        assert "materialization" in found["unchecked raw_rides"]
        return
    assert found.keys() == want.keys(), found
    for name, phrase in want.items():
        assert phrase in found[name]
    assert "single" not in str(found)  # a value in the warehouse


def test_comments_and_layout_need_no_warehouse(past):
    answer = review(
        past,
        (RIDES, "where status <> ", "/* kept */ where\n\tstatus<>"),
        (DAILY, "group by", "group  by"),
    )
    assert names([c["unique_id"] for c in answer["impact"]["changed"]]) == {
        "stg_rides",
        "daily_revenue",
    }
    assert (findings(answer), answer["results"], answer["asked_warehouse"]) == ({}, [], False)


def test_a_change_that_dbt_misses_is_found_in_the_compiled_sql(past):
    past.write("macros/hidden.sql", "{% macro hidden() %} 1 {% endmacro %}")
    past.write(
        "models/shy.sql", "select {% if execute %}{{ context['hid' ~ 'den']() }}{% endif %} as n"
    )
    answer = review(past, ("macros/hidden.sql", "1", "2"))
    assert answer["impact"]["changed"] == [
        {"unique_id": "model.bikeshare.shy", "reason": "compiled"}
    ]
    assert list(findings(answer)) == ["differs shy"]


def test_a_test_that_fails_already_breaks_nothing(past):
    past.write("tests/never.sql", "select * from {{ ref('rides') }}")
    answer = review(past, (MART, "fares.bike_id,", "fares.bike_id + 1 as bike_id,"), samples=True)
    assert list(findings(answer)) == ["differs rides"]
    assert answer["already_failing"] == ["test.bikeshare.never"]
    assert answer["diffs"][0]["sample"]
    assert answer["exposures"] == []  # what it reads is the same


def test_a_failing_test_that_can_no_longer_run_is_unchecked(past):
    past.write("tests/never.sql", "select * from {{ ref('rides') }}")
    found = findings(review(past, ("tests/never.sql", "*", "nope")))
    assert list(found) == ["unchecked never"]


@pytest.mark.parametrize(
    "edit", [("models/live.sql", "1 = 1", "nope"), ("macros/filters.sql", "2 = 2", "nope")]
)
def test_code_that_only_another_target_runs_is_unchecked(past, edit):
    past.write(
        "macros/filters.sql",
        "{% macro is_live() %}{% if target.name == 'prod' %}y{% endif %}{% endmacro %}\n"
        "{% macro only() %}2 = 2{% endmacro %}",
    )
    past.write(
        "models/live.sql", "select 1 {% if is_live() %} where 1 = 1 and {{ only() }} {% endif %}"
    )
    assert "depends on the target" in findings(review(past, edit))["unchecked live"]


def test_what_only_production_shows(past):
    past.write(
        "models/live.sql",
        "select 1 {% if target.name == 'prod' %}, fee{% endif %} from {{ ref('priced') }}",
    )
    production = deploy(past)

    def found(*edits):
        shutil.rmtree(past.root.with_name("branch"), ignore_errors=True)
        return findings(review(past, *edits, production=production))

    table = "      - name: raw_rides\n"
    moved = (SOURCES, table, f"{table}        identifier: newer\n")
    assert "newer" in found(moved)["breaks stg_rides"]
    past.sql("create table prod.newer as from prod.raw_rides where id <> 1")
    assert "'removed': 1" in found(moved)["differs stg_rides"]
    added = ("models/later.sql", "", "select id from {{ source('operations', 'newer') }}")
    assert (
        "'new': True"
        in found((SOURCES, table, f"      - name: newer\n{table}"), added)["differs later"]
    )
    assert "unchecked stg_rides" in found((SOURCES, "{{ target.schema }}", "landing"))
    assert "template" in found((SOURCES, "target.schema", "'prod'"))["unchecked operations"]

    assert (
        "on the target"
        in found(("models/priced.sql", "cents as", "cents + 1 as"))["unchecked live"]
    )

    past.sql(
        "update prod.daily_revenue set ride_date = '2020-01-01' where ride_date = '2025-06-02'"
    )
    history = found((DAILY, "'incremental'", "'incremental', full_refresh=true"))
    assert "'next_run': True" in history["differs daily_revenue"]

    past.edit(MART, "fares.bike_id,", "fares.bike_id, 1 as zone,")  # merged, and not yet deployed
    for name in ("models/zoned.sql", "tests/zoned.sql"):
        behind = found((name, "", "select zone from {{ ref('rides') }} where zone <> 1"))
        assert "not as the base has them" in behind["unchecked zoned"]
        assert "breaks zoned" not in behind


def test_history_that_production_hides_is_unchecked(past):
    production = deploy(past)
    past.sql("drop table prod.daily_revenue")
    found = findings(review(past, (DAILY, "'incremental'", "'table'"), production=production))
    assert "no longer incremental" in found["unchecked daily_revenue"]


def test_a_source_whose_identifier_follows_the_target(past):
    table = "      - name: raw_rides\n"
    template = "{{ 'live_rides' if target.name == 'prod' else 'few_rides' }}"
    production = deploy(past)
    past.edit(SOURCES, table, f'{table}        identifier: "{template}"\n')
    past.sql("create table prod.live_rides as from prod.raw_rides where status <> 'cancelled'")
    with past.load() as worker:
        own = worker.answer("relations", {})["relations"][RAW_RIDES]
    assert own["written_identifier"] == template
    named = production["relations"][RAW_RIDES]
    named["sql"] = named["sql"].replace("raw_rides", "live_rides")
    named |= {"identifier": "live_rides", "written_identifier": template}

    def found(edit, **args):
        shutil.rmtree(past.root.with_name("branch"), ignore_errors=True)
        return findings(review(past, edit, **args))

    assert not found((RIDES, "where status <> 'cancelled'", ""), production=production)
    for args in ({"production": production}, {}):
        elsewhere = found((SOURCES, "live_rides", "other_rides"), **args)
        assert "its identifier is a template" in elsewhere["unchecked operations"]

    past.write("seeds/few_rides.csv", (past.root / "seeds/raw_rides.csv").read_text())
    refactor = found((RIDES, "status <> ", "not status = "), production=production)
    assert "given few_rides, where production reads" in refactor["unchecked stg_rides"]

    named["written_identifier"] = ""  # as in a saved manifest
    with past.load() as worker:
        worker.answer("surround", {"production": {**production, "favor": True}})
        project = worker.loader.project
        assert project.production.table(project.manifest.sources[RAW_RIDES]) == named
        assert "as live_rides in production, which may be wrong" in project.events.warnings()[0]


def test_chance_is_no_change(past):
    rows = "(values (1, 'a', 0.1::double), (1, 'b', 0.2), (1, 'c', 0.3)) as t (id, word, x)"
    first = "qualify row_number() over (order by id) = 1"
    past.write("models/tied.sql", f"select id, word from (from {rows} order by word) {first}")
    past.write("models/summed.sql", "select 0.1::double + 0.2 + 0.3 as x, 11.0 as n")
    past.write("models/lucky.sql", "select 1 as id, random() as x")
    answer = review(
        past,
        ("models/tied.sql", "order by word", "order by word desc"),
        ("models/summed.sql", "+ 0.2 + 0.3", "+ (0.2::double + 0.3)"),
        ("models/lucky.sql", "1 as", "0 + 1 as"),
    )
    assert findings(answer) == {
        "unchecked lucky": "it is not deterministic: it has random values",
        "unchecked tied": "it is not deterministic: the order of a row_number() has ties",
    }


def test_what_is_not_selected_is_unchecked(past):
    answer = review(past, (MART, "fares.bike_id,", "1 as bike_id,"), exclude=["station_activity"])
    assert findings(answer)["unchecked station_activity"] == "it is not selected"


def test_when_time_runs_out_the_rest_is_unchecked(past, monkeypatch):
    from dbtbox_worker.ops import review as op
    from dbtbox_worker.review.walk import Walk

    stuck, over, visit = threading.Event(), threading.Event(), Walk.settle

    def slow(self, node):
        if node.name == "rides":
            stuck.set()
            over.wait()
            raise SystemExit
        visit(self, node)

    def wait(futures, timeout):
        stuck.wait()
        outcomes.extend(futures)
        return stock(futures, 0)

    outcomes, stock = [], op.wait
    monkeypatch.setattr(Walk, "settle", slow)
    monkeypatch.setattr(op, "wait", wait)
    found = findings(review(past, (RIDES, "where status <> 'cancelled'", "")))
    over.set()
    stock(outcomes)
    assert "differs stg_rides" in found
    assert found["unchecked rides"] == found["unchecked unique_rides_ride_id"] == "the time ran out"
