"""The index of the manifest and the columns of nodes, from real dbt."""

from collections.abc import Iterator

import duckdb
import pytest
import shop

from dbtbox_worker.errors import JobError
from dbtbox_worker.ops import columns, graph, tables
from dbtbox_worker.project import Project
from dbtbox_worker.sql.identifiers import spell


@pytest.fixture(scope="module")
def project(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Project]:
    with shop.load(tmp_path_factory.mktemp("shop"), up=True) as loaded:
        yield loaded


def test_the_index_has_what_names_are_settled_by(project: Project) -> None:
    nodes = {node["id"]: node for node in graph.run(project, {})["nodes"]}
    assert nodes["model.shop.people.v1"]["superseded"]
    assert "superseded" not in nodes["model.shop.people.v2"]
    assert nodes["source.shop.raw.orders"]["source"] == "raw"
    assert nodes["metric.shop.double"]["parents"] == ["metric.shop.people_count"]
    assert nodes["metric.shop.double"]["details"]["expr"] == "people_count * 2"
    assert not [name for name in nodes if name.startswith("macro.dbt")]
    (test,) = (node for node in nodes.values() if node.get("check") == "relationships")
    assert (test["subject"], test["column"]) == ("source.shop.raw.absent", "id")


@pytest.mark.parametrize(
    ("node", "table", "code"),
    [
        ("model.shop.stale", "id INTEGER, dropped DATE", "id INTEGER, added DECIMAL(9,2)"),
        ("model.shop.base", "", "id INTEGER, amount DECIMAL(9,2), currency VARCHAR"),
        ("model.shop.priced", "", "id INTEGER, price DOUBLE"),  # its seed is not built
        ("model.shop.broken", "", ""),
        ("seed.shop.rates", "", "currency VARCHAR, rate DOUBLE"),
        ("source.shop.raw.file", "currency VARCHAR, rate DOUBLE", ""),
        ("source.shop.raw.absent", "", ""),
    ],
)
def test_columns_of_the_table_and_of_the_code(
    project: Project, node: str, table: str, code: str
) -> None:
    answer = columns.run(
        project, {"node": node, "spelt": False, "prefer_code": False, "fingerprints": {}}
    )
    got = [", ".join(f"{c['name']} {c['type']}" for c in answer[key]) for key in ("table", "code")]
    assert got == [table, code]


@pytest.mark.parametrize(
    ("schema", "names", "message"),
    [("nowhere", [], "no tables in shop.nowhere"), ("main", ["nope"], "no table 'nope'")],
)
def test_names_a_schema_or_table_that_is_not_there(
    project: Project, schema: str, names: list[str], message: str
) -> None:
    with pytest.raises(JobError, match=message):
        tables.run(project, {"database": "", "schema": schema, "tables": names})


def test_every_duckdb_keyword_is_spelt_as_a_column() -> None:
    with duckdb.connect() as conn:
        keywords = conn.sql("select distinct keyword_name from duckdb_keywords()").fetchall()
        words = [word for (word,) in keywords]
        given = ", ".join(f'{n} as "{word}"' for n, word in enumerate(words))
        picked = ", ".join(spell(word, "duckdb") for word in words)
        rows = conn.sql(f"select {picked} from (select {given})").fetchall()
        assert rows == [tuple(range(len(words)))]


@pytest.mark.parametrize(
    ("name", "dialect", "want"),
    [
        ("Mixed", "duckdb", "Mixed"),
        ("Mixed", "postgres", '"Mixed"'),
        ("lower", "snowflake", '"lower"'),
        ("UPPER", "snowflake", "UPPER"),
        ("a b", "bigquery", "`a b`"),
        ('a"b', "postgres", '"a""b"'),
    ],
)
def test_quotes_only_what_needs_it(name: str, dialect: str, want: str) -> None:
    assert spell(name, dialect) == want
