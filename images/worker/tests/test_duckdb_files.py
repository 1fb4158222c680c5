"""Which format a new DuckDB file gets, and which waiting files a statement asks for."""

import json
import socket
import threading
from pathlib import Path
from typing import Any

import duckdb
import pytest

from dbtbox_worker import errors
from dbtbox_worker.warehouse import duckdb_files, duckdb_format


def build(path: Path, query: str, **fields: Any) -> tuple[str, str]:
    """Make a table as a build would. Return the file's format and the column's type."""
    options = duckdb_format.choose({"path": str(path), **fields}, "dbt_packages")
    with duckdb.connect(str(path), config=options) as conn:
        conn.execute(f"create or replace table t as {query}")
    with duckdb.connect(str(path)) as conn:
        [(tags,)] = conn.sql("select tags from duckdb_databases() where not internal").fetchall()
        return tags["storage_version"], conn.sql("describe t").fetchall()[0][1]


@pytest.mark.parametrize(
    ("query", "version", "kind"),
    [
        ("select 1 as variant", "v1.0.0+", "INTEGER"),
        ("select 1::VARIANT as a", "v1.5.0+", "VARIANT"),
        ("select 'POINT(1 2)'::geometry('OGC:CRS84') as a", "v1.5.0+", "GEOMETRY('OGC:CRS84')"),
    ],
)
def test_a_new_file_has_the_oldest_format_that_serves(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, query: str, version: str, kind: str
) -> None:
    monkeypatch.chdir(tmp_path)
    Path("m.sql").write_text(query)
    Path("dbt_packages").mkdir()
    Path("dbt_packages/snowflake.sql").write_text("x::variant")
    assert build(tmp_path / "a.duckdb", query) == (version, kind)


def test_the_profile_chooses_a_new_files_format_and_raises_none(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    newer = {"Storage_Compatibility_Version": "v1.4.0"}
    assert build(tmp_path / "new.duckdb", "select 1", settings=newer)[0] == "v1.4.0+"
    build(tmp_path / "old.duckdb", "select 1")
    beside = [{"path": str(tmp_path / "unmade.duckdb")}]
    assert build(tmp_path / "old.duckdb", "select 1", settings=newer, attach=beside)[0] == "v1.0.0+"
    with pytest.raises(duckdb.Error) as raised:
        build(tmp_path / "old.duckdb", "select 1::variant")
    assert "storage_compatibility_version" in errors.describe(raised.value, write=True)["hint"]


@pytest.mark.parametrize("sql", ["load h3", "from 's3://a/b.csv'", "select st_area(1)"])
def test_a_missing_extension_names_the_setting(tmp_path: Path, sql: str) -> None:
    offline: Any = {"extension_directory": str(tmp_path), "autoinstall_known_extensions": False}
    with duckdb.connect(config=offline) as conn, pytest.raises(duckdb.Error) as raised:
        conn.execute(sql)
    assert "image.duckdb_extensions" in errors.describe(raised.value)["hint"]


class Host:
    """The host's files service."""

    def __init__(self, root: Path) -> None:
        names = ("big.csv", "data/a.csv", "data/x/b.parquet")
        self.waiting = {name: [str(root / name)] for name in names}
        self.fetched: list[str] = []

    def dial(self, _: str) -> socket.socket:
        ours, theirs = socket.socketpair()

        def answer() -> None:
            with ours:
                self.fetched += json.loads(ours.recv(4096))
                left = {n: paths for n, paths in self.waiting.items() if n not in self.fetched}
                ours.sendall(json.dumps(left).encode())

        threading.Thread(target=answer).start()
        return theirs


@pytest.mark.parametrize(
    ("text", "fetched"),
    [
        ("select 'big', '*', '' from t", []),
        ("-- it's here\n/* it's */ from './big.csv'", ["big.csv"]),
        ("from 'data/**/*.parquet'", ["data/x/b.parquet"]),
        ("from read_csv('data/a' || '.csv')", ["data/a.csv"]),
        ('os.path.join("data", name)', ["data/a.csv", "data/x/b.parquet"]),
        ('from main."Outer_View"', ["big.csv"]),
    ],
)
def test_only_a_file_that_is_named_is_fetched(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, text: str, fetched: list[str]
) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(duckdb_files, "_MARK", str(tmp_path))
    host: Any = Host(tmp_path.resolve())
    views = {"outer_view": "from inner_view", "inner_view": "from 'big.csv'", "other": "'data/'"}
    duckdb_files.Waiting(host).fetch_for(text, lambda: views)
    assert host.fetched == fetched
