"""The requests that come before a job: they bring the manifest in line with the snapshot."""

import gc
import os
from contextlib import suppress

from dbtbox_worker import (
    artifacts,
    dbt2,
    environment,
    profile,
    share,
    warehouse,
    warmup,
)
from dbtbox_worker.events import Events
from dbtbox_worker.link import Link
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import LoadRequest, Nothing
from dbtbox_worker.settings import Settings


class Loader:
    """Owns the current Project. The host decides what may be reused; this carries it out."""

    def __init__(self, link: Link, events: Events) -> None:
        self._link = link
        self._events = events
        self._project: Project | None = None
        self._loads = 0

    @property
    def is_loaded(self) -> bool:
        """Whether the last load succeeded."""
        return self._project is not None

    @property
    def project(self) -> Project:
        """The project of the last load, which must have succeeded."""
        if self._project is None:
            raise RuntimeError("no project is loaded")
        return self._project

    def load(self, args: LoadRequest) -> Nothing:
        """Load the project.

        `start_from` is "" for a clean parse, "memory" for the last load's manifest, or the
        path of a saved one. `changed` lists the files that differ from that manifest's.
        """
        previous, self._project = self._project, None
        self._loads += 1
        start_from, changed = args["start_from"], args["changed"]
        share.wait_for(args["project_dir"], args["expect"], first=self._loads == 1)
        environment.install(args["env"], args["scratch_dir"])
        artifacts.keep_in(args["target_dir"] if args["warehouse"]["write"] else "")
        os.chdir(args["project_dir"])
        environment.stand_in_for_package_secrets()
        project = _engine()(
            _write_profile(args), self._events, warehouse.new(args["warehouse"], self._link)
        )
        project.load(previous if start_from == "memory" else start_from or None, changed)
        self._project = project
        return {}

    def save(self, _: Nothing) -> Nothing:
        """Send the manifest to the host's cache, after its length."""
        data = self.project.encode()
        with self._link.dial("cache") as stream, suppress(OSError):  # the host may decline
            stream.sendall(len(data).to_bytes(8, "big"))
            stream.sendall(data)
            stream.recv(1)  # the host closes the stream once it has stored it
        return {}

    def warm(self, _: Nothing) -> Nothing:
        """Use the wait for a job."""
        warmup.warm(self.project)
        if self._loads > 1:
            gc.collect()  # the earlier loads
        return {}


def _engine() -> type[Project]:
    if not dbt2.is_installed():
        return Project
    from dbtbox_worker.dbt2.project import Project2

    return Project2


def _write_profile(args: LoadRequest) -> Settings:
    profiles_dir = os.path.join(args["scratch_dir"], "profile")
    profile.write(profiles_dir, args["profile"], args["target"], args["warehouse"]["profile"])
    return Settings(
        args["project_dir"],
        profiles_dir,
        args["target_dir"],
        args["vars"],
        args["profile"],
        tuple(args["options"]),
    )
