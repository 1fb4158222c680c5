"""A loaded dbt project: what dbt's command line builds before it runs a task."""

import atexit
import copy
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from click import UsageError
from dbt.adapters.factory import get_adapter, get_adapter_type_names
from dbt.cli import requires
from dbt.cli.exceptions import DbtUsageException
from dbt.cli.flags import Flags
from dbt.cli.main import cli
from dbt.compilation import Compiler, Linker
from dbt.flags import set_flags
from dbt.parser.manifest import process_node
from dbt.parser.sql import SqlBlockParser
from dbt.selected_resources import set_selected_resources
from dbt.version import __version__ as dbt_version
from dbt_common.events.contextvars import set_task_contextvars
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.errors import JobError
from dbtbox_worker.events import Events
from dbtbox_worker.production import Production
from dbtbox_worker.source_names import written_identifiers
from dbtbox_worker.warehouse import Warehouse

# Whatever is left unset here, the project's `flags:` can set.
_FIXED_OPTIONS = (
    "--log-level=none",
    "--log-level-file=none",
    "--no-use-colors",
    "--no-debug",
    "--no-send-anonymous-usage-stats",
    "--no-use-v2-parser",  # it names a command to run
    "--no-hints-enabled",
    "--partial-parse",
)


@dataclass(frozen=True)
class Settings:
    """Where a project and dbt's own files are, and the vars to read it with."""

    project_dir: str
    profiles_dir: str
    target_dir: str
    vars: str  # YAML
    profile: str = ""  # it wins over the one that dbt_project.yml names
    passed: tuple[str, ...] = ()  # a person's options, which win over ours

    def has(self, option: str) -> bool:
        """Report whether the person gave an option."""
        return any(each.partition("=")[0] == option for each in self.passed)

    def options(self, command: Any) -> list[str]:
        """Return the options for a click command, less those that it lacks."""
        options = (
            *_FIXED_OPTIONS,
            f"--project-dir={self.project_dir}",
            f"--profiles-dir={self.profiles_dir}",
            f"--target-path={self.target_dir}",
            f"--log-path={self.profiles_dir}",
            f"--vars={self.vars or '{}'}",
            *([f"--profile={self.profile}"] if self.profile else []),
            *self.passed,
        )
        known = _options_of(command)
        return [option for option in options if option.partition("=")[0] in known]

    def check(self, name: str) -> None:
        """Refuse an option of the person's that one of this dbt's commands lacks."""
        names = {option.partition("=")[0] for option in self.passed}
        if lacking := sorted(names - _options_of(click_command(name))):
            raise JobError(
                "invalid_params",
                f"`dbt {name}` has no {', '.join(lacking)} in dbt {dbt_version}.",
                "Leave it out, or choose a newer dbt with image.dbt_version.",
            )

    def context(self, name: str) -> Any:
        """Return the click context of one of dbt's commands, with our options."""
        command = click_command(name)
        with usage():
            return command.make_context(name.split()[-1], self.options(command))


def _options_of(command: Any) -> set[str]:
    return {opt for param in command.params for opt in param.opts + param.secondary_opts}


@contextmanager
def usage() -> Iterator[None]:
    """Tell a fault in the options from one in the project."""
    try:
        yield
    except UsageError as exc:
        raise JobError("invalid_params", exc.format_message()) from None
    except DbtUsageException as exc:
        raise JobError("invalid_params", str(exc)) from None


def without_bom(code: str) -> str:
    """dbt keeps a file's byte order mark, which sqlglot would take for part of the first word."""
    return code.removeprefix("\ufeff")


def click_command(name: str) -> Any:
    """Return one of dbt's commands, such as "show" or "source freshness"."""
    command: Any = cli
    for word in name.split():
        command = command.commands[word]
    return command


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


class NoStateError(Exception):
    """A selector compares with an earlier state, and the host has not given one yet."""


class _NoState:
    @property
    def manifest(self) -> Any:
        raise NoStateError

    results = sources = sources_current = manifest


class Project:
    """dbt keeps its flags and adapter in globals, so only the newest Project is usable."""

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

    def compile(self, node: Any) -> Any:
        """Compile a node, once, and return it."""
        if node.compiled and node.extra_ctes_injected:
            return node
        set_selected_resources(self.selected)
        as_saved, node.raw_code = node.raw_code, without_bom(node.raw_code)
        outer, self._thread.node = self.compiling, node
        try:
            with self.warehouse.connection() if self.config.args.INTROSPECT else nullcontext():
                return Compiler(self.config).compile_node(node, self.manifest, {}, write=False)
        except DbtRuntimeError as exc:
            if exc.node is None:
                exc.add_node(node)
            raise
        finally:
            node.raw_code = as_saved  # state:modified compares it
            self._thread.node = outer

    def inline(self, sql: str, name: str = "inline_query") -> Any:
        """Parse templated SQL as a node outside the graph, as `--inline` does."""
        parser = SqlBlockParser(self.config, self.manifest, self.config)
        node = parser.parse_remote(sql, name)
        process_node(self.config, self.manifest, node)
        self.manifest.nodes.pop(node.unique_id, None)
        self.manifest.disabled.pop(node.unique_id, None)
        return node
