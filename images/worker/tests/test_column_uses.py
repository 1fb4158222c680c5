"""The ways in which SQL names a column, with DuckDB as the judge of whether it does."""

import duckdb
import pytest
from fake_project import FakeProject

from dbtbox_worker.sql.catalog import Catalog
from dbtbox_worker.sql.column_lineage import Ref, Tracer

TABLES = {"a": ["id", "y"], "b": ["id", "x"], "c": ["id", "z"]}  # and a has lost x
CASES = {
    "select a.id from a join c on a.x = c.z": "join",
    "select a.id from a join c on x = z": "join",
    "select y from a join b using (x)": "join",
    "select 1 from b left join a using (x)": "join",
    "select z from c semi join a on a.x = c.z": "join",
    "select z from c asof join a on c.z >= a.x": "join",
    "select 1 from (a join c on a.x = c.z)": "join",
    "select id from a where X > 1": "filter",
    "select id from a group by id having max(x) > 1": "filter",
    "select z from c where exists (select 1 from a where a.x = c.z)": "filter",
    "select z from c where z in (select x from a)": "filter",
    "with s as (select * from a) select id from s where x > 1": "filter",
    "select z from c except select id from a where x > 1": "filter",
    "select 1 from c join (select id from a where x > 1) s on s.id = c.id": "filter",
    "select count(*) from a group by x": "group",
    "select count(*) from a group by rollup (x)": "group",
    "select distinct on (x) id from a": "group",
    "select id from a order by x": "order",
    "select * from a order by a.x + 1": "order",
    "select rank() over (partition by x order by id) as r from a": "window",
    "select rank() over w as r from a window w as (order by x)": "window",
    "select id from a qualify row_number() over (partition by x) = 1": "qualify",
    "with s as (select id, x from a) select id from s": "select",
    "select z from c except select x from a": "select",
    "select * exclude (x) from a": "select",
    "select * replace (1 as x) from a": "select",
    "select id from a pivot (sum(y) for x in (1, 2))": "select",
    "from a join c on y = z unpivot (v for k in (x, y))": "select",
    "select s.p from (select {'p': y, 'q': x} as s from a)": "select",
    "from a pivot (sum(y) for id in (1, 2))": "",
    "select * from a": "",
    "select count(*) from a": "",
    "select 'x' as t from a -- x": "",
    "select b.x from a join b on a.id = b.id where b.x > 1": "",
    "select x from a join b using (id) where x > 1": "",
    "select y as x from a group by x order by x": "",
    "select y as x, x + 1 as w from a where x > 1": "",
    "with s as (select y as x from a) select x from s where x > 1": "",
    "select id from a where id in (select x from b)": "",
}


def search(sql: str, dialect: str = "duckdb") -> tuple[set[str], list[str]]:
    project, lost = FakeProject({"m": sql}, TABLES), Ref("a", "x")
    tracer = Tracer(project, Catalog(project, dialect, former=[lost]))
    return tracer.uses("m", lost), [gap.reason for gap in tracer.unresolved]


@pytest.mark.parametrize(("sql", "use"), CASES.items())
def test_a_query_names_a_removed_column_just_when_it_fails(sql: str, use: str) -> None:
    assert search(sql) == ({use} - {""}, [])
    with duckdb.connect() as conn:
        for name, columns in TABLES.items():
            conn.execute(f"create table {name} ({' int, '.join(columns)} int)")
        if use:
            with pytest.raises(duckdb.BinderException):
                conn.execute(sql)
            conn.execute("alter table a add x int")
        conn.execute(sql)


def test_an_alias_does_not_mend_a_filter_on_postgres() -> None:
    assert search("select y as x from a where x > 1", "postgres") == ({"filter"}, [])


@pytest.mark.parametrize(
    "sql",
    [
        "with p as (unpivot a on columns('y'), x) select * from p",
        "select id from a where (",
    ],
)
def test_what_is_not_understood_is_not_taken_for_no_reader(sql: str) -> None:
    assert search(sql)[1]
