"""A small real project with awkward nodes, loaded in this process as a container would load it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import duckdb

from dbtbox_worker.dispatch import Dispatcher
from dbtbox_worker.events import Events
from dbtbox_worker.project import Project

FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\n",
    "seeds/rates.csv": "\ufeffcurrency,rate\r\nEUR,1.5\r\n",
    "models/shop.yml": """
sources:
  - name: raw
    schema: main
    tables:
      - {name: orders, identifier: raw_orders}
      - name: absent
        columns:
          - name: id
            data_tests: [relationships: {arguments: {to: "source('raw', 'orders')", field: id}}]
      - {name: file, config: {external_location: "read_csv('seeds/rates.csv', header = true)"}}
models:
  - {name: stale, columns: [{name: dropped}]}
  - name: people
    latest_version: 2
    versions: [{v: 1}, {v: 2}]
  - name: days
    time_spine: {standard_granularity_column: day}
    columns: [{name: day, granularity: day}]
semantic_models:
  - name: people
    model: ref('people')
    defaults: {agg_time_dimension: joined}
    entities: [{name: person, type: primary, expr: id}]
    dimensions: [{name: joined, type: time, type_params: {time_granularity: day}}]
    measures: [{name: heads, agg: count, expr: id}]
metrics:
  - {name: people_count, label: People, type: simple, type_params: {measure: heads}}
  - name: double
    label: Double
    type: derived
    type_params: {expr: people_count * 2, metrics: [people_count]}
snapshots:
  - name: history
    relation: ref('stale')
    config: {strategy: check, check_cols: all, unique_key: id}
""",
    "models/base.sql": "{{ config(materialized='ephemeral') }} "
    "select * from {{ source('raw', 'orders') }}",
    "models/priced.sql": "{{ config(materialized='incremental') }} "
    "select id, amount * rate as price from {{ ref('base') }} join {{ ref('rates') }} "
    "using (currency) {% if is_incremental() %} where id > 0 {% endif %}",
    "models/stale.sql": "select id, amount as added from {{ source('raw', 'orders') }} -- end",
    "models/closed.sql": "select id, dbt_valid_to as closed_at from {{ ref('history') }}",
    "models/broken.sql": "select id {% if execute %}{{ 1 / 0 }}{% endif %} from {{ ref('base') }}",
    "models/from_file.sql": "select rate from {{ source('raw', 'file') }}",
    "models/days.sql": "select current_date as day",
    "models/people_v1.sql": "select 1 as id",
    "models/people_v2.sql": "select 1 as id, 'a' as name",
}
TABLES = """
create table raw_orders (id integer, amount decimal(9, 2), currency varchar);
create table stale (id integer, dropped date);
"""


class Host:
    """The host's end of the link, which grants the warehouse or refuses it."""

    def __init__(self, answer: bytes) -> None:
        self.answer = answer

    def send(self, _: Any) -> None:
        pass

    def dial(self, _: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        with ours:
            ours.sendall(self.answer)
        return theirs


@contextmanager
def load(root: Path, *, up: bool) -> Iterator[Project]:
    """Load the project, with its warehouse up or down."""
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    database = str(root / "shop.duckdb")
    with duckdb.connect(database) as conn:
        conn.execute(TABLES)
    host: Any = Host(b"y" if up else b"n")
    worker, before = Dispatcher(host, Events(host)), os.getcwd()
    with mock.patch.dict(os.environ):
        worker.answer(
            "load",
            {
                "profile": "shop",
                "target": "dev",
                "project_dir": str(root),
                "scratch_dir": str(root / "scratch"),
                "target_dir": str(root / "scratch/target"),
                "warehouse": {
                    "kind": "duckdb",
                    "write": False,
                    "profile": {"type": "duckdb", "path": database},
                },
            },
        )
        try:
            yield worker.loader.project
        finally:
            worker.loader.project.warehouse.release()
            os.chdir(before)
