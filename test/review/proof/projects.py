"""The projects, each given a contract, incremental models and a test that fails already.

jaffle_shop_duckdb and jaffle-shop are dbt Labs' projects; fetch.sh pins them.
"""

import csv
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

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
    """dbt_utils is the only package kept, so the time spine is written with it."""
    shutil.copytree(public / "jaffle-shop", tree.root, dirs_exist_ok=True)
    shutil.copytree(public / "dbt_utils", tree.root / "dbt_packages/dbt_utils")
    (tree.root / "package-lock.yml").unlink()
    with tree.yaml("packages.yml") as content:
        del content["packages"][1:]
    tree.write(
        "models/marts/metricflow_time_spine.sql",
        "select cast(date '2024-09-01' + cast(generated_number as integer) as date) as date_day\n"
        "from ({{ dbt_utils.generate_series(30) }}) as days\n",
    )
    customers = "seeds/jaffle-data/raw_customers.csv"
    tree.write(customers, "".join(tree.read(customers).splitlines(keepends=True)[:21]))
    add_incremental_models(tree, "ordered_at", "order_total")
    tree.write("data-tests/fails_already.sql", FAILING_TEST.format("order_log"))


def load_jaffle_shop(tree: Tree, dbt: Dbt, grown: bool) -> None:
    """Makes up a few days of orders, in place of the project's 60,000."""

    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(tree.read(f"seeds/jaffle-data/{name}.csv").splitlines()))

    rng = random.Random(0)
    customers, stores, products = rows("raw_customers"), rows("raw_stores"), rows("raw_products")
    orders = ["id,customer,ordered_at,store_id,subtotal,tax_paid,order_total"]
    items = ["id,order_id,sku"]
    for n in range(60 if grown else 45):
        # Nobody orders twice in a day, which would tie the project's row_number().
        customer, at = customers[n * 7 % 17], datetime(2024, 9, 1) + timedelta(hours=4 * n)
        bought = rng.choices(products, k=rng.randint(1, 3))
        subtotal = sum(int(product["price"]) for product in bought)
        tax = subtotal // 100 * 25 // 4 // 25 * 25
        store = rng.choice(stores)["id"]
        orders.append(f"o{n},{customer['id']},{at},{store},{subtotal},{tax},{subtotal + tax}")
        items += [f"i{n}-{i},o{n},{product['sku']}" for i, product in enumerate(bought)]
    tree.write("seeds/jaffle-data/raw_orders.csv", "\n".join(orders))
    tree.write("seeds/jaffle-data/raw_items.csv", "\n".join(items))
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
