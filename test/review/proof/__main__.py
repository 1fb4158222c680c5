"""One project on one warehouse. review_test.go starts it, and makes the calls that it asks for.

The first line of input is the plan. For each edit it writes a call, reads the review, and writes
the outcome. Each is one line of JSON.
"""

import json
import os
import random
from pathlib import Path
from typing import Any

from proof import edits
from proof.builds import Builds, Dbt, forked
from proof.judge import Truth
from proof.projects import PROJECTS, Project
from proof.tree import Tree
from proof.warehouses import DuckDB, Postgres, Warehouse

TEAM = "DBTBOX_DEFER_TARGET=prod"
# The server's setting and the call's arguments. An edit is committed if there is a base.
SET_UPS: list[tuple[str, dict[str, str]]] = [
    *[(TEAM, {"base": "main"})] * 4,
    (TEAM, {}),
    ("DBTBOX_TARGET=prod", {}),  # one developer, whose own target is built
]


def build_base(project: Project, tree: Tree, root: Path, warehouse: Warehouse) -> Dbt:
    """Builds production, tags its commit `base`, and lets main move on.

    Its incremental models are left a batch behind the sources.
    """
    (tree.root / "profiles.yml").unlink(missing_ok=True)
    tree.write(".gitignore", "/dbt_packages/\n")
    for path in tree.files("dbt_project.yml", "models/**/*.yml", "seeds/**/*.yml"):
        with tree.yaml(path):
            pass  # as an edit will write it, so that its patch is short
    dbt = Dbt(root, tree.root, warehouse)
    project.load(tree, dbt, False)
    dbt.in_production("build")

    model, required = project.contract
    forked(warehouse.freeze)
    warehouse.renew_copy()
    table = forked(lambda: warehouse.read({model: f"select * from prod.{model}"}))[model]
    assert table
    tree.enforce_contract(model, table)
    with tree.column(model, required) as column:
        column["constraints"] = [{"type": "not_null"}]
    dbt.in_production("run", "--select", f"{model}+")
    project.load(tree, dbt, True)
    # A review takes unedited tables as production has them, where the builds here remake them all.
    dbt.in_production("run", "--exclude", "config.materialized:incremental+")
    forked(warehouse.freeze)

    tree.git("init", "--quiet", "--initial-branch", "main")
    tree.commit("Base")
    tree.git("tag", "base")
    staging = tree.files("models/staging/*.sql")[0]
    tree.write(staging, f"select * from ({tree.read(staging)}\n) as theirs limit 1")
    tree.commit("Somebody else's change")
    start_branch(tree)
    return dbt


def start_branch(tree: Tree) -> None:
    tree.git("checkout", "--quiet", "--force", "-B", "edit", "base")
    tree.git("clean", "--quiet", "--force", "-d")


def main() -> None:
    # Whatever dbt prints must stay out of the conversation.
    conversation = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def say(**message: Any) -> None:
        print(json.dumps(message), file=conversation, flush=True)

    plan = json.loads(input())
    root, tree, project = Path(plan["root"]), Tree(Path(plan["dir"])), PROJECTS[plan["project"]]
    warehouse: Warehouse = Postgres(plan["postgres"]) if plan["postgres"] else DuckDB(root)
    project.lay_out(tree, Path(plan["public"]))
    dbt = build_base(project, tree, root, warehouse)
    base = dbt.build_copies()
    assert isinstance(base, Builds), base
    failing = {node.rpartition(".")[2] for node in base.plain.failed | base.full.failed}
    assert failing == {"fails_already"}, failing
    assert all(base.full.tables.get(node) for node in base.full.nodes), "a node was not built"

    # The families take turns, from half way on Postgres.
    families = list(edits.FAMILIES)
    offset = len(families) // 2 if plan["postgres"] else 0
    for seed in range(plan["from"], plan["to"]):
        rng = random.Random(f"{plan['project']} {offset} {seed}")
        editor = edits.Editor(tree, base.full, rng)
        start_branch(tree)
        names = [edits.make(editor, families[(seed + offset) % len(families)])]
        if rng.random() < 0.2:
            names.append(edits.make(editor, rng.choice(families)))
        tree.commit("Edit")
        patch = tree.git("diff", "base")
        setting, arguments = rng.choice(SET_UPS)
        if not arguments:
            tree.git("reset", "--quiet", "base")

        say(setting=setting, arguments=arguments)
        truth = Truth(base, dbt.build_copies())  # while the review runs
        review = json.loads(input())
        say(
            seed=seed,
            edit=" and ".join(names),
            patch=patch,
            real=truth.verdict,
            builds=str(truth),
            verdict=review.get("verdict"),
            unchecked=bool(review.get("unchecked")),
            diffs=len(review.get("diffs") or []),
            faults=[{"kind": kind, "detail": detail} for kind, detail in truth.faults(review)],
        )


if __name__ == "__main__":
    main()
