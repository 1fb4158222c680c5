"""dbt Labs' jaffle-shop, with made-up orders in place of its 60,000.

`python -m proof.jaffle PUBLIC FOLDER` lays out four months of it, for DuckDB.
"""

import csv
import random
import shutil
import sys
from datetime import datetime, timedelta
from pathlib import Path

from proof.tree import Tree


def lay_out(tree: Tree, public: Path, days: int) -> None:
    """dbt_utils is the only package kept, so the time spine is written with it."""
    shutil.copytree(public / "jaffle-shop", tree.root, dirs_exist_ok=True)
    shutil.copytree(public / "dbt_utils", tree.root / "dbt_packages/dbt_utils")
    (tree.root / "package-lock.yml").unlink()
    with tree.yaml("packages.yml") as content:
        del content["packages"][1:]
    tree.write(
        "models/marts/metricflow_time_spine.sql",
        "select cast(date '2024-08-31' + cast(generated_number as integer) as date) as date_day\n"
        f"from ({{{{ dbt_utils.generate_series({days}) }}}}) as days\n",
    )
    customers = "seeds/jaffle-data/raw_customers.csv"
    tree.write(customers, "".join(tree.read(customers).splitlines(keepends=True)[:21]))


def make_up_orders(tree: Tree, count: int) -> None:
    """Writes the seeds of six orders a day."""

    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(tree.read(f"seeds/jaffle-data/{name}.csv").splitlines()))

    rng = random.Random(0)
    customers, stores, products = rows("raw_customers"), rows("raw_stores"), rows("raw_products")
    orders = ["id,customer,ordered_at,store_id,subtotal,tax_paid,order_total"]
    items = ["id,order_id,sku"]
    for n in range(count):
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


def main(public: str, folder: str) -> None:
    tree = Tree(Path(folder))
    lay_out(tree, Path(public), days=122)
    make_up_orders(tree, 6 * 122)
    tree.write(
        "profiles.yml",
        "default: {target: dev, outputs: {dev: {type: duckdb, path: jaffle.duckdb}}}\n",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
