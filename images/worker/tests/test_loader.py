"""Loading a project, and the errors of one, on real dbt."""

import gc

import pytest

from dbtbox_worker import environment, errors
from dbtbox_worker.warehouse import UnavailableError

MODEL = "models/marts/rides.sql"


def show(worker, sql):
    return worker.ask("show", sql=sql, limit=5, max_bytes=10_000)


def test_the_warehouse_is_asked_for_once_and_only_when_needed(example):
    listed = example.ask("ls", models=["rides"], resource_type=["model"])
    assert [node["unique_id"] for node in listed["nodes"]] == ["model.bikeshare.rides"]
    assert example.link.dialled == []

    for _ in range(2):
        assert show(example, "select 1.50::decimal(4, 2) as n")["rows"] == [["1.50"]]
    assert example.link.dialled == ["warehouse"]
    assert not example.database.exists()


def test_a_reused_manifest_can_dispatch_in_a_namespace(example):
    example.load(start_from="memory")
    sql = "{{ adapter.dispatch('type_int', 'dbt')() }}"
    assert example.ask("compile", sql=sql, max_bytes=100)["nodes"][0]["sql"] == "integer"


def test_a_load_from_memory_follows_an_edit_and_the_environment(example):
    (example.dir / MODEL).write_text("select '{{ env_var('GIVEN') }}{{ env_var('UNSET', '') }}'")
    example.link.grants = False
    example.load(start_from="memory", changed=[MODEL], env={"GIVEN": "here"})

    compiled = example.ask("compile", models=["rides"], max_bytes=10_000)
    assert compiled["nodes"][0] == {"unique_id": "model.bikeshare.rides", "sql": "select 'here'"}
    assert environment.missing() == ["UNSET"]
    with pytest.raises(Exception, match="warehouse connection") as raised:
        show(example, "select 1")
    assert errors.find(raised.value, UnavailableError)


def test_a_failed_load_names_the_line_and_leaves_no_old_project(example):
    (example.dir / MODEL).write_text("select 1\n{% if %}")
    with pytest.raises(Exception, match="Compilation Error") as raised:
        example.load(start_from="memory", changed=[MODEL])

    error = errors.describe(raised.value)
    assert (error["code"], error["file"], error["line"]) == ("dbt_error", MODEL, 2)
    with pytest.raises(RuntimeError, match="no project is loaded"):
        example.ask("parse")


def test_a_failed_load_does_not_close_the_next_ones_connection(new_worker):
    worker = new_worker().holding({"models/m.sql": "{% if %}"})
    gc.disable()
    try:
        with pytest.raises(Exception, match="Compilation Error"):
            worker.load()
        project = worker.holding({"models/m.sql": "select 1"}).load().loader.project
        project.warehouse.fetch("select 1", 1)
        gc.collect()
    finally:
        gc.enable()
    assert project.adapter.connections.get_thread_connection().state == "open"
    project.warehouse.release()


def test_a_models_byte_order_mark_changes_no_answer(new_worker):
    sql = "\ufeffwith a as (select 1 as n)\r\nselect n from a"
    worker = new_worker().holding(
        {"models/m.sql": sql, "models/top.sql": "select n from {{ ref('m') }}"}
    )
    worker.load()
    traced = worker.ask(
        "column_lineage", node="model.shop.m", column="n", direction="both", depth=9, limit=9
    )
    assert (len(traced["columns"]), traced["unresolved"]) == (2, [])
    assert worker.ask("show", models=["m"], cte="a", limit=5, max_bytes=999)["rows"] == [[1]]
    assert worker.ask("show", models=["top"], as_if_built={}, limit=5, max_bytes=999)["rows"] == [
        [1]
    ]
