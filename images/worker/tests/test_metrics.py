"""Metrics, in both of dbt's YAMLs. `make test-metrics` compares a public project's with `mf`."""

import pytest
import sqlglot
from tills import YAMLS, tills

from dbtbox_worker.errors import JobError
from dbtbox_worker.metrics import flow
from dbtbox_worker.metrics.question import Question

OSLO = "{{ Dimension('store__city') }} = 'Oslo'"
SALES = "sum(amount) from orders; dated by sold_on"


@pytest.fixture(scope="module", params=YAMLS)
def loaded(request, tmp_path_factory):
    shop = tills(tmp_path_factory.mktemp("tills") / "project", request.param)
    shop.build()
    with shop.load() as worker:
        yield shop, worker, request.param


@pytest.fixture
def ask(loaded):
    shop, worker, _ = loaded
    worker.loader.project.events.take_warnings()
    return lambda op, **args: shop.ask(worker, op, **{"as_if_built": None, **args})


def rows(reply):
    """Return each row as text, with a day as MM-DD."""
    return [
        " ".join(str(cell).removeprefix("2025-").removesuffix("T00:00:00") for cell in row)
        for row in reply["table"]["rows"]
    ]


QUERIES = {
    "simple": ({"metrics": ["SALES", "sold", "typical", "closing"]}, ["100 4 25.0 70"]),
    "a metric's filter joins": ({"metrics": ["oslo_sales"]}, ["40"]),
    "ratio": ({"metrics": ["average"], "group_by": ["store__city"]}, ["Bergen 30.0", "Oslo 20.0"]),
    "a grain": (
        {"metrics": ["sales"], "group_by": ["metric_time__month"]},
        ["01-01 30", "02-01 70"],
    ),
    "the project's own grain": (
        {"metrics": ["sales"], "group_by": ["metric_time__term"]},
        ["early 60", "late 40"],
    ),
    "columns in the order asked": (
        {"metrics": ["sold", "sales"], "group_by": ["store__city", "metric_time__year"]},
        ["Bergen 01-01 2 60", "Oslo 01-01 2 40"],
    ),
    "an order": (
        {"metrics": ["sales"], "group_by": ["buyer"], "order_by": ["-sales", "-buyer"]},
        ["c 40", "a 40", "b 20"],
    ),
    "conditions": (
        {"metrics": ["sales"], "where": [OSLO, "{{ Entity('sale') }} = 1 or 1 = 0"]},
        ["10"],
    ),
    "a condition on a metric": (
        {"metrics": ["sales"], "where": ["{{ Metric('sold', group_by=['buyer']) }} > 1"]},
        ["40"],
    ),
    "padded": (
        {"metrics": ["padded"], "group_by": ["metric_time"], "start_time": "2025-02-01T00:00:00"},
        ["02-01 30", "02-02 0", "02-03 40", "02-04 0"],
    ),
    "derived": (
        {"metrics": ["growth"], "group_by": ["metric_time"], "end_time": "2025-02-01T23:59:59"},
        ["01-30 None", "01-31 10", "02-01 10"],
    ),
    "cumulative": (
        {
            "metrics": ["recent", "to_date"],
            "group_by": ["metric_time"],
            "start_time": "2025-01-31T00:00:00",
            "end_time": "2025-02-03T23:59:59",
        },
        ["01-31 30 30", "02-01 50 30", "02-02 30 30", "02-03 40 70"],
    ),
    "conversion": ({"metrics": ["converted"]}, ["0.5"]),
    "the last hour of the last day": (
        {"metrics": ["hourly_sales"], "end_time": "2025-01-31T23:59:59"},
        ["30"],
    ),
    "a dimension's values": ({"group_by": ["store__city"]}, ["Bergen", "Oslo"]),
    "saved": ({"saved_query": "Best_Day"}, ["02-01 30"]),
    "saved, and narrowed": (
        {"saved_query": "best_day", "where": ["{{ Entity('sale') }} < 3"]},
        ["01-30 10"],
    ),
}


@pytest.mark.parametrize(("args", "want"), QUERIES.values(), ids=QUERIES)
def test_a_query_has_the_figures_worked_out_by_hand(ask, loaded, args, want):
    if loaded[2] == "newer":  # dbt 1.12 leaves this YAML's fill_nulls_with out of its manifest
        want = [row.replace(" 0", " None") if "padded" in str(args) else row for row in want]
    assert rows(ask("query_metrics", **args)) == want


def test_a_limit_says_that_there_is_more(ask):
    reply = ask("query_metrics", metrics=["sales"], group_by=["buyer"], limit=2)
    assert (rows(reply), reply["table"]["truncated"]) == (["a 40", "b 20"], True)


def test_bounds_that_metricflow_moves_are_told(ask, loaded):
    warnings = loaded[1].loader.project.events.take_warnings
    day = {"start_time": "2025-01-31T00:00:00", "end_time": "2025-01-31T23:59:59"}
    assert ask("query_metrics", metrics=["sales"], **day)["period"] == ["2025-01-31"] * 2
    assert not warnings()
    widened = ask("query_metrics", metrics=["sales"], group_by=["metric_time__month"], **day)
    assert (rows(widened), widened["period"]) == (["01-01 30"], ["2025-01-01", "2025-01-31"])
    assert "widened the dates to whole periods" in warnings()[0]
    ask("query_metrics", metrics=["hourly_sales"], end_time="2025-01-31T12:00:00")
    assert "widened" in warnings()[0]
    ask("query_metrics", metrics=["sales"], start_time="1990-01-01T00:00:00")
    assert "nothing before 2000" in warnings()[0]


REFUSALS = {
    "a metric": ({"metrics": ["sails"]}, "No metric is named 'sails'. Did you mean sales"),
    "a saved query": ({"saved_query": "best"}, "Did you mean best_day?"),
    "a dimension": ({"metrics": ["sales"], "group_by": ["city"]}, "Did you mean store__city"),
    "a dimension out of reach": (
        {"metrics": ["sales"], "group_by": ["visit__seen_on"]},
        "visit__seen_on is not a dimension or an entity that sales can reach.",
    ),
    "a condition's dimension": (
        {"metrics": ["sales"], "where": ["{{ Dimension('store__town') }} = 1"]},
        "Dimension('store__town') is not a dimension or an entity that sales can reach. "
        "Did you mean Dimension('store__city')",
    ),
    "a template": (
        {"metrics": ["sales"], "where": ["{{ Dimension('store__city' }}"]},
        "unexpected '}', expected ')' A condition names its fields",
    ),
    "a bare name": ({"metrics": ["sales"], "where": ["city = 'Oslo'"]}, "in templates"),
    "an offset's total": ({"metrics": ["growth"]}, "no total. Add metric_time"),
    "a window's total": ({"metrics": ["recent"]}, "recent looks back in time"),
    "an order": ({"metrics": ["sales"], "order_by": ["sold"]}, "order_by names items"),
    "a far year": ({"metrics": ["sales"], "end_time": "2050-01-01T00:00:00"}, "2040-12-31"),
}


@pytest.mark.parametrize(("args", "want"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_short_and_says_what_to_do(ask, args, want):
    with pytest.raises(JobError) as raised:
        ask("query_metrics", **args)
    said = f"{raised.value} {raised.value.hint}"
    assert want in said
    assert len(said) < 700
    assert "Traceback" not in said


def test_definitions_are_whole(ask, loaded):
    listed = ask("metrics")
    older = loaded[2] == "older"
    base = SALES if older else "sales"
    visited, sold = (
        "count(id) from visits; dated by seen_on",
        "count(id) from orders; dated by sold_on",
    )
    events = f"[{visited}] to [{sold}]" if older else "[visited] to [sold]"
    assert {metric["name"]: metric["definition"] for metric in listed["metrics"]} == {
        "sales": SALES,
        "hourly_sales": "sum(amount) from orders; dated by placed_at",
        "sold": sold,
        "typical": "percentile(amount, 0.5) from orders; dated by sold_on",
        "closing": f"{SALES}; only the rows at max(sold_on) of each store",
        "oslo_sales": f"{SALES}; where {OSLO}",
        "padded": f"{SALES}; a row for every period" + "; null becomes 0" * older,
        "average": "sales / sold",
        "growth": "sales - earlier; earlier is sales [1 day earlier]",
        "recent": f"{base}; over the last 2 day; a week or month shows the last of its days",
        "to_date": f"{base}; since the start of the month; "
        "a week or month shows the first of its days",
        "converted": f"conversion_rate from {events}; by the same buyer; within 2 day",
        **({} if older else {"visited": visited}),
    }
    (saved,) = listed["saved_queries"]
    assert (saved["where"], saved["limit"]) == ([OSLO], 1)

    details = {node["id"]: node.get("details") for node in ask("graph")["nodes"]}
    assert details["metric.tills.average"]["definition"] == "sales / sold"
    assert details["metric.tills.average"]["part sales"] == SALES
    assert details["semantic_model.tills.orders"]["field sale"] == "primary; id"
    assert OSLO in details["saved_query.tills.best_day"]["where"]


def test_every_listed_grouping_can_be_queried(ask):
    reply = ask("metrics", metrics=["average"])
    assert [metric["name"] for metric in reply["metrics"]] == ["average", "sales", "sold"]
    found = {group["name"]: group for group in reply["group_by"]}
    assert list(found) == [
        *(
            "metric_time",
            "sale__placed_at",
            "sale__sold_on",
            "store__city",
            "buyer",
            "sale",
            "store",
        )
    ]
    assert found["metric_time"]["grains"] == ["day", "week", "month", "quarter", "year", "term"]
    assert found["store__city"]["description"] == "Where it is."
    for name, group in found.items():
        for spelt in [f"{name}__{grain}" for grain in group.get("grains", ())] or [name]:
            assert rows(ask("query_metrics", metrics=["average"], group_by=[spelt]))


@pytest.mark.parametrize("kind", flow._RENDERERS)
def test_each_warehouse_gets_sql_of_its_own(loaded, kind):
    writer = flow.Engine(loaded[1].loader.project.manifest, kind)
    sql = writer.plan(Question(["average", "growth"], ["metric_time__month"])).sql
    if kind in ("bigquery", "databricks"):
        sql = sql.replace('"', "`")  # the tables' names are DuckDB's
    assert sqlglot.parse_one(sql, dialect=kind).named_selects == [
        *("metric_time__month", "average", "growth")
    ]
    assert ("TIMESTAMP_TRUNC(sold_on, day)" in sql) == (kind == "bigquery")


def test_another_warehouse_is_told_so(loaded):
    with pytest.raises(JobError, match="can't have MetricFlow write SQL for oracle"):
        flow.Engine(loaded[1].loader.project.manifest, "oracle").plan(Question(["sales"]))
