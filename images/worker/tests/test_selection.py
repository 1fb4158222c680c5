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
