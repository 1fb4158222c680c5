"""Prints the ids of the models whose tables differ between two builds in one DuckDB file.

Usage: compare_tables.py DATABASE BASE_RUN_RESULTS BRANCH_RUN_RESULTS
"""

import json
import sys
from pathlib import Path

import duckdb


def tables(run_results: str) -> dict[str, str]:
    results = json.loads(Path(run_results).read_text())["results"]
    return {
        r["unique_id"]: r["relation_name"] for r in results if r["unique_id"].startswith("model.")
    }


database = duckdb.connect(sys.argv[1], read_only=True)
base, branch = tables(sys.argv[2]), tables(sys.argv[3])
for model, old in sorted(base.items()):
    new = branch[model]
    query = f"(from {old} except all from {new}) union all (from {new} except all from {old})"
    if database.execute(query).fetchall():
        print(model)
