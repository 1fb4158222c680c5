"""A copy of the example to edit, build and ask about, with the test standing in for the host."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner
from shop import Host

from dbtbox_worker.dispatch import Dispatcher
from dbtbox_worker.events import Events
from dbtbox_worker.link import Json

EXAMPLE = Path(__file__).parents[3] / "examples/bikeshare"
_DEFAULTS = {
    "show": {"limit": 1000, "max_bytes": 1 << 20},
    "query_metrics": {"limit": 1000, "max_bytes": 1 << 20},
    "profile": {"max_columns": 50, "top": 5},
    "diff": {"limit": 50},
}


class Workshop:
    """A project, its DuckDB file and the host's fingerprints of that."""

    def __init__(self, root: Path, source: Path = EXAMPLE, *, metrics: bool = False) -> None:
        self.root = root
        self.database = root / "bikeshare.duckdb"
        self.fingerprints: dict[str, str] = {}
        shutil.copytree(source, root, ignore=shutil.ignore_patterns("target", "logs"))
        if source == EXAMPLE:
            self.database.unlink(missing_ok=True)
            if not metrics:
                shutil.rmtree(root / "models/metrics")

    def copy(self, root: Path) -> "Workshop":
        other = Workshop(root, self.root)
        other.fingerprints = dict(self.fingerprints)
        return other

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def sql(self, query: str) -> list[tuple[Any, ...]]:
        with duckdb.connect(self.database) as conn:
            return conn.execute(query).fetchall()

    def build(self, *options: str, models: str = "") -> None:
        """Run `dbtbox build`, less the tests."""
        with self.load(write=True) as worker:
            options += ("--exclude-resource-types=test", "--exclude-resource-types=unit_test")
            answer = self.ask(
                worker,
                "execute",
                command="build",
                models=models.split(),
                options=list(options),
                take_fingerprints=True,
            )
            assert answer["success"], answer["results"]
            warnings = worker.loader.project.events.take_warnings()
            assert worker.loader.project.manifest.metrics or not warnings  # dbt has many of metrics
            self.fingerprints = answer["fingerprints"]

    def stock(self, *argv: str) -> Any:
        """Run dbt as a person would, and return its results."""
        paths = [f"--project-dir={self.root}", f"--profiles-dir={self.root}", "--log-level=none"]
        with self._inside():
            os.environ["DO_NOT_TRACK"] = "1"
            outcome = dbtRunner().invoke([*argv, *paths, "--log-level-file=none"])
            if environment := DuckDBConnectionManager._ENV:
                DuckDBConnectionManager._ENV = None
                environment.close()
        assert not outcome.exception
        return outcome.result

    def ask(self, worker: Dispatcher, op: str, **args: Any) -> Json:
        """Make a request as if built."""
        built = {"fingerprints": self.fingerprints}
        return worker.answer(op, {**_DEFAULTS.get(op, {}), **built, "as_if_built": built, **args})

    def once(self, op: str, **args: Any) -> Json:
        with self.load() as worker:
            return self.ask(worker, op, **args)

    def base(self, past: "Workshop") -> Json:
        """Describe another version's files as the host does."""

        def files(root: Path) -> set[tuple[str, bytes]]:
            paths = (p for p in root.rglob("*") if p.suffix in (".sql", ".yml", ".csv", ".py"))
            return {(str(p.relative_to(root)), p.read_bytes()) for p in paths}

        changed = sorted({name for name, _ in files(self.root) ^ files(past.root)})
        partial = all(name.startswith(("models/", "seeds/")) for name in changed)
        return {"name": "base", "dir": str(past.root), "changed": changed, "partial": partial}

    @contextmanager
    def load(
        self, *, write: bool = False, variables: str = "", saved: str = ""
    ) -> Iterator[Dispatcher]:
        host: Any = Host(b"y")
        worker = Dispatcher(host, Events(host))
        profile: Json = {"type": "duckdb", "path": str(self.database), "threads": 2}
        if not write:
            profile["config_options"] = {"access_mode": "read_only"}
        scratch = self.root.parent / "scratch"
        with self._inside():
            worker.answer(
                "load",
                {
                    "start_from": saved,
                    "vars": variables,
                    "profile": "bikeshare",
                    "target": "dev",
                    "project_dir": str(self.root),
                    "scratch_dir": str(scratch),
                    "target_dir": str(scratch / "target"),
                    "warehouse": {"kind": "duckdb", "write": write, "profile": profile},
                },
            )
            # As in every container.
            os.environ["HOME"] = worker.loader.project.variables["HOME"] = "/tmp"
            yield worker

    @contextmanager
    def _inside(self) -> Iterator[None]:
        before = os.getcwd()
        with mock.patch.dict(os.environ):
            os.chdir(self.root)
            try:
                yield
            finally:
                os.chdir(before)


def names(unique_ids: list[str]) -> set[str]:
    return {unique_id.split(".")[2] for unique_id in unique_ids}
