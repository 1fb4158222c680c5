"""A trace keeps to its field of a struct from one model to the next."""

from fake_project import FakeProject

from dbtbox_worker.drafts.copies import Copies
from dbtbox_worker.sql.column_lineage import Direction, Ref, trace

MODELS = {
    "packed": "select {'p': x, 'n': {'q': y, 'r': z}} as s from raw",
    "passed": "select * from packed",
    "part": "select s.n as n from passed",
    "last": "select n.q as q, n.r as r from part",
}


def reached(
    models: dict[str, str], node: str, column: str, way: Direction
) -> tuple[list[str], list[str]]:
    lineage = trace(FakeProject(models, {"raw": ["x", "y", "z"]}), "duckdb", node, column, way)
    return [".".join(c) for c in lineage.columns[1:]], [u.unique_id for u in lineage.unresolved]


def test_a_field_is_followed_upstream() -> None:
    want = ["part.n", "passed.s", "packed.s", "raw.y"]
    assert reached(MODELS, "last", "q", "upstream") == (want, [])


def test_a_field_is_followed_downstream() -> None:
    want = ["packed.s", "passed.s", "part.n", "last.r"]
    assert reached(MODELS, "raw", "z", "downstream") == (want, [])
    assert reached(MODELS, "raw", "x", "downstream") == (want[:2], [])


def test_a_field_that_is_lost_in_a_function_is_admitted() -> None:
    models = MODELS | {"passed": "select my_macro(s) as s from packed"}
    columns, unresolved = reached(models, "last", "q", "upstream")
    assert ({"raw.x", "raw.y", "raw.z"} <= set(columns), unresolved) == (True, ["packed"])
    columns, unresolved = reached(models, "raw", "x", "downstream")
    assert "last.q" in columns
    assert "part" in unresolved


def test_a_recursion_through_fields_ends() -> None:
    sql = """with recursive r as (select x as j from raw union all select {'a': j.b.c} from r)
        select j from r"""
    assert reached({"m": sql}, "m", "j", "upstream")[0] == ["raw.x"]


def test_a_pivoted_column_is_no_copy_of_its_inputs() -> None:
    project = FakeProject({"m": "pivot raw on x in ('a') using sum(y)"}, {"raw": ["x", "y"]})
    assert Copies(project, "duckdb").originals(Ref("m", "a")) == []
