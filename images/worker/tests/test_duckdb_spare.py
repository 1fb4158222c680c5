"""A database that is opened in the spare instance, beside one that is opened as usual."""

import duckdb
import pytest

from dbtbox_worker.warehouse import duckdb_spare

QUERIES = [
    "select * exclude (database_oid) from duckdb_databases()",
    "from duckdb_settings()",
    "select current_database(), current_schemas(true)",
    "show all tables",
    "from information_schema.schemata",
    "from logged",
    "create table made (a int)",
]


def answers(path, options):
    def answer(conn, sql):
        try:
            return conn.cursor().execute(sql).fetchall()
        except duckdb.Error as error:
            return str(error)

    try:
        with duckdb.connect(str(path), read_only=False, config=options) as conn:
            return [answer(conn, sql) for sql in QUERIES]
    except duckdb.Error as error:
        return str(error)


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.setattr(duckdb, "connect", duckdb.connect)
    monkeypatch.setattr(duckdb_spare, "_spare", None)
    return {"access_mode": "read_only", "temp_directory": str(tmp_path)}


@pytest.mark.parametrize("name", ["dev.duckdb", 'it\'s "odd".v2.db', "main.duckdb"])
def test_it_answers_alike_of_a_database_that_came_later(tmp_path, options, name, monkeypatch):
    path = tmp_path / name
    duckdb_spare.make(str(path), options).close()
    with duckdb.connect(str(path)) as conn:
        conn.execute("pragma disable_checkpoint_on_shutdown; create table logged as select 7")
    with monkeypatch.context() as patch:
        patch.setattr(duckdb_spare, "_connect", None)
        got = answers(path, options)
    assert [(7,)] in got
    assert got == answers(path, options)


def test_a_damaged_database_gets_the_usual_message(tmp_path, options):
    path = tmp_path / "dev.duckdb"
    path.write_text("checksumDUCK")
    usual = answers(path, options)
    duckdb_spare.make(str(path), options).close()
    assert answers(path, options) == usual


def test_there_is_none_for_a_profiles_own_options(tmp_path, options):
    duckdb_spare.make(str(tmp_path / "dev.duckdb"), options | {"threads": 1}).close()
    assert duckdb_spare._spare is None
