"""A Project whose dbt is 2.0."""

import itertools
import os
import pickle
import re
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dbt.adapters.factory import register_adapter
from dbt.compilation import Compiler as LibraryCompiler
from dbt.mp_context import get_mp_context
from dbt.task.list import ListTask
from dbt.task.test import TestRunner

from dbtbox_worker import dbt2, environment, profile, saved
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
    unit_tests,
)
from dbtbox_worker.dbt2.statements import Statements, runnable
from dbtbox_worker.events import Events
from dbtbox_worker.project import Outcome, Project
from dbtbox_worker.protocol import Base
from dbtbox_worker.settings import Settings
from dbtbox_worker.warehouse import Warehouse

_SIMPLE = re.compile(r"\+?\w+\+?")
_ON_STATE = re.compile(r"\b(state|result|source_status)\b['\"]?\s*[:,}]")

_execute_test = TestRunner.execute


class Project2(Project):
    """Whatever renders the project's templates or selects its nodes goes to dbt 2.0's program."""

    seed_nulls = ("",)

    def __init__(self, settings: Settings, events: Events, warehouse: Warehouse) -> None:
        library.narrow()
        super().__init__(settings, events, warehouse)
        self._runs = runs.Runs(settings, self.config, events)
        self._compiler = compiler.Compiler(self, self._runs)
        _, self.dbt_version = dbt2.package()
        self._inlines = itertools.count()
        self._state_dir: Path | None = None
        self._seed_types: dict[str, list[str]] | None = None
        profile.write(
            str(self._runs.home),
            self.config.profile_name,
            self.config.target_name,
            profiles.fields(self),
        )
        # The library's task runs data tests, as dbt 2.0 has compiled them.
        LibraryCompiler.compile_node = lambda _, node, *__, **___: (
            node if node.resource_type == "unit_test" else self.compile(node)
        )
        TestRunner.execute = lambda runner, test, of: (
            unit_tests.run(self, self._runs, test)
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
        found = None if changed else self._reuse(start)
        if found is None:
            environment.note_reads_in(self.settings.project_dir)
            if not self.settings.has("--no-version-check"):
                library.check_version(self.config.project_root)
            found = self._parse(heard=True)
        self._tell(found)
        self.config.selectors = {name: {"default": False} for name in found.selectors}
        self.parse(found)

    def encode(self) -> bytes:
        """dbt's own cache goes with the manifest."""
        return pickle.dumps((super().encode(), self._runs.cache))

    def become_base(self, base: Base) -> None:
        """Be the version of the project that base names."""
        self._state_dir = self._seed_types = None
        if base["manifest"]:
            super().become_base(base)
            manifest.complete(self.manifest, self.config)
            self._compiler = compiler.Compiler(self, None)
            return
        self.config = self.config_of(base["dir"])
        self._runs = runs.Runs(self.settings, self.config, self.events)
        self._compiler = compiler.Compiler(self, self._runs)
        self.manifest = self._parse(heard=False)

    def task(self, kind: Any) -> Any:
        """Make one of the library's tasks, for the nodes that dbt 2.0 selects."""
        task, args = super().task(kind), self.config.args
        if self._names_only_nodes(args):
            return task
        selector_of = task.get_node_selector

        def listed() -> set[str]:
            return {i for i, _ in self._list(task, args, "name") if i in self.graph.graph}

        def get_node_selector() -> Any:
            selector = selector_of()
            selector.get_selected = lambda *_, **__: selector.filter_selection(listed())
            return selector

        task.get_selection_spec, task.get_node_selector = lambda: None, get_node_selector
        return task

    def listing(self, task: Any, output: str) -> list[str]:
        """Return the lines that `dbt ls --output` prints."""
        return [line for _, line in self._list(task, self.config.args, output)]

    def seed_types(self, node: Any) -> list[str] | None:
        """dbt is asked where its statements are known."""
        if self.kind not in ("duckdb", "postgres"):
            return None
        if self._seed_types is None:
            self._seed_types = seeds.types(self._runs)
        return self._seed_types.get(node.relation_name)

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
        node.name, node.raw_code = f"dbtbox_{name}_{next(self._inlines)}", sql
        parents = plain.parents(sql, node, self.manifest, self.config.project_name)
        node.depends_on.nodes = sorted({parent.unique_id for parent in parents if parent})
        manifest.find_calls([node], self.manifest, self.config)
        return node

    def invoke(self, command: str, options: list[str]) -> Outcome:
        """Run an EXECUTION command."""
        return building.invoke(self, self._runs, command, options)

    def _compile(self, node: Any) -> Any:
        node.compiled_code = runnable(self._compiler.sql(node), self)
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
        if not self.warehouse.write:
            self._runs.prime()
        return found

    def _tell(self, found: Any) -> None:
        """Answer is_incremental() where dbt can't ask, unless the project has its own."""
        own = f"macro.{self.config.project_name}.is_incremental" in found.macros
        self._runs.told = limits.QUERIES.holds(self.kind) and not own

    def _names_only_nodes(self, args: Any) -> bool:
        """Report whether each term is the whole name of models, which both dbts read alike."""
        terms = set(args.select or ())
        if not terms or args.exclude or args.selector or args.INDIRECT_SELECTION != "empty":
            return False
        named = [node for node in self.manifest.nodes.values() if not terms.isdisjoint(node.fqn)]
        others = (*self.manifest.sources.values(), *self.manifest.unit_tests.values())
        return (
            {node.name for node in named if node.resource_type == "model"} == terms
            and all(node.resource_type == "model" and node.name in terms for node in named)
            and all(terms.isdisjoint(other.fqn[-1:]) for other in others)
        )

    def _list(self, task: Any, args: Any, output: str) -> list[tuple[str, str]]:
        argv = ["list", "--no-write-json", f"--output={output}"]
        argv += [f"--output-keys={key}" for key in getattr(args, "output_keys", None) or ()]
        argv += [f"--select={term}" for term in args.select or ()]
        argv += [f"--exclude={term}" for term in args.exclude or ()]
        argv += [f"--selector={args.selector}"] if args.selector else []
        if args.INDIRECT_SELECTION != "eager" or self.settings.has("--indirect-selection"):
            argv.append(f"--indirect-selection={args.INDIRECT_SELECTION}")
        chosen = [
            definition
            for name, definition in self.manifest.selectors.items()
            if name == args.selector or not (args.select or args.selector)
        ]
        if _ON_STATE.search(f"{args.select} {args.exclude} {chosen}"):
            argv.append(f"--state={getattr(args, 'state', None) or self._state()}")
        # From its cache dbt selects in another way, which is wrong for some methods.
        simple = not chosen and all(
            map(_SIMPLE.fullmatch, (*(args.select or ()), *(args.exclude or ())))
        )
        cache = "--partial-parse" if simple and output == "name" else ""
        with self._runs.read_only(argv, Statements(), cache) as ran:
            if not ran.ok:
                raise ran.failure()
        if not isinstance(task, ListTask):
            return ran.log.listed
        return [each for each in ran.log.listed if each[0].partition(".")[0] in task.resource_types]

    def _state(self) -> Path:
        """Return a folder with the artifacts that a `state:` selector compares with."""
        self.state.manifest  # noqa: B018 - it raises if the host has given none yet
        if self._state_dir is None:
            if past := getattr(self.state, "project", None):
                self._state_dir = Path(tempfile.mkdtemp(dir=self._runs.home))
                past._runs.parse(self._state_dir, heard=False)
                past._runs.prime()
            else:
                self._state_dir = Path(os.path.abspath(self.state.state_path))
        return self._state_dir
