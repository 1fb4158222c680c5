"""Every reader of a column, through real dbt."""

from pathlib import Path
from typing import Any
from unittest import mock

import pytest
from workshop import Workshop

from dbtbox_worker.asif import column_readers
from dbtbox_worker.asif.column_readers import Readers

STAR = """{% macro star(relation) %}{% if execute %}
{{ adapter.get_columns_in_relation(relation) | map(attribute='name') | join(', ') }}
{% else %}*{% endif %}{% endmacro %}"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: bikeshare\n",
    "macros/star.sql": STAR,
    "macros/sane.sql": "{% test sane(model) %}select 1 from {{ model }} where x < 0{% endtest %}",
    "seeds/codes.csv": "id,code\n1,a\n",
    "models/a.sql": "select 1 as id, 2 as x, 3 as spare, current_date as dated",
    "models/passes.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('a') }}",
    "models/filters.sql": "select id from {{ ref('passes') }} where x > 0",
    "models/joins.sql": "select a.id from {{ ref('a') }} a join {{ ref('codes') }} c on a.x = c.id",
    "models/idle.sql": "with s as (select id, x from {{ ref('a') }}) select id from s",
    "models/selects.sql": "select x + 1 as more from {{ ref('a') }}",
    "models/ignores.sql": "select id, 1 as x from {{ ref('a') }}",
    "models/listed.sql": "select {{ star(ref('a')) }} from {{ ref('a') }}",
    "models/sorts.sql": "select id from {{ ref('listed') }} order by x",
    "models/keyed.sql": "{{ config(materialized='incremental', unique_key=['id', 'x']) }}"
    "select * from {{ ref('a') }}",
    "models/grows.sql": "{{ config(materialized='incremental') }} select id from {{ ref('a') }}"
    "{% if is_incremental() %} where x > (select max(id) from {{ this }}) {% endif %}",
    "models/coded.sql": "select id from {{ source('raw', 'codes') }} where code = 'a'",
    "models/outside.sql": "select * from {{ source('raw', 'outside') }}",
    "models/days.sql": "select current_date as dated",
    "models/modern.sql": "select * from {{ ref('a') }}",
    "tests/singular.sql": "select id from {{ ref('a') }} where x is null",
    "tests/unrelated.sql": "select id from {{ ref('a') }} where 'x' is null",
    "models/shop.yml": """
sources: [{name: raw, schema: main, tables: [{name: codes}, {name: outside, identifier: outer_}]}]
snapshots:
  - {name: history, relation: ref('a'), config: {strategy: check, check_cols: [x], unique_key: id}}
models:
  - name: a
    data_tests: [sane: {name: custom}]
    columns:
      - {name: x, data_tests: [not_null: {name: own}]}
      - name: id
        data_tests: [unique: {name: other}, not_null: {name: where, config: {where: x > 0}}]
  - name: ignores
    columns:
      - name: x
        data_tests:
          - not_null: {name: namesake}
          - relationships: {name: related, arguments: {to: ref('a'), field: x}}
  - name: days
    time_spine: {standard_granularity_column: dated}
    columns: [{name: dated, granularity: day}]
  - name: modern
    semantic_model: {enabled: true}
    agg_time_dimension: dated
    columns:
      - {name: id, entity: {name: thing, type: primary}}
      - {name: dated, granularity: day, dimension: {type: time}}
      - {name: x, dimension: {name: size, type: categorical}}
    metrics:
      - {name: total, label: Total, type: simple, agg: sum, expr: x * 2}
      - {name: things, label: Things, type: simple, agg: count, expr: id}
semantic_models:
  - name: classic
    model: ref('a')
    defaults: {agg_time_dimension: dated}
    entities: [{name: item, type: primary, expr: id}]
    dimensions: [{name: dated, type: time, type_params: {time_granularity: day}}]
    measures: [{name: big, agg: sum, expr: "case when x > 1 then 'spare' end"}]
unit_tests:
  - {name: given, model: ignores, given: [{input: ref('a'), rows: [x: 1]}], expect: {rows: []}}
  - {name: expects, model: a, given: [], expect: {format: csv, rows: "id,X\\n1,2"}}
  - {name: mocks, model: ignores, given: [{input: ref('a'), rows: []}], expect: {rows: [x: 1]}}
""",
}
READERS = {
    "classic semantic_model",
    "custom test",
    "expects unit_test",
    "filters filter",
    "given unit_test",
    "grows filter",
    "history config",
    "history star",
    "idle unused",
    "joins join",
    "keyed config",
    "keyed star",
    "modern semantic_model",
    "modern star",
    "own test",
    "passes star",
    "related test",
    "selects select",
    "singular test",
    "sorts order",
    "total metric",
    "where test",
}


@pytest.fixture(scope="module")
def base(tmp_path_factory: pytest.TempPathFactory) -> Workshop:
    shop = Workshop(tmp_path_factory.mktemp("base") / "project", tmp_path_factory.mktemp("empty"))
    for name, text in FILES.items():
        shop.write(name, text)
    shop.sql("create table outer_ (id int, note text); create table a as " + FILES["models/a.sql"])
    return shop


def uses(found: list[Any]) -> set[str]:
    # A unit test's id has its model's name before its own.
    return {f"{r['unique_id'].split('.')[2 + (r['use'] == 'unit_test')]} {r['use']}" for r in found}


def impact(shop: Workshop, base: Workshop) -> tuple[dict[str, Any], list[str]]:
    with shop.load() as worker:
        lost = shop.ask(worker, "impact_since", base=shop.base(base))["removed_columns"]
        warnings = worker.loader.project.events.take_warnings()
    return {entry["column"]: entry for entry in lost}, warnings


def test_every_reader_of_a_removed_column(base: Workshop, tmp_path: Path) -> None:
    shop = base.copy(tmp_path / "project")
    shop.edit("models/a.sql", "2 as x, 3 as spare", "2 as y")
    shop.write("seeds/codes.csv", "id,label\n1,a\n")
    shop.edit("models/outside.sql", "*", "id")
    lost, warnings = impact(shop, base)
    assert {name: uses(entry["read_by"]) for name, entry in lost.items()} == {
        "x": READERS | {"listed star"},
        "spare": {"history star", "keyed star", "modern star", "passes star"},
        "code": {"coded filter"},
        "note": set(),
    }
    assert not warnings
    assert not any("unchecked" in entry for entry in lost.values())


def test_every_reader_of_a_column_that_is_still_there(base: Workshop) -> None:
    with base.load() as worker:
        project = worker.loader.project
        before = {i: node.to_dict() for i, node in project.manifest.nodes.items()}
        assert uses(Readers(project).of("model.shop.a", "X")["read_by"]) == READERS | {
            "listed select"
        }
        assert {i: node.to_dict() for i, node in project.manifest.nodes.items()} == before


def test_what_can_not_be_searched_is_named(base: Workshop, tmp_path: Path) -> None:
    shop = base.copy(tmp_path / "project")
    shop.edit("models/a.sql", ", 3 as spare", "")
    shop.write("models/python.py", "def model(dbt, session):\n    return dbt.ref('a')\n")
    shop.write("tests/broken.sql", "{{ ref('a') }}{% if execute %}{{ 1 / 0 }}{% endif %}")
    shop.write("models/days.sql", "select columns('d.*') from (select current_date as dated)")
    lost, warnings = impact(shop, base)
    assert lost["spare"]["unchecked"] == ["model.shop.python", "test.shop.broken"]
    for phrase in ("not written in SQL", "division by zero", "model.shop.days may have lost"):
        assert phrase in "\n".join(warnings)


def test_stars_do_not_crowd_out_what_names_a_column(base: Workshop) -> None:
    naming = {use for use in READERS if not use.endswith(" star")} | {"listed select"}
    with base.load() as worker, mock.patch.object(column_readers, "_MAX_READERS", len(naming)):
        project = worker.loader.project
        assert uses(Readers(project).of("model.shop.a", "x")["read_by"]) == naming
        assert project.events.take_warnings() == [f"Only {len(naming)} readers of x are listed."]
