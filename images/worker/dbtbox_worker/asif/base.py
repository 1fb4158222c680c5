"""The version of the project that an edit is measured against."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager

from dbtbox_worker import encoding, errors
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Base


def load(project: Project, base: Base | None) -> Project:
    """Return the base, which shares the project's adapter. Call it before compiling anything.

    `manifest` is the path of a saved one. Otherwise `dir` has the files, of which `changed` differ
    from the project's, and `partial` allows starting from its manifest. With neither, the base is
    the project itself.
    """
    if base is None or not (base["manifest"] or base["dir"]):
        return project
    if past := project.bases.get(base["manifest"] or base["dir"]):
        return past
    past = copy.copy(project)
    for of_manifest in ("graph", "written_identifiers"):
        vars(past).pop(of_manifest, None)
    with reading(base):
        past.become_base(base)
    project.bases[base["manifest"] or base["dir"]] = past
    return past


@contextmanager
def reading(base: Base) -> Iterator[None]:
    """Tell a fault of the base's from one of the working tree's."""
    try:
        yield
    except Exception as exc:  # whatever the file or the base's own code led to
        cause = _undecoded(exc, base) or str(exc).strip()[:2000]
        hint = "Choose another base, or name the models."
        raise errors.JobError(
            "dbt_error", f"dbt can't read {base['name']}: {cause}", hint
        ) from None


def _undecoded(exc: Exception, base: Base) -> str:
    undecoded = errors.find(exc, UnicodeDecodeError)
    if not (undecoded and base["dir"] and (path := encoding.file_being_read(undecoded))):
        return ""
    flaw = encoding.wide(path) or encoding.bad_byte(path)
    return flaw.message(os.path.relpath(path, base["dir"])) if flaw else ""


def has_files(project: Project, past: Project) -> bool:
    """Report whether the base has its own seeds and vars, which a saved manifest lacks."""
    return past is project or past.config is not project.config
