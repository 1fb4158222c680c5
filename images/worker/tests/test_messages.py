"""Messages point at what their reader can find and mend, on real dbt."""

import json

import pytest

EPHEMERAL = "{{ config(materialized='ephemeral') }}\n"
CHAIN = {
    "models/root.sql": "select 1 as id, 'x' as word",
    "models/deep.sql": EPHEMERAL + "select * from {{ ref('root') }}",
    "models/near.sql": EPHEMERAL + "select * from {{ ref('deep') }}",
    "models/one.sql": "select * from {{ ref('near') }}",
    "models/two.sql": "select * from {{ ref('one') }}",
}


@pytest.mark.parametrize(
    ("model", "sql", "line"),
    [
        ("deep", EPHEMERAL + "select\n  id,\n  nope\nfrom {{ ref('root') }}", 4),
        ("deep", EPHEMERAL + "\nselect nope from {{ ref('root') }}", 3),
        ("deep", EPHEMERAL + "select\n  word::int as n\nfrom {{ ref('root') }}", 3),
        ("near", EPHEMERAL + "select id,\r\n  1 +* from from\r\n{{ ref('deep') }}", 3),
        ("deep", EPHEMERAL + "select {% if execute %}{{ nope() }}{% endif %}", None),
        ("root", "select 1 as id,\n  nope", 2),
        ("one", "select\n  nope\nfrom {{ ref('near') }}", 2),
    ],
)
def test_a_diff_blames_the_inlined_model_that_is_broken(new_worker, model, sql, line):
    file = f"models/{model}.sql"
    worker = new_worker().holding(CHAIN | {file: sql}).load()
    broken = worker.ask("diff", models=["one", "two"], limit=9)["broken"]

    assert [entry["unique_id"] for entry in broken] == ["model.shop.one", "model.shop.two"]
    for entry in broken:
        assert (entry["error"]["file"], entry["error"].get("line")) == (file, line)
        assert f"in model {model} ({file})" in entry["error"]["message"]


@pytest.mark.parametrize(
    ("command", "sql", "named"),
    [
        ("docs generate", "select 1 as id", "Catalog written to <artifacts>/catalog.json"),
        ("build", "select nope", "<artifacts>/compiled/shop/models/m.sql"),
    ],
)
def test_a_command_does_not_show_the_containers_target_folder(new_worker, command, sql, named):
    worker = new_worker().holding({"models/m.sql": sql}).load(write=True)
    reply = worker.ask("execute", command=command)

    said = json.dumps([reply, worker.link.sent, worker.events.take_warnings()])
    assert named in said
    assert str(worker.dir.parent / "target") not in said
