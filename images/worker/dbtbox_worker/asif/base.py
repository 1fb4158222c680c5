"""The version of the project that an edit is measured against."""

import copy
import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbt.artifacts.schemas.manifest import WritableManifest
from dbt.config.runtime import RuntimeConfig, load_project
from dbt.context.query_header import generate_query_header_context
from dbt.contracts.graph.manifest import Manifest
from dbt.flags import get_flags, set_flags
from dbt.parser import manifest as parsing

from dbtbox_worker import encoding, errors, partial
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
        if base["manifest"]:
            saved = WritableManifest.read_and_check_versions(base["manifest"])
            past.manifest = Manifest.from_writable_manifest(saved)
            for node in past.manifest.nodes.values():
                if node.resource_type == "seed":
                    node.root_path = None  # its file is not here
        else:
            past.config, past.manifest = _parse(project, base)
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


def _parse(project: Project, base: Base) -> tuple[Any, Any]:
    config, adapter = project.config, project.adapter
    current, flags = get_flags(), project.become("parse")
    warnings = project.events.warnings()
    try:
        files = load_project(base["dir"], False, config, flags.VARS)
        old = RuntimeConfig.from_parts(files, config, flags)
        start = None
        if base["partial"]:
            data = project.manifest.to_msgpack(parsing.extended_mashumaro_encoder)
            start = Manifest.from_msgpack(data, decoder=parsing.extended_mashumuro_decoder)
        run = functools.partial(parsing.ManifestLoader.get_full_manifest, old)
        return old, partial.parse(run, start, base["changed"], project.events)
    finally:
        set_flags(current)
        config.args = current
        adapter.set_macro_resolver(project.manifest)
        adapter.connections.set_query_header(
            generate_query_header_context(config, project.manifest)
        )
        project.events.restore_warnings(warnings)  # the others are about code that has changed
