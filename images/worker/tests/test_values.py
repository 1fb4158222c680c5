"""Values reach a result exactly, from a real DuckDB."""

import json

import pytest

from dbtbox_worker.values import Table

SCALARS = [
    ("10", 10),
    ("'0005'", "0005"),
    ("null::date", None),
    ("true", True),
    ("9007199254740992", 9007199254740992),
    ("-9007199254740993", "-9007199254740993"),
    ("170141183460469231731687303715884105727::hugeint", str(2**127 - 1)),
    ("1.10::decimal(38, 2)", "1.10"),
    ("0.0000001::decimal(18, 10)", "0.0000001000"),
    ("1.1::float", 1.1),
    ("0.1::double + 0.2::double", 0.30000000000000004),
    ("'nan'::float", "NaN"),
    ("'-inf'::double", "-Infinity"),
    ("date '2024-02-29'", "2024-02-29"),
    ("date 'infinity'", "infinity"),
    ("timestamp '12024-01-02 03:04:05'", "12024-01-02T03:04:05"),
    ("'2024-01-02 03:04:05.123456789'::timestamp_ns", "2024-01-02T03:04:05.123456789"),
    ("timetz '03:04:05+02'", "03:04:05+02:00"),
    ("interval 1 month", "1 month"),
    ("'\\x00\\xff'::blob", "\\x00ff"),
    ("'a'::enum('a', 'it''s')", "a"),
    ("'{\"a\": 1.10}'::json", '{"a": 1.10}'),
]


def fetch(worker, select: str) -> Table:
    return worker.loader.project.warehouse.fetch(f"select {select}", 5)


@pytest.mark.parametrize(("sql", "want"), SCALARS)
def test_a_value_is_exact_at_any_depth(example, sql, want):
    nestings = {
        sql: want,
        f"[{sql}, null]": [want, None],
        f"array_value({sql})": [want],
        f"{{'a \"b': [{{'c': {sql}}}, null], 'd': null}}": {'a "b': [{"c": want}, None], "d": None},
        f"map {{date 'infinity': {sql}}}": {"infinity": want},
    }
    # As JSON, in which True is not 1.
    assert json.dumps(fetch(example, ", ".join(nestings)).rows) == json.dumps(
        [[*nestings.values()]]
    )


def test_values_that_are_left_to_the_client_still_arrive(example):
    table = fetch(example, "row(1, 'a'), union_value(a := 2), map {[1]: 2}, [], null")
    assert table.rows == [[[1, "a"], 2, {"key": [[1]], "value": [2]}, [], None]]


def test_columns_keep_their_own_names_and_types(example):
    table = fetch(example, "date '2024-01-02' as a, [1.5::float] as a")
    assert table.columns == [("a", "DATE"), ("a", "FLOAT[]")]
    assert table.records() == [{"a": "2024-01-02", "a#2": [1.5]}]
    assert fetch(example, "1 as id where false") == Table([("id", "INTEGER")], [])


@pytest.mark.parametrize(("room", "kept"), [(0, 1), (14, 2), (15, 3)])
def test_a_table_keeps_the_rows_that_fit_and_at_least_one(room, kept):
    answer = Table([("a", "TEXT")], [["é"]] * 3).reply(room)
    assert (len(answer["rows"]), answer["truncated"]) == (kept, kept < 3)
