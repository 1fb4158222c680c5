"""A loaded dbt project: what dbt's command line builds before it runs a task."""

import atexit
import copy
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from functools import partial as bound
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from dbt.adapters.factory import get_adapter, get_adapter_type_names
from dbt.artifacts.schemas.manifest import WritableManifest
from dbt.cli import requires
from dbt.cli.flags import Flags
from dbt.cli.main import dbtRunner
from dbt.compilation import Compiler, Linker
from dbt.config.runtime import RuntimeConfig, load_project
from dbt.context.query_header import generate_query_header_context
from dbt.contracts.graph.manifest import Manifest
from dbt.contracts.state import PreviousState
from dbt.flags import get_flags, set_flags
from dbt.parser import manifest as parsing
from dbt.parser.manifest import process_node
from dbt.parser.sql import SqlBlockParser
from dbt.selected_resources import set_selected_resources
from dbt.version import __version__
from dbt_common.events.contextvars import set_task_contextvars
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import partial, saved
from dbtbox_worker.events import Events
from dbtbox_worker.production import Production
from dbtbox_worker.protocol import Base
from dbtbox_worker.settings import Settings, click_command, usage
from dbtbox_worker.source_names import written_identifiers
from dbtbox_worker.warehouse import Warehouse

_GENERATORS = {
    "json": "generate_json",
    "name": "generate_names",
    "path": "generate_paths",
    "selector": "generate_selectors",
}


def without_bom(code: str) -> str:
    """dbt keeps a file's byte order mark, which sqlglot would take for part of the first word."""
    return code.removeprefix("\ufeff")


# From 1.12 on, dbt loads catalogs with the manifest and hands them to each task. Before that,
# loading them was a step of its own.
_TASKS_TAKE_CATALOGS = not hasattr(requires, "catalogs")


@requires.preflight  # type: ignore[untyped-decorator]
@requires.profile  # type: ignore[untyped-decorator]
@requires.project  # type: ignore[untyped-decorator]
@requires.runtime_config  # type: ignore[untyped-decorator]
def _configure(context: Any) -> None:
    """Fill a click context by the steps that each dbt command begins with."""
    if not _TASKS_TAKE_CATALOGS:
        requires.catalogs(lambda _: None)(context)


# Ends the newest Project's invocation, whether or not it loaded. Left to the garbage collector,
# that would close a later Project's connections, or deadlock on dbt's lock on adapters.
_invocation = ExitStack()
atexit.register(_invocation.close)


def configure(settings: Settings) -> Any:
    """Return dbt's configuration for a project that will not be parsed."""
    context = settings.context("parse")
    _invocation.callback(context.close)
    context.obj = {}
    _configure(context)
    return context.obj["runtime_config"]


# With one of these flags, which a variable can set too, a table is not all that its code gives.
NARROWING = ("DEFER", "EMPTY", "SAMPLE", "EVENT_TIME_START")


class Outcome(NamedTuple):
    """How an EXECUTION command ended."""

    success: bool
    results: list[Any]  # as those of dbt's tasks
    narrowed: bool  # whether one of NARROWING was on


class NoStateError(Exception):
    """A selector compares with an earlier state, and the host has not given one yet."""


class _NoState:
    @property
    def manifest(self) -> Any:
        raise NoStateError

    results = sources = sources_current = manifest


class Project:
    """A project on dbt 1.x. dbt2.project has what differs on dbt 2.0, so that no op need know.

    dbt keeps its flags and adapter in globals, so only the newest Project is usable.
    """

    dbt_version: str = __version__
    seed_nulls: tuple[str, ...] = ("", "null", "NULL", "Null")  # as DuckDB is told to load a seed

    def __init__(self, settings: Settings, events: Events, warehouse: Warehouse) -> None:
        _invocation.close()
        self.settings = settings
        self.events = events
        events.debug, events.quiet = settings.has("--debug"), settings.has("--quiet")
        self.warehouse = warehouse
        self.variables = dict(os.environ)  # before a login adds its own
        self.manifest: Any = None
        self.selected: set[str] = set()  # templates see it as `selected_resources`
        self.production: Production | None = None  # if the job defers
        self.state: Any = _NoState()  # as dbt's PreviousState
        self.bases: dict[str, Project] = {}  # those that have been loaded, by their path
        self._thread = threading.local()
        self._flags: dict[str, Any] = {}
        self._context = settings.context("parse")
        _invocation.callback(self._context.close)
        self._context.obj = {"callbacks": [events]}
        with usage():
            _configure(self._context)
        self.config = self._context.obj["runtime_config"]
        set_task_contextvars(project_root=self.config.project_root)

    def versions(self) -> dict[str, str]:
        """Return the versions of dbt and of what it connects with, by package."""
        kind = self.config.credentials.type
        packages = ["dbt-core", f"dbt-{kind}", *(["duckdb"] if kind == "duckdb" else [])]
        return {name: metadata.version(name) for name in packages}

    def limits(self) -> list[str]:
        """Return what dbtbox can't do with this dbt."""
        return []

    def load(self, start: "Project | str | None", changed: list[str]) -> None:
        """Get the manifest, from an earlier Project's or a file's that `changed` differ from."""
        manifest = saved.read(start) if isinstance(start, str) else start and start.manifest
        if manifest and not changed:
            self.parse(manifest)
        else:
            partial.parse(self.parse, manifest, changed, self.events)
            self.graph  # noqa: B018 - a cycle is a failed parse

    def encode(self) -> bytes:
        """Return the content of a file that `load` can start from."""
        return saved.encode(self.manifest)

    def become_base(self, base: Base) -> None:
        """Make a copy of the working tree's Project that of the version which base names."""
        if base["manifest"]:
            written = WritableManifest.read_and_check_versions(base["manifest"])
            self.manifest = Manifest.from_writable_manifest(written)
            for node in self.manifest.nodes.values():
                if node.resource_type == "seed":
                    node.root_path = None  # its file is not here
            return
        config, manifest, flags = self.config, self.manifest, get_flags()
        warnings = self.events.warnings()
        try:
            self.become("parse")
            old, start = self.config_of(base["dir"]), None
            if base["partial"]:
                data = manifest.to_msgpack(parsing.extended_mashumaro_encoder)
                start = Manifest.from_msgpack(data, decoder=parsing.extended_mashumuro_decoder)
            run = bound(parsing.ManifestLoader.get_full_manifest, old)
            self.manifest = partial.parse(run, start, base["changed"], self.events)
            self.config = old
        finally:
            set_flags(flags)
            config.args = flags
            self.adapter.set_macro_resolver(manifest)
            self.adapter.connections.set_query_header(
                generate_query_header_context(config, manifest)
            )
            self.events.restore_warnings(warnings)  # the others are about code that has changed

    def config_of(self, folder: str) -> Any:
        """Return dbt's configuration for another version of the project, on the same target."""
        flags = self.config.args
        return RuntimeConfig.from_parts(
            load_project(folder, False, self.config, flags.VARS), self.config, flags
        )

    def parse(self, manifest: Any = None) -> Any:
        """Parse the project, or adopt a manifest of the same files. Return the manifest."""
        self.config.load_dependencies()  # `dispatch` needs them, and only a parse loads them
        self._context.obj["manifest"] = manifest
        self.events.errors.clear()
        try:
            requires.setup_manifest(self._context, write=False)
        except DbtRuntimeError as exc:
            # Of some faults, such as a semantic model's, dbt only logs the cause.
            exc.msg = "\n".join([exc.msg, *self.events.errors])
            raise
        self.manifest = self._context.obj["manifest"]
        self.manifest.build_flat_graph()
        self.warehouse.attach(self.adapter)
        return self.manifest

    @property
    def adapter(self) -> Any:
        """The adapter, which exists once the project is parsed."""
        return get_adapter(self.config)

    @cached_property
    def kind(self) -> str:
        """The adapter's type, or "postgres" for one that is built on that and has its SQL."""
        family: list[str] = get_adapter_type_names(self.config.credentials.type)
        return "postgres" if "postgres" in family and "redshift" not in family else family[0]

    @cached_property
    def graph(self) -> Any:
        """The linked graph. Linking is also where dbt finds cycles."""
        return Linker().get_graph(self.manifest)

    @cached_property
    def written_identifiers(self) -> dict[str, str]:
        """Each source's identifier before it is rendered, by its id."""
        return written_identifiers(self.manifest)

    @property
    def compiling(self) -> Any:
        """The node whose template this thread is rendering, or None."""
        return getattr(self._thread, "node", None)

    def built(self, node: Any) -> Any:
        """Return the adapter's description of a node's relation, or None if there is none."""
        with self.warehouse.connection():
            return self.adapter.get_relation(node.database, node.schema, node.identifier)

    def become(self, command: str, **overrides: Any) -> Any:
        """Set dbt's flags as this command would, since templates can read them."""
        if command not in self._flags:
            with usage():
                self._flags[command] = Flags(self.settings.context(command))
        flags = copy.copy(self._flags[command])
        # Relations are listed when a template asks, and no artifact is written.
        for name, value in {"populate_cache": False, "write_json": False, **overrides}.items():
            object.__setattr__(flags, name, value)
            object.__setattr__(flags, name.upper(), value)
        set_flags(flags)
        self.config.args = flags
        return flags

    def task(self, kind: Any) -> Any:
        """Make a dbt task for the current flags, on the graph that is already linked."""
        catalogs = [self._context.obj["catalogs"]] if _TASKS_TAKE_CATALOGS else []
        task = kind(self.config.args, self.config, self.manifest, *catalogs)
        task.graph, task.previous_state = self.graph, self.state
        task.compile_manifest = lambda: None
        return task

    def listing(self, task: Any, output: str) -> list[str]:
        """Return the lines that `dbt ls --output` prints for a task's selection."""
        return list(getattr(task, _GENERATORS[output])())

    def seed_columns(self, node: Any) -> list[tuple[str, str]] | None:
        """Return a seed's names, as in SQL, and its types; or None if the adapter chooses them."""
        return None

    def compare_with(self, folder: Path) -> None:
        """Take the artifacts in a folder for the state that selectors compare with."""
        target, root = Path(self.settings.target_dir), Path(self.config.project_root)
        self.state = PreviousState(folder, target, root)

    def foresee(self, nodes: list[Any]) -> None:
        """Hear which nodes are about to be compiled, for their SQL to be shown as dbt writes it."""

    def compile(self, node: Any) -> Any:
        """Compile a node, once, and return it."""
        if node.compiled and node.extra_ctes_injected:
            return node
        try:
            with self._compiling(node):
                return self._compile(node)
        except DbtRuntimeError as exc:
            if exc.node is None:
                exc.add_node(node)
            raise

    def render(self, node: Any, *, incremental: bool) -> str:
        """Return the SQL of a full refresh or of an incremental run. It has no ephemeral CTEs."""
        node = copy.deepcopy(node)
        node.raw_code = without_bom(node.raw_code)
        context = {"is_incremental": lambda: incremental}  # dbt's own needs the warehouse
        with self.warehouse.connection():
            return str(
                Compiler(self.config)._compile_code(node, self.manifest, context).compiled_code
            )

    def inline(self, sql: str, name: str = "inline_query") -> Any:
        """Parse templated SQL as a node outside the graph, as `--inline` does."""
        parser = SqlBlockParser(self.config, self.manifest, self.config)
        node = parser.parse_remote(sql, name)
        process_node(self.config, self.manifest, node)
        self.manifest.nodes.pop(node.unique_id, None)
        self.manifest.disabled.pop(node.unique_id, None)
        return node

    def invoke(self, command: str, options: list[str]) -> Outcome:
        """Run an EXECUTION command exactly as dbt's command line does."""
        argv = [*command.split(), "--write-json", *self.settings.options(click_command(command))]
        argv.append(f"--target={self.config.target_name}")  # for run_results.json to have
        manifest = None if command == "parse" else self.manifest  # it writes only one that it made
        outcome = dbtRunner(manifest, [self.events]).invoke(argv + options)
        if outcome.exception:
            with usage():
                raise outcome.exception
        results = list(getattr(outcome.result, "results", None) or ())
        return Outcome(
            outcome.success, results, any(getattr(get_flags(), f, None) for f in NARROWING)
        )

    @contextmanager
    def _compiling(self, node: Any) -> Iterator[None]:
        outer, self._thread.node = self.compiling, node
        try:
            yield
        finally:
            self._thread.node = outer

    def _compile(self, node: Any) -> Any:
        set_selected_resources(self.selected)
        as_saved, node.raw_code = node.raw_code, without_bom(node.raw_code)
        try:
            with self.warehouse.connection() if self.config.args.INTROSPECT else nullcontext():
                return Compiler(self.config).compile_node(node, self.manifest, {}, write=False)
        finally:
            node.raw_code = as_saved  # state:modified compares it
