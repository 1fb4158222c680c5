"""Profiles of tables, against figures that Python works out from the same rows."""

import random
from collections import Counter

import pytest
from workshop import Workshop, names

from dbtbox_worker.column_profile import _has_range
from dbtbox_worker.errors import JobError

SOURCES = """
sources:
  - name: raw
    schema: main
    tables: [{name: odd}, {name: random_rows}]
"""
ODD = """
create table odd as select
    true as "Flag", [1, 2] as list, {'a': 1} as record, repeat('é', 5000) || range as "long ""text",
    null::int as nothing, 9007199254740993::hugeint as huge, range as id, 1 as flag_count
from range(9)"""


def random_rows():
    rng = random.Random(0)
    texts = ["", " a", "a", "A", "it's", "b\n", None]
    return [
        (group, rng.choice([None, *range(-3, rng.randint(0, 9))]), rng.choice(texts))
        for group in range(1, 13)
        for _ in range(rng.randint(1, 40))
    ]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    shop = Workshop(tmp_path_factory.mktemp("profile") / "project")
    shop.write("models/raw.yml", SOURCES)
    shop.sql(ODD)
    values = ", ".join(
        "({}, {}, {})".format(g, "null" if n is None else n, "null" if t is None else f"$${t}$$")
        for g, n, t in random_rows()
    )
    shop.sql(f"create table random_rows as from (values {values}) as t (g, n, t)")
    with shop.load() as worker:

        def ask(node, **args):
            return shop.ask(worker, "profile", node=node, **{"as_if_built": None, **args})

        ask.warnings = worker.loader.project.events.take_warnings
        yield ask


@pytest.mark.parametrize("group", range(13))  # the first has no rows
def test_the_figures_are_exact(profile, group):
    rows = [row[1:] for row in random_rows() if row[0] == group]
    reply = profile(
        "source.bikeshare.raw.random_rows", columns=["N", "t"], where=f"random_rows.g = {group} --"
    )
    assert reply["row_count"] == len(rows)
    for index, column in enumerate(reply["columns"]):
        values = [row[index] for row in rows if row[index] is not None]
        commonest = sorted(Counter(values).items(), key=lambda each: (-each[1], each[0]))[:5]
        assert column == {
            "name": "nt"[index],
            "type": ("INTEGER", "VARCHAR")[index],
            "nulls": len(rows) - len(values),
            "distinct": len(set(values)),
            "min": min(values, default=None),
            "max": max(values, default=None),
            "top": [{"value": value, "count": count} for value, count in commonest],
        }


def test_odd_columns_and_the_bounds(profile):
    reply = profile("source.bikeshare.raw.odd", max_columns=7)
    flag, array, record, long, nothing, huge, key = reply["columns"]
    assert reply["skipped"] == ["flag_count"]
    assert (flag["min"], flag["top"]) == (None, [{"value": True, "count": 9}])
    assert (array["top"][0]["value"], record["top"][0]["value"]) == ([1, 2], {"a": 1})
    assert (long["name"], long["distinct"], long["max"]) == ('long "text', 9, "é" * 200 + "…")
    assert (nothing["nulls"], nothing["top"]) == (9, [])
    assert huge["max"] == "9007199254740993"
    assert (key["min"], key["max"], key["top"]) == (0, 8, [])
    assert (
        len(profile("source.bikeshare.raw.odd", columns=["id"], top=99)["columns"][0]["top"]) == 9
    )
    with pytest.raises(JobError, match="odd has no column 'lst'") as raised:
        profile("source.bikeshare.raw.odd", columns=["lst"])
    assert "Did you mean list" in raised.value.hint


def test_what_is_not_built(profile):
    assert profile("seed.bikeshare.raw_rides")["row_count"] == 60
    assert "is not loaded" in profile.warnings()[-1]
    with pytest.raises(Exception, match="rides does not exist"):
        profile("model.bikeshare.rides")
    for node, rows in (
        ("source.bikeshare.operations.raw_rides", 60),
        ("model.bikeshare.rides", 56),
        ("model.bikeshare.int_ride_fares", 56),  # which is ephemeral
    ):
        reply = profile(node, as_if_built={}, where="rides.fare >= 0" * node.endswith(".rides"))
        assert reply["row_count"] == rows
        assert "raw_rides" in names(reply["inlined"])


@pytest.mark.parametrize(
    ("kinds", "has_range"),
    [
        ("INT64|NUMBER(38,0)|character varying(9)|double precision|DECIMAL(10, 2)|STRING", True),
        ("timestamp(3) with time zone|TIMESTAMP_NTZ|DATETIME|time without time zone|date", True),
        ("boolean|INTEGER[]|ARRAY<INT64>|point|json|uuid|VARIANT|int4range|ENUM('int')", False),
    ],
)
def test_which_types_have_a_range(kinds, has_range):
    assert [kind for kind in kinds.split("|") if _has_range(kind) != has_range] == []
