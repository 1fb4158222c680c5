"""Selection is dbt's own, and one that matches nothing says what was near."""

import pytest

from dbtbox_worker.errors import JobError

FILES = {
    "models/orders.sql": "{{ config(tags='nightly') }} select 1 as id",
    "models/marts/revenue.sql": "select * from {{ ref('orders') }}",
    "models/schema.yml": "models: [{name: orders, columns: [{name: id, data_tests: [unique]}]}]",
    "selectors.yml": "selectors: [{name: marts, definition: 'path:models/marts'}]",
}


@pytest.fixture(scope="module")
def worker(new_worker):
    return new_worker().holding(FILES).load()


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({}, ["orders", "revenue", "unique_orders_id"]),
        ({"models": ["tag:nightly"]}, ["orders", "unique_orders_id"]),
        ({"models": ["+revenue"], "resource_type": ["model"]}, ["orders", "revenue"]),
        ({"models": ["orders+"], "exclude": ["orders"]}, ["revenue"]),
        ({"selector": "marts"}, ["revenue"]),
    ],
)
def test_a_selection_lists_what_dbt_would(worker, args, names):
    assert [node["name"] for node in worker.ask("ls", **args)["nodes"]] == names


@pytest.mark.parametrize(
    ("op", "args", "code", "hint"),
    [
        ("ls", {"models": ["2+ordres+"]}, "no_match", "Near names: orders."),
        ("ls", {"models": ["tag:nighly,orders"]}, "no_match", "Near names: nightly."),
        ("compile", {"models": ["REVENUE"]}, "no_match", "Near names: revenue."),
        ("show", {"models": ["zzz"], "limit": 1}, "no_match", "dbt_ls lists the nodes."),
        ("test", {"models": ["revenue"]}, "no_match", "dbt_ls lists the nodes."),
        ("show", {"models": ["orders+"], "limit": 1}, "invalid_params", "Name one of them."),
        ("ls", {"selector": "orders"}, "invalid_params", "use `models`"),
        ("test", {"selector": "orders"}, "invalid_params", "use `models`"),
    ],
)
def test_a_selection_that_cannot_be_used_is_never_a_success(worker, op, args, code, hint):
    with pytest.raises(JobError) as raised:
        worker.ask(op, **args)
    assert raised.value.code == code
    assert hint in raised.value.hint


def test_a_preview_of_a_bare_name_is_of_the_latest_version(new_worker):
    files = {f"models/marts/dim_v{n}.sql": f"select {n} as n" for n in (1, 2, 3)}
    versions = "models: [{name: dim, latest_version: 2, versions: [{v: 1}, {v: 2}, {v: 3}]}]"
    worker = new_worker().holding({**files, "models/dim.yml": versions}).load(write=True)

    def shown(term):
        return worker.ask("show", models=[term], limit=1, max_bytes=1000)["rows"]

    for term, n in {"dim": 2, "shop.marts.dim": 2, "fqn:dim": 2, "dim.v1": 1, "dim_v3": 3}.items():
        assert shown(term) == [[n]]
    for term in ("dim+", "marts", "di*"):
        with pytest.raises(JobError, match=r"matches 3: dim\.v1, dim\.v2, dim\.v3"):
            shown(term)
    assert len(worker.ask("ls", models=["dim"])["nodes"]) == 3  # a selection stays dbt's own
