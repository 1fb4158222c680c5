"""`python -m proof.modern FOLDER` respells a public project's YAML as dbt 2.0 demands."""

import sys
from pathlib import Path
from typing import Any

from proof.tree import Tree

_OF_A_TEST = {"arguments", "config", "name", "description"}


def _respell(entry: Any) -> None:
    """A test's arguments and a source's loaded_at_field each go one level down."""
    if isinstance(entry, list):
        for each in entry:
            _respell(each)
    elif isinstance(entry, dict):
        if "loaded_at_field" in entry:
            entry.setdefault("config", {})["loaded_at_field"] = entry.pop("loaded_at_field")
        for test in (*entry.get("tests", ()), *entry.get("data_tests", ())):
            for given in test.values() if isinstance(test, dict) else ():
                given["arguments"] = {key: given.pop(key) for key in given.keys() - _OF_A_TEST}
        _respell([value for key, value in entry.items() if key != "config"])


def _mark_configs(folder: dict[str, Any]) -> None:
    for key in list(folder):
        if key == "materialized":
            folder[f"+{key}"] = folder.pop(key)
        elif isinstance(folder[key], dict):
            _mark_configs(folder[key])


def main(folder: str) -> None:
    tree = Tree(Path(folder))
    with tree.yaml("dbt_project.yml") as project:
        project.pop("require-dbt-version", None)
        _mark_configs(project["models"])
    for path in tree.root.glob("models/**/*.yml"):
        with tree.yaml(str(path.relative_to(tree.root))) as content:
            _respell(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
