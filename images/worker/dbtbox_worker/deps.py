"""`dbt deps`, on a scratch copy of the project's root files. It needs no loaded project."""

import base64
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dbt.cli.main import dbtRunner
from dbt.clients import registry
from dbt.deps import registry as hub_packages

from dbtbox_worker import dbt2, environment, tunnel
from dbtbox_worker.dbt2 import library
from dbtbox_worker.events import Events
from dbtbox_worker.link import Link
from dbtbox_worker.protocol import DepsReply, DepsRequest
from dbtbox_worker.settings import Settings, click_command


def install(link: Link, events: Events, args: DepsRequest) -> DepsReply:
    """Send the host the package folder as a tar archive, and return the lock file."""
    home = Path(tempfile.mkdtemp())
    shutil.copytree(args["files"], home / "files", copy_function=shutil.copyfile)
    project = home / "files" / args["project"]
    os.chdir(project)
    # Nobody is there to type a password, and only HTTP goes through the host's proxy.
    git = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http"}
    environment.install({**args["env"], **git}, str(home))
    tunnel.open_proxy(link)
    tunnel.trust(args["authorities"])
    registry.DEFAULT_REGISTRY_BASE_URL = args["hub"]  # dbt read its variable on import
    if dbt2.is_installed():  # the library does the work, so that dbt 2.0 never has a way out
        library.narrow()
        hub_packages.get_installed_version = library.release

    settings = Settings(str(project), str(home), str(home), args["vars"])
    switches = ["--upgrade"] * args["upgrade"] + ["--lock"] * args["lock"]
    argv = ["deps", *settings.options(click_command("deps")), *switches]
    if failure := dbtRunner(callbacks=[events]).invoke(argv).exception:
        raise failure
    if not args["lock"]:
        _send(link, _members(project, project / args["packages"], events))
    lock = project / "package-lock.yml"
    return {"lock": base64.b64encode(lock.read_bytes() if lock.exists() else b"").decode()}


def _send(link: Link, members: Iterator[tuple[tarfile.TarInfo, Path]]) -> None:
    with link.dial("packages") as stream:
        with stream.makefile("wb") as out, tarfile.open(fileobj=out, mode="w|") as archive:
            for member, path in members:
                if member.issym():
                    archive.addfile(member)
                    continue
                with path.open("rb") as content:
                    archive.addfile(member, content)
        stream.recv(1)  # the host closes the stream once it has read the archive


def _members(project: Path, folder: Path, events: Events) -> Iterator[tuple[tarfile.TarInfo, Path]]:
    """List what the host accepts: links to local packages, and the others' regular files."""
    for package in sorted(folder.iterdir()):
        if package.is_symlink():
            member = tarfile.TarInfo(package.name)
            member.type = tarfile.SYMTYPE
            member.linkname = os.path.relpath(package.readlink(), project)
            yield member, package
            continue
        for path in _paths(package):
            name = str(path.relative_to(folder))
            if path.is_file() and path.resolve().is_relative_to(package):
                member = tarfile.TarInfo(name)
                member.size = path.stat().st_size
                yield member, path
            else:
                events.warn(f"{name} is left out: it is not a file of that package.")


def _paths(package: Path) -> Iterator[Path]:
    """List all but the real folders and git's own files."""
    for parent, folders, files in os.walk(package):
        folders[:] = sorted(name for name in folders if name != ".git")
        for name in sorted(folders + files):
            path = Path(parent, name)
            if name != ".git" and (path.is_symlink() or not path.is_dir()):
                yield path
