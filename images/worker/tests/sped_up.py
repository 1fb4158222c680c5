"""A program that test_speedups.py runs, since the speed-ups change dbt for a whole process.

`bake FILE` bakes as the image's build does. `ask FILE FOLDER SEED...` prints answers with them.
"""

import json
import random
import runpy
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

from dbtbox_worker import speedups
from dbtbox_worker.speedups import baked, imports

NAMING = """{% macro default__generate_alias_name(custom, node) -%}
{{ custom or node.name ~ ('_v' ~ node.version if node.version else '') }}_x
{%- endmacro %}"""
PLAIN = """models:
  - name: team_only
    description: "a { b }\\r\\nc\\n"
    config: {meta: {number: '1', truth: 'True', empty: '', line: "a\\n", return: "a\\rb"}}
"""


def answers(worker, seed, *, restore=False):
    """Return what a random project parses to, and its answers, from a saved manifest or not."""
    from dbt_common.clients.system import write_json
    from test_partial import choose, facts, render

    from dbtbox_worker import saved

    files = render(choose(random.Random(seed)))
    files["dbt_project.yml"] += "\ndispatch: [{macro_namespace: dbt, search_order: [shop, dbt]}]"
    files |= {"macros/naming.sql": NAMING, "models/text.yml": PLAIN}
    manifest = worker.holding(files).load().loader.project.manifest
    parsed = facts(manifest)
    if restore:
        (path := worker.dir.parent / "saved").write_bytes(saved.encode(manifest))
        restored = worker.load(start_from=str(path)).loader.project.manifest
        assert restored is not manifest
        assert facts(restored) == parsed
        worker.ask("warm")
    sql = "select '{{ ref('top').identifier }}' as name, {{ graph.nodes | length }} as nodes"
    write_json(
        str(artifact := worker.dir.parent / "a.json"), {"é": [Decimal("1.5"), date.min], 1: 0.1}
    )
    return parsed | {
        "artifact": artifact.read_text(),
        "ls": worker.ask("ls", models=["+top+"], verbose=True),
        "compile": worker.ask("compile", models=["top", "owned"], max_bytes=9999),
        "show": worker.ask("show", sql=sql, limit=1, max_bytes=999),
    }


def ask(folder, *seeds):
    speedups.before_import()
    speedups.after_import()
    import dbtbox_worker.serve  # noqa: F401

    loaded = sorted(sys.modules)
    from conftest import Worker
    from dbt_common import tests

    tests.disable_test_caching()
    given = [answers(Worker(Path(folder, seed)), int(seed), restore=True) for seed in seeds]
    for module, names in imports._DEFERRED.items():
        for name in names.split() if module in imports._wanted else ():
            assert hasattr(__import__(module, fromlist=[name]), name)
    print(json.dumps({"loaded": loaded, "answers": given}))


if __name__ == "__main__":
    mode, baked.FILE, *rest = sys.argv[1:]
    if mode == "bake":
        runpy.run_module("dbtbox_worker.speedups")
    else:
        baked._entries = baked._read()
        ask(*rest)
