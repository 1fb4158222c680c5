"""Which columns a query reads, and which it only copies."""

from collections.abc import Callable
from typing import Any

import pytest

from dbtbox_worker.drafts.copies import Copies
from dbtbox_worker.drafts.reads import Input, _OneQuery, columns_read
from dbtbox_worker.errors import JobError
from dbtbox_worker.sql.shape import Ref

INPUTS = {"a": Input("db.a", ["id", "x", "y"]), "b": Input("db.b", ["id", "z"])}
ALL = "a.id a.x a.y b.id b.z"


@pytest.mark.parametrize(
    ("sql", "want"),
    [
        ("select x from db.a where y > 0", "a.x a.y"),
        ("with s as (select * from db.a) select x from s", "a.x"),
        ("select b.* from db.a join db.b using (id)", "a.id b.id b.z"),
        ("select x from db.a natural join db.b", "a.id a.x b.id"),
        ("select x from db.a where exists (select 1 from db.b where z = y)", "a.x a.y b.z"),
        ("with s as (select x, y + 1 as unused from db.a) select x from s", "a.x a.y"),
        ("select * exclude (y) from db.a", "a.id a.x a.y"),
        ("select count(*) as n from db.a", ""),
        ("select x from (select distinct * from db.a)", ALL),
        ("select x from (select * from db.a union all select *, 1 from db.b)", ALL),
        ("select q from db.a as t(p, q)", ALL),
        ("select columns('x.*') from db.a", ALL),
        ("select from from", ALL),
    ],
)
def test_the_columns_that_a_query_reads(sql: str, want: str) -> None:
    read = columns_read(sql, "duckdb", INPUTS)
    assert [f"{table}.{name}" for table in read for name in read[table]] == want.split()


@pytest.mark.parametrize(
    ("sql", "want"),
    [
        ("select x as o from db.a", "a.x"),
        ("select (t.X) as O from db.a t join db.b on t.id = b.id", "a.x"),
        ("with s as (select x as p, y + 1 as q from db.a) select p as o from s", "a.x"),
        ("select * rename (x as o) from db.a", "a.x"),
        ("select x as o, count(*) from db.a group by 1", "a.x"),
        ("select x as o from db.a union all select z from db.b", "a.x b.z"),
        ("select x as o from db.a union all select 0", ""),
        ("select x as o from db.a union all select * from (values (0))", ""),
        ("select x as o from db.a union all select * from unnest([0]) u(n)", ""),
        ("select x + 1 as o from db.a", ""),
        ("select max(x) as o from db.a", ""),
        ("select (select x from db.a) as o", ""),
        ("select x as o from (select x::text from db.a)", ""),
        ("select x as o from (select * replace (x * 2 as x) from db.a)", ""),
        ("with s as (select -x as x from db.a) select x as o from s", ""),
        ("select x.field as o from db.a", ""),
        ("select o from (select x.* from db.a)", ""),
        ("select o from db.a, unnest(x) as u(o)", ""),
        ("select missing as o from db.a", ""),
    ],
)
def test_the_columns_that_an_output_copies(sql: str, want: str) -> None:
    found = Copies(_OneQuery(sql, INPUTS), "duckdb").originals(Ref("the model", "o"))
    assert [".".join(ref) for ref in found] == want.split()


FILES = {
    "models/docs.md": "{% docs key %}The key.{% enddocs %}",
    "models/p_v1.sql": "select 1 as id, 2 as n",
    "models/p_v2.sql": "select 1 as id, 2 as n",
    "models/middle.sql": "select id as key, n from {{ ref('p', v=1) }}",
    "models/last.sql": "select key, key + 1 as next, n, n as own from {{ ref('middle') }}",
    "models/both.sql": "select * from {{ ref('p', v=1) }} union all select * from {{ ref('p') }}",
    "models/staged.sql": "select id from {{ source('raw', 'absent') }}",
    "models/snake.py": "def model(dbt, session):\n    return dbt.ref('middle')",
    "models/schema.yml": """
sources:
  - name: raw
    tables: [{name: absent, columns: [{name: ID, description: "Raw. {{ doc('key') }}"}]}]
models:
  - name: last
    columns: [{name: own, description: Its own.}]
  - name: p
    columns: [{name: id, description: "{{ doc('key') }}"}]
    versions:
      - {v: 1, columns: [{include: all}, {name: n, description: Old.}]}
      - {v: 2, columns: [{include: all}, {name: n, description: New.}]}
""",
}
KEY = {"text": "The key.", "template": "{{ doc('key') }}"}


@pytest.fixture(scope="module")
def worker(new_worker: Callable[[], Any]) -> Any:
    return new_worker().holding(FILES).load(write=True)


@pytest.mark.parametrize(
    ("model", "want"),
    [
        (
            "last",
            {
                "key": KEY,
                "n": {"text": "Old.", "template": ""},
                "own": {"text": "Its own.", "template": ""},
            },
        ),
        ("both", {"id": KEY}),
        ("staged", {"id": {"text": "Raw. The key.", "template": "Raw. {{ doc('key') }}"}}),
    ],
)
def test_descriptions_come_down_along_copies(worker: Any, model: str, want: Any) -> None:
    names = ["id", "key", "next", "n", "own"]
    assert worker.ask("descriptions", node=f"model.shop.{model}", columns=names)["columns"] == want


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("both", "both model.shop.p.v1 and model.shop.p.v2"),
        ("snake", "own SQL models"),
        ("staged", "no columns for source.shop.raw.absent"),
    ],
)
def test_no_unit_test_is_drafted_that_could_not_run(worker: Any, model: str, message: str) -> None:
    with pytest.raises(JobError, match=message):
        worker.ask("unit_tests", node=f"model.shop.{model}")
