"""A project's working tree, and the ways to change its files."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from proof.warehouses import Table


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def git(self, *args: str) -> str:
        who = ["-c", "user.name=proof", "-c", "user.email=proof@example.com"]
        return subprocess.check_output(["git", *who, *args], cwd=self.root, text=True)

    def commit(self, message: str) -> None:
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)

    def files(self, *patterns: str) -> list[str]:
        found = (path for pattern in patterns for path in self.root.glob(pattern))
        return sorted(str(path.relative_to(self.root)) for path in found)

    def read(self, path: str) -> str:
        return (self.root / path).read_text()

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    @contextmanager
    def yaml(self, path: str) -> Iterator[Any]:
        content = yaml.safe_load(self.read(path)) if (self.root / path).exists() else {}
        yield content
        self.write(path, yaml.safe_dump(content, sort_keys=False))

    @contextmanager
    def properties(self, name: str, section: str = "models") -> Iterator[dict[str, Any]]:
        """Yields a node's entry in the YAML files, which is made if it has none."""
        home = "models/_added.yml"
        for path in self.files("models/**/*.yml", "seeds/**/*.yml"):
            if any(e["name"] == name for e in yaml.safe_load(self.read(path)).get(section, [])):
                home = path
        with self.yaml(home) as content:
            yield entry(content.setdefault(section, []), name)

    @contextmanager
    def column(self, model: str, name: str) -> Iterator[dict[str, Any]]:
        with self.properties(model) as properties:
            yield entry(properties.setdefault("columns", []), name)

    def enforce_contract(self, model: str, table: Table) -> None:
        with self.properties(model) as properties:
            properties.setdefault("config", {})["contract"] = {"enforced": True}
            described = properties.get("columns", [])
            properties["columns"] = [
                {**entry(described, name), "data_type": data_type.lower()}
                for name, data_type in table.types.items()
            ]


def entry(entries: list[dict[str, Any]], name: str) -> dict[str, Any]:
    if not any(e["name"] == name for e in entries):
        entries.append({"name": name})
    return next(e for e in entries if e["name"] == name)
