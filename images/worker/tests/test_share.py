"""A load waits for a file share that is behind, and never parses what it knows to be old."""

import hashlib
import os

import pytest

from dbtbox_worker import share
from dbtbox_worker.errors import JobError

MODEL, NEW = "models/m.sql", "select 2"


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(share, "sleep", taken.append)
    return taken


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / MODEL).write_text(NEW)
    return tmp_path


def test_a_load_refuses_an_old_file_and_keeps_no_project(new_worker, pauses):
    worker = new_worker().holding({MODEL: "select 1"}).load(expect={MODEL: sha("select 1")})
    with pytest.raises(JobError, match=r"models/m\.sql .* file share") as raised:
        worker.load(start_from="memory", changed=[MODEL], expect={MODEL: sha(NEW)})
    assert raised.value.code == "unavailable"
    with pytest.raises(RuntimeError, match="no project is loaded"):
        worker.ask("parse")


def test_a_load_waits_for_the_share_to_catch_up(new_worker, monkeypatch):
    worker = new_worker().holding({MODEL: "select 1"}).load()
    monkeypatch.setattr(share, "sleep", lambda _: (worker.dir / MODEL).write_text(NEW))
    worker.load(start_from="memory", changed=[MODEL], expect={MODEL: sha(NEW)})
    assert worker.ask("compile", models=["m"], max_bytes=99)["nodes"][0]["sql"] == NEW


@pytest.mark.parametrize("first", [True, False])
def test_current_files_cost_no_wait(folder, pauses, first):
    gone = {"models/gone.sql": "", "gone/m.sql": "", "models": "", f"{MODEL}/below.sql": ""}
    share.wait_for(str(folder), {MODEL: sha(NEW), **gone}, first=first)
    assert pauses == []


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("expect", [{MODEL: ""}, {"models/new.sql": sha("")}, {"a/b": sha("")}])
def test_a_file_that_has_not_come_or_gone_is_named(folder, pauses, expect, first):
    with pytest.raises(JobError, match=min(expect)):
        share.wait_for(str(folder), expect, first=first)


@pytest.mark.parametrize("hidden", ["models", "m.sql"])
def test_a_file_that_opens_but_is_not_listed_is_stale(folder, pauses, monkeypatch, hidden):
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: set(listdir(path)) - {hidden})
    with pytest.raises(JobError, match=MODEL):
        share.wait_for(str(folder), {MODEL: sha(NEW)}, first=False)


def test_the_first_load_reads_no_file(folder, pauses):
    share.wait_for(str(folder), {MODEL: sha("never compared")}, first=True)
    assert pauses == []


def test_a_name_that_is_not_utf8_is_found_as_go_spells_it(folder, pauses):
    (folder / os.fsdecode(b"caf\xe9.md")).write_text(NEW)
    share.wait_for(str(folder), {"caf\ufffd.md": sha(NEW)}, first=False)
    assert pauses == []
