"""Columns and their lineage below tables that are missing or out of date."""

from pathlib import Path
from unittest import mock

import pytest
from workshop import Workshop

from dbtbox_worker.asif.stamps import Stamps

FILES = {
    "dbt_project.yml": "name: shop\nprofile: bikeshare\nmodels: {+materialized: table}\n",
    "seeds/payments.csv": "id,method,amount\n1,card,1.5\n2,cash,2\n",
    "models/shop.yml": "sources: [{name: raw, schema: main, tables: [{name: payments}]}]",
    "models/staged.sql": "-- {{ ref('payments') }}\nselect * from {{ source('raw', 'payments') }}",
    # As dbt_utils' get_column_values and star do it, with no error for a missing table.
    "models/pivoted.sql": """
select id {% if execute and load_relation(ref('staged')) %}
{% for row in run_query('select distinct method from ' ~ ref('staged') ~ ' order by 1') %}
, sum(case when method = '{{ row[0] }}' then amount end) as {{ row[0] }}
{% endfor %}{% endif %} from {{ ref('staged') }} group by id""",
    "models/listed.sql": """
select 1 as one {% for column in adapter.get_columns_in_relation(ref('pivoted')) %}
, {{ column.name }} as p_{{ column.name }} {% endfor %} from {{ ref('pivoted') }}""",
    "models/last.sql": "select * from {{ ref('listed') }}",
}


@pytest.fixture
def shop(tmp_path: Path) -> Workshop:
    (tmp_path / "empty").mkdir()
    shop = Workshop(tmp_path / "project", tmp_path / "empty")
    for name, text in FILES.items():
        shop.write(name, text)
    shop.sql("select 1")
    return shop


def described(shop: Workshop, *nodes: str) -> list[list[tuple[str, str]]]:
    with shop.load() as worker, mock.patch.object(Stamps, "of", side_effect=AssertionError):
        answers = [shop.ask(worker, "columns", node=node, prefer_code=True) for node in nodes]
    return [[(c["name"], c["type"]) for c in answer["code"]] for answer in answers]


def built(shop: Workshop, *tables: str) -> list[list[tuple[str, str]]]:
    shop.build()
    return [[row[:2] for row in shop.sql(f"describe {table}")] for table in tables]


def test_columns_are_those_of_a_build(shop: Workshop) -> None:
    nodes = ("model.shop.last", "model.shop.pivoted", "source.shop.raw.payments")
    assert described(shop, *nodes) == built(shop, "last", "pivoted", "payments")

    shop.write("seeds/payments.csv", "id,method,amount\n1,gift,1.5\n")
    foreseen = described(shop, "model.shop.last")
    assert foreseen == built(shop, "last")
    assert ("p_gift", "DOUBLE") in foreseen[0]


def test_lineage_goes_through_macros_that_query(shop: Workshop) -> None:
    answer = shop.once(
        "column_lineage",
        node="model.shop.last",
        column="p_cash",
        direction="upstream",
        depth=9,
        limit=99,
    )
    assert answer["unresolved"] == []
    assert {"unique_id": "source.shop.raw.payments", "column": "amount"} in answer["columns"]
