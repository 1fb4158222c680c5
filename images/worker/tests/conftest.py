"""Fixtures that run the worker's ops on real dbt, in this process and with no container."""

import os
import shutil
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from dbt_common.tests import enable_test_caching

from dbtbox_worker.link import Json
from dbtbox_worker.speedups.runtime import skip_stack_inspection

EXAMPLE = Path(__file__).parents[3] / "examples" / "bikeshare"

# Most of a parse is dbt reading its own macros again. These caches are keyed by the text.
enable_test_caching()
skip_stack_inspection()


class FakeLink:
    """The host's side of a Link. It keeps the messages, and grants the warehouse."""

    def __init__(self) -> None:
        self.sent: list[Json] = []
        self.dialled: list[str] = []
        self.grants = True

    def send(self, message: Json) -> None:
        self.sent.append(message)

    def dial(self, service: str) -> socket.socket:
        self.dialled.append(service)
        ours, theirs = socket.socketpair()
        with ours:
            if service == "wal" or (service == "warehouse" and self.grants):
                ours.sendall(b"y")
        return theirs


class Worker:
    """A worker and its own copy of the example project, with a DuckDB file beside it."""

    def __init__(self, root: Path) -> None:
        from dbtbox_worker.dispatch import Dispatcher
        from dbtbox_worker.events import Events

        self.dir = root / "project"
        self.database = root / "bikeshare.duckdb"
        self.link: Any = FakeLink()
        self.events = Events(self.link)
        self.dispatcher = Dispatcher(self.link, self.events)
        self.loader = self.dispatcher.loader
        self._root = root
        left_out = shutil.ignore_patterns("target", "*.duckdb", "metrics")
        shutil.copytree(EXAMPLE, self.dir, ignore=left_out)

    def holding(self, files: dict[str, str]) -> "Worker":
        """Replace the example with a project of only these files."""
        shutil.rmtree(self.dir)
        for name, text in {"dbt_project.yml": "name: shop\nprofile: bikeshare", **files}.items():
            (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
            (self.dir / name).write_bytes(text.encode())
        return self

    def load(self, *, write: bool = False, **overrides: Any) -> "Worker":
        """Load the files as they are now. overrides replace the load request's arguments."""
        profile: Json = {"type": "duckdb", "path": str(self.database), "threads": 1}
        if not write:
            profile["config_options"] = {"access_mode": "read_only"}
        self.dispatcher.answer(
            "load",
            {
                "profile": "bikeshare",
                "target": "dev",
                "warehouse": {"kind": "duckdb", "write": write, "profile": profile},
                "project_dir": str(self.dir),
                "scratch_dir": str(self._root),
                "target_dir": str(self._root / "target"),
            }
            | overrides,
        )
        return self

    def ask(self, op: str, **args: Any) -> Json:
        """Run an op. It may change the manifest, as a real worker serves only one job."""
        return self.dispatcher.answer(op, args)


@pytest.fixture(scope="module")
def new_worker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[], Worker]]:
    """Make workers. dbt keeps its state in globals, so only the last one loaded is usable."""
    environment, folder = dict(os.environ), os.getcwd()
    yield lambda: Worker(tmp_path_factory.mktemp("worker"))
    os.chdir(folder)  # a load replaces both
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(scope="module")
def example(new_worker: Callable[[], Worker]) -> Worker:
    """The example, unbuilt, loaded once for all of a module's tests as for a READ_ONLY job."""
    return new_worker().load()
