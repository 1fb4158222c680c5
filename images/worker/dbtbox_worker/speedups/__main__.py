"""Run while the image is built: put dbt through a small project, and bake what it works out."""

import json
import os
import tempfile
from importlib import util
from pathlib import Path

from dbtbox_worker import speedups
from dbtbox_worker.speedups import baked

_PROPERTIES = {
    "sources": [{"name": "s", "schema": "main", "tables": [{"name": "a"}]}],
    "seeds": [{"name": "a"}],
    "models": [{"name": "b", "columns": [{"name": "id", "data_tests": ["unique"]}]}],
    "macros": [{"name": "f"}],
    "snapshots": [
        {
            "name": "c",
            "relation": "ref('b')",
            "config": {"strategy": "check", "unique_key": "id", "check_cols": "all"},
        }
    ],
    "exposures": [{"name": "e", "type": "dashboard", "owner": {"name": "team"}}],
    "unit_tests": [
        {
            "name": "u",
            "model": "b",
            "given": [{"input": "ref('a')", "rows": [{"id": 1}]}],
            "expect": {"rows": [{"id": 1}]},
        }
    ],
}
_FILES = {
    "dbt_project.yml": json.dumps({"name": "p", "profile": "p", "on-run-end": ["select 1"]}),
    "selectors.yml": json.dumps({"selectors": [{"name": "s", "definition": "b"}]}),
    "models/properties.yml": json.dumps(_PROPERTIES),
    "models/b.sql": "select id from {{ ref('a') }}",
    "macros/f.sql": "{% macro f() %}{% endmacro %}",
    "analyses/d.sql": "select 1",
    "seeds/a.csv": "id\n1\n",
    "tests/t.sql": "select 1 where false",
}
_TARGETS = {
    "duckdb": {},
    "postgres": {"host": "", "port": 0, "user": "", "password": "", "dbname": "d", "schema": "s"},
}


def main() -> None:
    """Bake. An image without these adapters gets a smaller file, and only starts more slowly."""
    baked.record()
    speedups.before_import()
    from dbt.cli.main import dbtRunner
    from dbt.parser import manifest as parsing
    from dbt_common.clients.jinja import get_template

    speedups.after_import()
    outputs = {kind: {"type": kind, **fields} for kind, fields in _TARGETS.items()}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in {
            **_FILES,
            "profiles.yml": json.dumps({"p": {"outputs": outputs}}),
        }.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        for kind in filter(lambda kind: util.find_spec(f"dbt.adapters.{kind}"), _TARGETS):
            options = [f"--target={kind}", "--log-level=error", "--no-send-anonymous-usage-stats"]
            parsed = dbtRunner().invoke(["parse", *options])
            if not parsed.success:
                raise SystemExit(f"dbt does not work in this image: {parsed.exception}")
            data = parsed.result.to_msgpack(parsing.extended_mashumaro_encoder)
            parsed.result.from_msgpack(data, decoder=parsing.extended_mashumuro_decoder)
            for macro in parsed.result.macros.values():
                get_template(macro.macro_sql, {}, macro)
            if kind == "duckdb":
                dbtRunner().invoke(["build", *options])
                dbtRunner().invoke(["show", "--inline=select {{ 1 }}", *options])
    baked.save()


main()
