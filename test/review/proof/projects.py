"""The projects, each given a contract, incremental models and a test that fails already.

jaffle_shop_duckdb and jaffle-shop are dbt Labs' projects; fetch.sh pins them.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from proof import jaffle
from proof.builds import Dbt
from proof.tree import Tree

FAILING_TEST = "select * from {{{{ ref('{}') }}}}\n"


@dataclass(frozen=True)
class Project:
    lay_out: Callable[[Tree, Path], None]  # given the folder of public projects
    contract: tuple[str, str]  # a model, and its column that can't be null
    # Fills the sources that no seed does: before production is built, and again with more rows.
    load: Callable[[Tree, Dbt, bool], None] = lambda tree, dbt, grown: None


def example(tree: Tree, _: Path) -> None:
    shutil.copytree(
        Path(__file__).parents[3] / "examples/bikeshare",
        tree.root,
        ignore=shutil.ignore_patterns("*.duckdb*", "target", "logs"),
        dirs_exist_ok=True,
    )
    tree.write("tests/fails_already.sql", FAILING_TEST.format("station_activity"))


def jaffle_shop_duckdb(tree: Tree, public: Path) -> None:
    shutil.copytree(public / "jaffle_shop_duckdb", tree.root, dirs_exist_ok=True)
    add_incremental_models(tree, "order_date", "amount")
    tree.write("tests/fails_already.sql", FAILING_TEST.format("order_log"))


def jaffle_shop(tree: Tree, public: Path) -> None:
    jaffle.lay_out(tree, public, days=30)
    add_incremental_models(tree, "ordered_at", "order_total")
    tree.write("data-tests/fails_already.sql", FAILING_TEST.format("order_log"))


def load_jaffle_shop(tree: Tree, dbt: Dbt, grown: bool) -> None:
    jaffle.make_up_orders(tree, 60 if grown else 45)
    dbt.in_production("seed", "--vars", "load_source_data: true")


def add_incremental_models(tree: Tree, day: str, amount: str) -> None:
    tree.write(
        "macros/with_tip.sql",
        "{% macro with_tip(amount) -%}\n"
        "    cast({{ amount }} * (100 + {{ var('tip_percent') }}) / 100.0 as numeric(12, 2))\n"
        "{%- endmacro %}\n",
    )
    with tree.yaml("dbt_project.yml") as project:
        project.setdefault("vars", {})["tip_percent"] = 10
    tree.write(
        "models/order_log.sql",
        f"""{{{{ config(materialized='incremental', on_schema_change='fail') }}}}

select
    order_id,
    customer_id,
    {day},
    {{{{ with_tip('{amount}') }}}} as paid
from {{{{ ref('orders') }}}}
{{% if is_incremental() %}}
where {day} > (select max({day}) from {{{{ this }}}})
{{% endif %}}
""",
    )
    tree.write(
        "models/daily_orders.sql",
        f"""{{{{ config(materialized='incremental', unique_key='order_day') }}}}

select
    cast({day} as date) as order_day,
    count(*) as order_count,
    sum({amount}) as takings
from {{{{ ref('orders') }}}}
{{% if is_incremental() %}}
where {day} >= (select max(order_day) from {{{{ this }}}})
{{% endif %}}
group by 1
""",
    )
    tree.write(
        "models/takings.sql",
        """{{ config(materialized='view') }}

select
    sum(order_count) as order_count,
    sum(takings) as takings
from {{ ref('daily_orders') }}
""",
    )
    with tree.column("daily_orders", "order_day") as column:
        column["data_tests"] = ["unique"]


PROJECTS = {
    "example": Project(example, ("rides", "fare")),
    "jaffle_shop_duckdb": Project(jaffle_shop_duckdb, ("customers", "first_name")),
    "jaffle-shop": Project(jaffle_shop, ("order_items", "ordered_at"), load_jaffle_shop),
}
