"""Runs of dbt 2.0 on one version of a project's files."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dbtbox_worker.dbt2 import binary, tree
from dbtbox_worker.dbt2.log import Log
from dbtbox_worker.dbt2.statements import Statements
from dbtbox_worker.events import Events
from dbtbox_worker.settings import Settings

# A person's options that bear on a READ_ONLY run of each command. The library has the others.
_ON_PARSING = ("--warn-error", "--warn-error-options", "--no-print", "--maximum-seed-size-mib")
_PASSED = {"compile": (*_ON_PARSING, "--full-refresh", "--empty", "--no-introspect")}
_WORTH_A_CACHE = 200  # nodes
_CACHE = "metadata"  # in a target folder


class Ran(NamedTuple):
    """A run that has ended."""

    ok: bool
    log: Log
    target: Path
    statements: Statements

    def failure(self) -> Exception:
        """Return its errors as one exception."""
        return self.statements.failure(self.log.errors)

    def artifact(self, name: str) -> Any:
        """Return a JSON file that the run has written, or None."""
        path = self.target / name
        return json.loads(path.read_bytes()) if path.exists() else None


class Runs:
    """Each has a target folder of its own, so none sees what another has left."""

    def __init__(self, settings: Settings, config: Any, events: Events, *, write: bool) -> None:
        self.cache: dict[str, bytes] = {}  # dbt's files about its parse of the lean tree
        self.told = False  # whether is_incremental() is told its answer
        self._settings = settings
        self._config = config
        self._always = {} if write else tree.with_slot(config)
        self._events = events
        # The cache holds paths, so they are the same in every container.
        name = hashlib.sha256(config.project_root.encode()).hexdigest()[:16]
        self.home = Path(settings.profiles_dir, "dbt2")
        self._trees = self.home / name
        self.home.mkdir(exist_ok=True)

    @cached_property
    def whole(self) -> tree.Tree:
        """The tree with all that the project has."""
        return tree.Tree(self._config, self._trees / "whole", self._always)

    @cached_property
    def lean(self) -> tree.Tree:
        """The tree with no hooks, for a READ_ONLY job."""
        changes = tree.without_hooks(self._config) | (tree.told(self._config) if self.told else {})
        if not changes:
            return self.whole
        return tree.Tree(self._config, self._trees / "lean", self._always | changes)

    def options(self, on: tree.Tree, target: Path) -> list[str]:
        """Return the options that say where things are."""
        settings = self._settings
        return [
            f"--project-dir={on.root}",
            f"--profiles-dir={self.home}",
            f"--profile={self._config.profile_name}",
            f"--target={self._config.target_name}",
            f"--target-path={target}",
            f"--log-path={self.home}",
            *([f"--vars={settings.vars}"] if settings.vars else []),
        ]

    def parse(self, into: Path, *, heard: bool) -> None:
        """Parse from scratch, and leave manifest.json in a folder."""
        argv = ["parse", "--partial-parse", "--write-json"]
        with self._run(argv, Statements(), self.whole, heard=heard) as ran:
            if not ran.ok:
                raise ran.failure()
            (ran.target / "manifest.json").replace(into / "manifest.json")
            self._keep_cache(ran)

    def prime(self, nodes: int) -> None:
        """After `parse`, leave a cache of the lean tree if a project of this size gains by it."""
        # What dbt loads from its cache lacks the command line's vars.
        if nodes < _WORTH_A_CACHE or self._settings.vars or self._settings.has("--warn-error"):
            self.cache = {}
        elif self.lean is not self.whole:
            with self._run(["parse", "--partial-parse"], Statements(), self.lean) as ran:
                self._keep_cache(ran)

    def read_only(
        self, argv: list[str], statements: Statements, cache: str = ""
    ) -> AbstractContextManager[Ran]:
        """Return a context that runs a command with no hooks, and has its `Ran`.

        With `cache`, which is "--partial-parse" or "--partial-load", it starts from the parse.
        """
        if cache and self.cache:
            flags = dict.fromkeys(["--partial-parse", cache])
            return self._run([*argv, *flags], statements, self.lean, files=self.cache)
        return self._run(argv, statements, self.lean)

    @contextmanager
    def _run(
        self,
        argv: list[str],
        statements: Statements,
        on: tree.Tree,
        *,
        heard: bool = False,
        files: dict[str, bytes] | None = None,
    ) -> Iterator[Ran]:
        wanted = _PASSED.get(argv[0], _ON_PARSING)
        passed = [each for each in self._settings.passed if each.partition("=")[0] in wanted]
        with tempfile.TemporaryDirectory(dir=self.home) as folder:
            target = Path(folder)
            for name, data in (files or {}).items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(data)
            log = Log(self._events, on.tidy, parsing=heard)
            argv = [*argv, *passed, *self.options(on, target)]
            yield Ran(binary.run(argv, str(on.root), log, statements), log, target, statements)

    def _keep_cache(self, ran: Ran) -> None:
        files = (path for path in (ran.target / _CACHE).rglob("*") if path.is_file())
        self.cache = {str(path.relative_to(ran.target)): path.read_bytes() for path in files}
