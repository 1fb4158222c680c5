"""Real dbt's failures, as the error objects of a result."""

import shutil

import pytest
import shop
from dbt.exceptions import UninstalledPackagesFoundError

from dbtbox_worker import errors

BAD_YAML = "\n\nversion: 2\nseeds: a: b\n"


@pytest.fixture(scope="module")
def worker(new_worker):
    return new_worker()


@pytest.mark.parametrize(
    ("file", "text", "line"),
    [
        ("models/a.sql", "select 1\n{% if %}", 2),
        ("models/a b.sql", "\n \n\nselect 1\n{% if %}\n{% if %}", 5),
        ("tests/a.sql", "\r\n\r\nselect 1\r\n{% if %}\r\n", 4),
        (
            "macros/a.sql",
            "\n{% macro a() %}{% endmacro %}\n{% macro b() %}\n{% if %}{% endmacro %}",
            4,
        ),
        ("snapshots/a.sql", "-- why\n\n{% snapshot a %}\n{% if %}\n{% endsnapshot %}", 4),
        ("models/a.py", "\n\ndef model(dbt, session):\n    return = 1\n", 4),
        ("models/schema.yml", BAD_YAML, 4),
        ("seeds/schema.yml", BAD_YAML, 4),
    ],
)
def test_a_syntax_error_has_its_file_and_its_line_there(worker, file, text, line):
    twins = dict.fromkeys(("models/schema.yml", "seeds/schema.yml"), "version: 2")
    with pytest.raises(Exception, match="Error") as raised:
        worker.holding(twins | {file: text}).load()
    error = errors.describe(raised.value)
    assert (error["code"], error["file"], error["line"]) == ("dbt_error", file, line)
    assert f"line {line}" in error["message"]
    assert str(worker.dir) not in error["message"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("models/a.sql", "\r\n-- ü\r\nselect 'café'"),
        ("macros/a.sql", "\r\r{# é #}"),
        ("models/a.py", "\n\n# é"),
        ("models/a.yml", "\n\n# é"),
        ("models/a.md", "\n\né"),
        ("seeds/a.csv", "name\n" + "x" * 9000 + "\né"),
        ("tests/fixtures/a.csv", "name\nx\né"),
        ("dbt_project.yml", "name: shop\nprofile: bikeshare\n# é"),
        ("packages.yml", "packages: []\n\n# é"),
        ("selectors.yml", "selectors: []\n\n# é"),
        (".dbtignore", "a\nb\né"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_not_utf8_is_named_with_its_line(worker, file, text):
    latin = text.encode().replace("é".encode(), b"\xe9")
    for data, line, cause in ((latin, 3, "byte 0xe9"), (text.encode("utf-16"), 1, "is UTF-16")):
        (worker.holding({file: ""}).dir / file).write_bytes(data)
        with pytest.raises(Exception, match="decode") as raised:
            worker.load()
        error = errors.describe(raised.value)
        assert (error["code"], error["file"], error["line"]) == ("dbt_error", file, line)
        assert error["message"].startswith(f"{file} is not UTF-8")
        assert cause in error["message"]


def test_a_fault_of_encoding_that_a_parse_passes_is_named_in_the_result(worker):
    worker.holding({"seeds/big.csv": "", "models/wide.sql": ""})
    (worker.dir / "seeds/big.csv").write_bytes(b"name\n" + (b"x" * 1023 + b"\n") * 1025 + b"\xe9")
    (worker.dir / "models/wide.sql").write_bytes("select 1".encode("utf-16-le"))
    results = worker.load(write=True).ask("execute", command="build", options=[])["results"]
    found = {r["error"]["file"]: (r["error"]["line"], "not UTF-8" in r["message"]) for r in results}
    assert found == {"seeds/big.csv": (1027, True), "models/wide.sql": (1, True)}


def test_a_base_that_is_not_utf8_is_named_with_its_line(worker, tmp_path):
    worker.holding({"models/a.sql": "select 1"}).load()
    base = shutil.copytree(worker.dir, tmp_path / "base")
    (base / "models/a.sql").write_bytes(b"select 1\n-- \xe9")
    with pytest.raises(errors.JobError, match=r"main: models/a\.sql is not UTF-8 text: line 2"):
        worker.ask("impact_since", base={"name": "main", "dir": str(base)})


def test_an_error_in_a_macro_names_the_macros_file(worker):
    macro = "{% macro m() %}{{ run_query('create table t (a int)') }}{% endmacro %}"
    worker.holding({"macros/m.sql": macro, "models/a.sql": "{{ m() }}"}).load()
    with pytest.raises(Exception, match="read-only") as raised:
        worker.ask("compile", models=["a"], max_bytes=100)
    error = errors.describe(raised.value, worker.events.last_statement)
    assert error["file"] == "macros/m.sql"
    assert error["message"].endswith("Statement: create table t (a int)")
    assert "nothing was written" in error["hint"]


def test_a_failed_build_gets_advice_for_a_person(worker):
    worker.holding({"models/a.sql": "select * from absent"}).load(write=True)
    error = worker.ask("execute", command="run", options=[])["results"][0]["error"]
    assert error["file"] == "models/a.sql"
    assert "build it too" in error["hint"]


@pytest.mark.parametrize(
    ("message", "code", "reading", "writing"),
    [
        ("Out of Memory Error: failed", "limit_exceeded", "limits.memory", "execution_memory"),
        ("Out of Memory Error: max_temp_directory_size", "limit_exceeded", "scratch", "disk"),
        (
            "IO Error: Read-only file system",
            "dbt_error",
            "job is read-only",
            "output_dirs",
        ),
        ("cannot run in a read-only transaction", "dbt_error", "job is read-only", "target's own"),
        ('relation "a.b" does not exist', "dbt_error", "ask a person", "build it too"),
        ("read-only job: postgres.allow_functions", "dbt_error", "vouch", "target's own"),
        ("No files found that match the pattern", "dbt_error", "data_dirs", "data_dirs"),
    ],
)
def test_advice_fits_the_jobs_class(message, code, reading, writing):
    for write, advice in ((False, reading), (True, writing)):
        error = errors.from_message(message, write=write)
        assert error["code"] == code
        assert advice in error["hint"]


def test_our_own_error_is_found_under_dbts_wrapping():
    wrapped = RuntimeError("outer")
    wrapped.__context__ = errors.JobError("no_match", "inner", "try")
    assert errors.describe(wrapped) == {"code": "no_match", "message": "inner", "hint": "try"}


def test_missing_packages_point_to_our_own_deps() -> None:
    error = errors.describe(UninstalledPackagesFoundError(1, 2, "packages.yml", "dbt_packages"))
    assert "`dbtbox deps`" in error["hint"]


def test_a_cause_that_dbt_only_logs_is_in_the_error(worker):
    files = {name: text.replace("joined", "day") for name, text in shop.FILES.items()}
    del files["dbt_project.yml"]
    with pytest.raises(Exception, match="Semantic Manifest") as raised:
        worker.holding(files).load()
    assert "Invalid name `day`" in errors.describe(raised.value)["message"]


@pytest.mark.parametrize("op", ["compile", "freshness", "ls", "parse", "show", "test"])
def test_an_option_that_this_dbt_lacks_is_refused(new_worker, op):
    worker = new_worker().holding({"models/m.sql": "select 1"}).load(options=["--from-the-future"])
    with pytest.raises(errors.JobError, match="has no --from-the-future in dbt"):
        worker.ask(op)
