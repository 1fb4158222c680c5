"""The parts of the dbt 2.0 engine that need no run of it. `make test-matrix` has the rest."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from dbtbox_worker import errors
from dbtbox_worker.dbt2 import compiler, limits, plain, tree

MANUAL = Path(__file__).parents[3] / "docs" / "dbt-2.md"


def config_of(root):
    config = SimpleNamespace(project_root=str(root), analysis_paths=["a/b"], macro_paths=[])
    config.load_dependencies = lambda: {"shop": config}
    return config


def test_the_manual_has_the_table_of_limits():
    rows = "".join(f"| {limit.what} | {limit.instead} |\n" for limit in limits.TABLE)
    assert f"|---|---|\n{rows}\n" in MANUAL.read_text(), rows


def test_a_limit_holds_only_on_its_warehouses():
    assert limits.BUILDS.what in limits.of("bigquery")
    assert limits.BUILDS.what in limits.of("duckdb_kin")
    assert limits.BUILDS.what not in limits.of("duckdb")
    with pytest.raises(errors.JobError, match="commands that write"):
        limits.BUILDS.check("trino")


@pytest.mark.parametrize("seed", range(40))
def test_blanking_hooks_changes_nothing_else(tmp_path, seed):
    rng = random.Random(seed)
    hooks = ["select 1", ["a: b", "{{ f('x') }}\n# no comment\n"], [], ""]
    entries = {"name": "shop", "vars": {"on-run-end": "é", "n": "010"}, "models": {"+tags": ["x"]}}
    entries |= {key: rng.choice(hooks) for key in ("on-run-start", "on-run-end")}
    whole = dict(rng.sample(list(entries.items()), len(entries)))
    flow = rng.choice([True, False, None])
    text = yaml.safe_dump(whole, default_flow_style=flow, sort_keys=False, allow_unicode=True)
    saved = rng.choice(["", "\ufeff", "# hooks: on-run-start\n"]) + text.rstrip(
        rng.choice(["", "\n"])
    )
    file = tmp_path / "dbt_project.yml"
    file.write_bytes(saved.replace("\n", rng.choice(["\n", "\r\n"])).encode())

    lean = yaml.safe_load(tree.without_hooks(config_of(tmp_path)).get(file) or text)
    for key in ("on-run-start", "on-run-end"):
        assert not lean.pop(key)
        del whole[key]
    assert lean == whole


def test_a_tree_hides_the_lists_of_packages_and_leaves_the_project_alone(tmp_path):
    root = tmp_path / "project"
    for name in ("dbt_project.yml", "packages.yml", "a/b/mine.sql", "../beside/m.sql"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    before = sorted(root.rglob("*"))
    config = config_of(root)
    seen = tree.Tree(config, tmp_path / "tree", tree.with_slot(config))

    with seen.holding("select 1\r\n"):
        assert (seen.root / seen.slot_path).read_bytes() == b"select 1\r\n"
    assert (seen.root / seen.slot_path).read_text() == tree.EMPTY_SLOT
    assert not (seen.root / "packages.yml").exists()
    assert (seen.root / "a/b/mine.sql").resolve().is_relative_to(seen.root)
    assert (seen.root / "../beside/m.sql").exists()
    assert sorted(root.rglob("*")) == before
    assert seen.tidy(f"(in {seen.slot_path}:1:2) {seen.root}/m.sql") == "(in sql:1:2) m.sql"


@pytest.mark.parametrize(
    ("sql", "rendered"),
    [
        ("from {{ ref('rides') }}", 'from "bikeshare"."main"."rides"'),
        ('{{source("operations" , "raw_rides")}}', '"bikeshare"."main"."raw_rides"'),
        ("{{ ref('bikeshare', 'rides') }}", '"bikeshare"."main"."rides"'),
        ("{{ ref('int_ride_fares') }}", None),  # ephemeral
        ("{{ ref('nowhere') }}", None),
        ("{{ source('raw_rides') }}", None),
        ("{{- ref('rides') }}", None),
        ("{{{ ref('rides') }}}", None),
        ("{# {{ ref('rides') }} #}", None),
        ("{{ config(nonsense) }} select 1", None),
        ("select 'a\r\nb'", None),
    ],
)
def test_only_plain_refs_and_sources_are_rendered_without_dbt(example, sql, rendered):
    project = example.loader.project
    project.become("compile")
    node = project.inline("")
    node.raw_code = sql
    assert plain.render(node, project.manifest, "bikeshare") == rendered


def test_a_nodes_own_sql_is_cut_out_of_dbts_wrapper():
    start, end = "\n--EPHEMERAL-SELECT-WRAPPER-START\n", "\n--EPHEMERAL-SELECT-WRAPPER-END\n)"
    parent = f"with b as (1){start}select * from (\nfrom b{end}"
    assert compiler.without_ctes(f"with a as (1){start}select * from (\nfrom a{end}") == "from a"
    assert (
        compiler.without_ctes(f"with a as ({parent}){start}select * from (\nfrom a{end}")
        == "from a"
    )
    assert compiler.without_ctes("select 1") == "select 1"
