"""A Project whose dbt is 2.0."""

import os
import pickle
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dbt.adapters.factory import register_adapter
from dbt.compilation import Compiler as LibraryCompiler
from dbt.mp_context import get_mp_context
from dbt.task.list import ListTask
from dbt.task.test import TestRunner

from dbtbox_worker import dbt2, environment, saved
from dbtbox_worker.dbt2 import (
    building,
    compiler,
    library,
    limits,
    manifest,
    plain,
    profiles,
    runs,
    seeds,
    selecting,
    unit_tests,
)
from dbtbox_worker.dbt2.mends import mended
from dbtbox_worker.events import Events
from dbtbox_worker.project import Outcome, Project
from dbtbox_worker.protocol import Base
from dbtbox_worker.relations import Columns
from dbtbox_worker.settings import Settings
from dbtbox_worker.warehouse import Warehouse

_execute_test = TestRunner.execute


class Project2(Project):
    """Whatever renders the project's templates or selects its nodes goes to dbt 2.0's program."""

    seed_nulls = ("",)

    def __init__(self, settings: Settings, events: Events, warehouse: Warehouse) -> None:
        library.narrow()
        super().__init__(settings, events, warehouse)
        self._runs = runs.Runs(settings, self.config, events, write=warehouse.write)
        self._compiler = compiler.Compiler(self, self._runs)
        _, self.dbt_version = dbt2.package()
        self._has_files = True
        self._state_dir: Path | None = None
        self._seed_columns: dict[str, Columns] | None = None
        profiles.write(self, self._runs.home)
        # The library's task runs data tests, as dbt 2.0 has compiled them.
        LibraryCompiler.compile_node = lambda _, node, *__, **___: (
            node if node.resource_type == "unit_test" else self.compile(node)
        )
        TestRunner.execute = lambda runner, test, of: (
            self._with(of)._unit_test(test)
            if test.resource_type == "unit_test"
            else _execute_test(runner, test, of)
        )

    def versions(self) -> dict[str, str]:
        """The adapter's is given too, since it runs the SQL."""
        versions = super().versions() | dict([dbt2.package()]) | {"dbt": self.dbt_version}
        del versions["dbt-core"]
        return versions

    def limits(self) -> list[str]:
        """Return those that hold on this warehouse."""
        return limits.of(self.adapter.type())

    def load(self, start: "Project | str | None", changed: list[str]) -> None:
        """Any edit is parsed from scratch: dbt 2.0's partial parser is not known to be right."""
        found = reused = None if changed else self._reuse(start)
        if found is None:
            environment.note_reads_in(self.settings.project_dir)
            if not self.settings.has("--no-version-check"):
                library.check_version(self.config.project_root)
            found = self._parse(heard=True)
        self._tell(found)
        self.config.selectors = {name: {"default": False} for name in found.selectors}
        self.parse(found)
        if found is not reused:
            self.graph  # noqa: B018 - a cycle is a failed parse

    def encode(self) -> bytes:
        """dbt's own cache goes with the manifest."""
        return pickle.dumps((super().encode(), self._runs.cache))

    def become_base(self, base: Base) -> None:
        """Be the version of the project that base names."""
        self._state_dir = self._seed_columns = None
        if base["manifest"]:
            super().become_base(base)
            manifest.complete(self.manifest, self.config)
            self._compiler, self._has_files = compiler.Compiler(self, None), False
            return
        self.config = self.config_of(base["dir"])
        self._runs = runs.Runs(self.settings, self.config, self.events, write=False)
        self._compiler = compiler.Compiler(self, self._runs)
        self.manifest = self._parse(heard=False)

    def task(self, kind: Any) -> Any:
        """Make one of the library's tasks, for the nodes that dbt 2.0 selects."""
        task, args = super().task(kind), self.config.args
        if selecting.names_only_models(self.manifest, args):
            return task
        selector_of = task.get_node_selector

        def get_node_selector() -> Any:
            selector = selector_of()
            selector.get_selected = lambda *_, **__: selector.filter_selection(
                set(self._ls(task, args, "name"))
            )
            return selector

        task.get_selection_spec, task.get_node_selector = lambda: None, get_node_selector
        return task

    def listing(self, task: Any, output: str) -> list[str]:
        """Return the lines that `dbt ls --output` prints."""
        return list(self._ls(task, self.config.args, output).values())

    def seed_columns(self, node: Any) -> Columns | None:
        """dbt is asked where its statements are known."""
        if self.kind not in ("duckdb", "postgres"):
            return None
        if self._seed_columns is None:
            self._seed_columns = seeds.columns(self._runs)
        if node.relation_name not in self._seed_columns:
            self.events.warn(
                f"dbt 2.0 did not say how it loads {node.name}, so its types are a guess."
            )
        return self._seed_columns.get(node.relation_name)

    def compare_with(self, folder: Path) -> None:
        """Only dbt 2.0 reads the folder."""
        self.state = SimpleNamespace(manifest=None, state_path=folder)

    def foresee(self, nodes: list[Any]) -> None:
        """One run compiles many nodes."""
        self._compiler.foresee(nodes)

    def render(self, node: Any, *, incremental: bool) -> str:
        """dbt 2.0's is_incremental() is told what to find."""
        with self._compiling(node):
            return compiler.without_ctes(self._compiler.sql(node, incremental)).strip()

    def inline(self, sql: str, name: str = "inline_query") -> Any:
        """The library makes the node, and never sees the template."""
        node = super().inline("", name)
        node.raw_code = sql
        parents = plain.parents(sql, node, self.manifest, self.config.project_name)
        node.depends_on.nodes = sorted({parent.unique_id for parent in parents if parent})
        manifest.find_calls([node], self.manifest, self.config)
        return node

    def invoke(self, command: str, options: list[str]) -> Outcome:
        """Run an EXECUTION command."""
        return building.invoke(self, self._runs, command, options)

    def _with(self, wanted: Any) -> Any:
        """Return the version of the project that has this manifest."""
        return next(each for each in (self, *self.bases.values()) if each.manifest is wanted)

    def _unit_test(self, test: Any) -> Any:
        return unit_tests.run(self, self._runs if self._has_files else None, test)

    def _compile(self, node: Any) -> Any:
        node.compiled_code = mended(self._compiler.sql(node), self.kind)
        node.compiled = node.extra_ctes_injected = True
        return node

    def _reuse(self, start: "Project | str | None") -> Any:
        if isinstance(start, Project2):
            self._runs.cache = start._runs.cache
            return start.manifest
        if isinstance(start, str) and (parts := saved.read(start, pickle.loads)):
            data, self._runs.cache = parts
            return saved.decode(data)
        return None

    def _parse(self, *, heard: bool) -> Any:
        self.config.load_dependencies()  # it says which packages are not installed
        register_adapter(self.config, get_mp_context())  # the library's macros need it
        with tempfile.TemporaryDirectory(dir=self._runs.home) as folder:
            self._runs.parse(Path(folder), heard=heard)
            found = manifest.read(Path(folder, "manifest.json"), self.config)
        self._tell(found)
        self._runs.prime(0 if self.warehouse.write else len(found.nodes))
        return found

    def _tell(self, found: Any) -> None:
        """Answer is_incremental() where dbt can't ask, unless the project has its own."""
        own = f"macro.{self.config.project_name}.is_incremental" in found.macros
        self._runs.told = limits.QUERIES.holds(self.kind) and not own

    def _ls(self, task: Any, args: Any, output: str) -> dict[str, str]:
        types = task.resource_types if isinstance(task, ListTask) else None
        listed = selecting.ls(self, self._runs, args, output, self._state)
        return {i: line for i, line in listed.items() if not types or i.partition(".")[0] in types}

    def _state(self) -> Path:
        """Return a folder with the artifacts that a `state:` selector compares with."""
        self.state.manifest  # noqa: B018 - it raises if the host has given none yet
        if self._state_dir is None:
            if past := getattr(self.state, "project", None):
                self._state_dir = Path(tempfile.mkdtemp(dir=self._runs.home))
                past._runs.parse(self._state_dir, heard=False)
                past._runs.prime(len(past.manifest.nodes))
            else:
                self._state_dir = Path(os.path.abspath(self.state.state_path))
        return self._state_dir
