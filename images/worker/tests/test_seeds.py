"""A preview of a seed gives what `dbt seed` would load, however its file was saved."""

import pytest

SEEDS = {
    "plain": "id,name,day,rate,ok\n1,a,2024-01-02,1.5,true\n2,b,2024-02-29,0.25,false\n",
    "windows": "\ufeffid,name\r\n1,é\r\n2,b\r\n",
    "quoted": 'id,note\n1,"it\'s, ""so""\n{{ x }}"\n2,\\\n',
    "nulls": "id,name\n1,\n,null\n3,c",
    "header_only": "id,name\n",
    "typed": "zip,price\n00501,1.10\n",
    "semicolons": "id;name\n1;a,b\n",
    "spaced": "Order Id,select\n1,a\n",
    "slow": "id,note\n1,it's\n2,\n",
}
CONFIGS = """
seeds:
  - {name: typed, config: {column_types: {zip: varchar, price: "decimal(9, 2)"}}}
  - {name: semicolons, config: {delimiter: ";"}}
  - {name: spaced, config: {quote_columns: true}}
  - {name: slow, config: {fast: false}}
"""


@pytest.fixture(scope="module")
def worker(new_worker):
    files = {f"seeds/{name}.csv": text for name, text in SEEDS.items()}
    worker = new_worker().holding(files | {"seeds/schema.yml": CONFIGS}).load(write=True)
    assert worker.ask("execute", command="seed", options=[])["success"]
    return worker.load()


def show(worker, **args):
    return worker.ask("show", **{"limit": 10, "max_bytes": 10_000} | args)


@pytest.mark.parametrize("name", SEEDS)
def test_a_preview_equals_the_loaded_table(worker, name):
    table = show(worker, sql=f"select * from {name}")
    assert show(worker, models=[name]) == table | {"node": name}


def test_a_preview_reads_the_file_and_not_the_table(worker):
    (worker.dir / "seeds/typed.csv").write_text("zip,price\n00601,2.50\n00602,3\n")
    preview = show(worker, models=["typed"], limit=1)
    assert (preview["rows"], preview["truncated"]) == ([["00601", "2.50"]], True)
    assert show(worker, sql="select * from typed")["rows"] == [["00501", "1.10"]]
