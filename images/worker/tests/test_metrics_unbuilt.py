"""Metrics of edits that are not built: queried as if built, and in a review."""

import pytest
from test_review import findings, review
from tills import YAMLS, tills
from workshop import Workshop, names

from dbtbox_worker import errors, warmup

ORDERS, STORES, DAYS, METRICS = (
    *(f"models/{name}.sql" for name in ("orders", "stores", "days")),
    "models/metrics.yml",
)


def test_a_query_as_if_built_has_the_edit(tmp_path):
    shop = tills(tmp_path / "project", "newer")
    shop.build()
    shop.edit(STORES, "'Bergen'", "'Oslo'")
    with shop.load() as worker:
        shop.ask(worker, "metrics", metrics=["oslo_sales"])
        explained = shop.ask(worker, "query_metrics", metrics=["oslo_sales"], explain=True)
        assert "SUM(" in explained["sql"]
        assert not worker.loader.project.warehouse._granted
        edited = shop.ask(worker, "query_metrics", metrics=["oslo_sales"])["table"]
        built = shop.ask(worker, "query_metrics", metrics=["oslo_sales"], as_if_built=None)["table"]
    assert (built["rows"], edited["rows"]) == ([[40]], [[100]])
    assert (names(edited["inlined"]), names(edited["trusted"])) == ({"stores"}, {"orders"})


def test_a_project_with_no_time_spine_is_told_what_to_add(tmp_path):
    shop = tills(tmp_path / "project", "older")
    shop.write("models/common.yml", "")
    with pytest.raises(Exception, match="time spine") as raised, shop.load():
        pass
    assert "standard_granularity_column: date_day" in errors.describe(raised.value)["hint"]


def test_only_a_project_with_metrics_prepares_metricflow(tmp_path):
    with Workshop(tmp_path / "without").load() as worker:
        assert not list(warmup.for_metrics(worker.loader.project))
        with pytest.raises(errors.JobError, match="defines no semantic models"):
            worker.answer("query_metrics", {"metrics": ["revenue"]})
    with Workshop(tmp_path / "with", metrics=True).load() as worker:
        *_, plan = [step() for step in warmup.for_metrics(worker.loader.project)]
        assert "SUM(fare)" in plan.sql


def moved(answer):
    def said(metric):
        more = (metric.get(key, "")[:10] for key in ("change", "at", "error"))
        return " ".join(filter(None, (f"{metric['before']} {metric['after']}", *more)))

    return {metric["unique_id"].split(".")[2]: said(metric) for metric in answer["metrics"]}


# The edits; the metrics that move; and the phrase of each metric or the like that is unchecked.
CASES = {
    "a refactor": ([(ORDERS, "store, amount", "store, amount + 0 as amount")], {}, {}),
    "a table that only a filter joins": (
        [(STORES, "'Bergen'", "'Oslo'")],
        {"oslo_sales": "40 100"},
        {},
    ),
    "a value": (
        [(ORDERS, "09:00:00', 10", "09:00:00', 12")],
        {
            "sales": "100 102",
            "hourly_sales": "100 102",
            "oslo_sales": "40 42",
            "padded": "100 102",
            "average": "25.0 25.5",
            "growth": "10 8 2025-01-31",
            "recent": "30 32 2025-01-31",
            "to_date": "30 32 2025-01-31",
        },
        {},
    ),
    "the time spine": (
        [(DAYS, "2025-02-04", "2025-02-03")],
        {"recent": "40 None 2025-02-04", "to_date": "70 None 2025-02-04"},
        {},
    ),
    "a filter, which dbt takes for no change": (
        [(METRICS, "= 'Oslo'", "= 'Bergen'")],
        {"oslo_sales": "40 60"},
        {},
    ),
    "a definition with the same total": (
        [(METRICS, "= 'Oslo'", "<> 'Bergen'")],
        {},
        {"oslo_sales": "only its total"},
    ),
    "a renamed metric": (
        [(METRICS, "name: average", "name: mean")],
        {"average": "25.0 None removed", "mean": "None 25.0 new"},
        {},
    ),
    "a column that a metric needs": (
        [(STORES, "(store, city)", "(store, town)")],
        {"oslo_sales": "40 None Binder Err"},
        {},
    ),
    "a model that breaks": (
        [(STORES, "select *", "select nothing")],
        {},
        {"oslo_sales": "it reads stores, whose rows are not known"},
    ),
    "a dimension": (
        [(METRICS, "granularity: hour", "granularity: minute")],
        {},
        {"orders": "placed_at changed"},
    ),
    "a field that the compared SQL lacks": (
        [(METRICS, "period_agg: last", "period_agg: first")],
        {},
        {"recent": "only its total"},
    ),
    "the spine's own grain": (
        [("models/common.yml", "[{name: term}]", "[{name: term, column_name: date_day}]")],
        {},
        {"days": "time_spine changed"},
    ),
    "only words": (
        [(METRICS, "label: Sales", "label: Takings"), (METRICS, "Where it is", "Town")],
        {},
        {},
    ),
    "a saved query": ([("models/common.yml", "limit: 1", "limit: 2")], {}, {"best_day": "not run"}),
}


@pytest.mark.parametrize(("edits", "metrics", "unchecked"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("yaml", YAMLS)
def test_a_review_says_which_metrics_move(tmp_path, yaml, edits, metrics, unchecked):
    answer = review(tills(tmp_path / "past", yaml), *edits)
    assert moved(answer) == metrics
    assert names(answer["same"]) == ({"orders"} if "amount + 0" in str(edits) else set())
    doubts = {k.split()[1]: v for k, v in findings(answer).items() if k.startswith("unchecked")}
    assert doubts.keys() == unchecked.keys(), doubts
    for name, phrase in unchecked.items():
        assert phrase in doubts[name]


def test_a_metric_that_differs_by_chance_is_not_said_to_move(tmp_path):
    past = tills(tmp_path / "past", "older")
    past.edit(
        METRICS, "{name: sales, agg: sum, expr: amount", "{name: sales, agg: sum, expr: random()"
    )
    answer = review(past, (STORES, "'Bergen'", "'Tromsø'"))
    assert not answer["metrics"]
    assert findings(answer)["unchecked oslo_sales"] == "it is not deterministic"


def test_a_metric_that_fails_on_a_value_does_not_quote_it(tmp_path):
    edit = (
        METRICS,
        "{{ Dimension('store__city') }} = 'Oslo'",
        "{{ Dimension('store__city') }}::int = 1",
    )
    (metric,) = review(tills(tmp_path / "past", "older"), edit)["metrics"]
    assert metric["error"].startswith("A value in the data makes it fail")
    assert "Oslo" not in metric["error"]
    assert "Bergen" not in metric["error"]


def test_a_metric_that_only_the_next_run_moves(tmp_path):
    past = tills(tmp_path / "past", "older")
    past.edit(STORES, "materialized='table'", "materialized='incremental', unique_key='store'")
    answer = review(past, (STORES, ", unique_key='store'", ""))
    assert moved(answer) == {"oslo_sales": "40 80"}
    assert answer["metrics"][0]["next_run"]


def test_another_table_for_a_dimension_is_unchecked(tmp_path):
    past = tills(tmp_path / "past", "older")
    past.write(
        "models/towns.sql",
        "select store, replace(city, 'Ber', '') as city from {{ ref('stores') }}",
    )
    found = findings(review(past, (METRICS, "ref('stores')", "ref('towns')")))
    assert "its table or its defaults changed" in found["unchecked stores"]


def test_a_metric_outside_the_selection_is_unchecked(tmp_path):
    edit = (STORES, "'Bergen'", "'Oslo'")
    answer = review(tills(tmp_path / "past", "older"), edit, models=["stores"])
    assert findings(answer)["unchecked oslo_sales"] == "it is not selected"
