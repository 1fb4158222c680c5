"""Scores column lineage on the shapes in lineage_corpus.toml, in both directions."""

import tomllib
from pathlib import Path
from typing import Any

import duckdb
import pytest
from fake_project import FakeProject

from dbtbox_worker.sql.catalog import Catalog
from dbtbox_worker.sql.column_lineage import UnknownColumnError, trace

SHAPES = tomllib.loads(Path(__file__).with_name("lineage_corpus.toml").read_text())["shape"]
TABLES = {
    "orders": {"id": "int", "customer_id": "int", "amount": "int", "tax": "int", "status": "text"},
    "customers": {"customer_id": "int", "name": "text", "region": "text"},
    "refunds": {"order_id": "int", "refund": "int"},
    "events": {"id": "int", "tags": "text[]", "payload": "struct(sku text)"},
    "people": {"FullName": "text"},
}


def project_of(shape: dict[str, Any]) -> FakeProject:
    return FakeProject({"model": shape["sql"]}, {t: list(c) for t, c in TABLES.items()})


def outcome(shape: dict[str, Any]) -> str:
    """Return "right", "wrong", or what it admits to: "unresolved" (incomplete) or "wide"."""
    project = project_of(shape)
    dialect = shape.get("dialect", "duckdb")
    want = {(source, name) for name, sources in shape["lineage"].items() for source in sources}
    try:
        up = [trace(project, dialect, "model", name, "upstream") for name in shape["lineage"]]
    except UnknownColumnError:
        return "wrong"
    down = [trace(project, dialect, t, c, "downstream") for t in TABLES for c in TABLES[t]]

    result = "right"
    for traces in (up, down):
        got = {(".".join(e.source), e.target.column) for t in traces for e in t.edges}
        admitted = any(t.unresolved for t in traces)
        if got > want and any("all of its" in u.reason for t in traces for u in t.unresolved):
            result = "wide"
            continue
        if got - want or (want - got and not admitted):
            return "wrong"
        if admitted:
            result = "unresolved"
    return result


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape["name"])
def test_shape_is_traced_as_labelled(shape: dict[str, Any]) -> None:
    assert outcome(shape) == shape.get("gap", "right")


def test_labels_name_the_columns_that_duckdb_builds() -> None:
    with duckdb.connect() as db:
        for table, columns in TABLES.items():
            db.execute(f"create table {table} ({', '.join(map(' '.join, columns.items()))})")
        db.execute("insert into orders values (1, 1, 10, 2, 'paid')")  # PIVOT reads the data
        for shape in SHAPES:
            if "dialect" not in shape:
                db.execute(f"create or replace table model as {shape['sql']}")
                assert set(db.table("model").columns) == set(shape["lineage"]), shape["name"]
                if "pivot" in shape["name"] and "gap" not in shape:
                    listed = Catalog(project_of(shape), "duckdb").listing("model")
                    assert listed == db.table("model").columns, shape["name"]
