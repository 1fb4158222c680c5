"""Run a dbt command that writes."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dbtbox_worker import selection, tasks
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import CompiledNode, ExecuteReply, ExecuteRequest

_MAX_COMPILED = 1 << 20  # the rest is among the artifacts
_NEEDS_NO_NODES = ("run-operation", "docs generate")
# Options of an earlier run that name its files, or a program.
_NOT_RETRIED = ("state", "partial_parse_file_path", "record_timing_info", "use_v2_parser")


def run(project: Project, args: ExecuteRequest) -> ExecuteReply:
    """Run `command` with `options`. dbt leaves its artifacts in the target folder.

    The host's `fingerprints` come back without those of the tables that were touched, and, with
    `take_fingerprints`, with those of the tables that were built.
    """
    command = args["command"]
    chosen = selection.flags(args)
    project.settings.check(command)
    project.become("parse", **chosen)
    selection.check_selector(project)
    argv = [f"--state={_for_retry(project, args)}"] if args["results"] else []
    if args["sources"]:
        shutil.copyfile(args["sources"], Path(project.settings.target_dir, "sources.json"))
    argv += [f"--{name}={term}" for name in ("select", "exclude") for term in chosen[name]]
    if chosen["selector"]:
        argv.append(f"--selector={chosen['selector']}")
    if command != "parse":
        project.warehouse.acquire()  # the command makes a new adapter, which wouldn't ask
    recorder = None
    if args["take_fingerprints"]:
        from dbtbox_worker.asif.recorder import Recorder

        with _fingerprinting(project):
            recorder = Recorder(project, args)
    success, results, narrowed = project.invoke(command, argv + args["options"])
    if not results and command not in _NEEDS_NO_NODES and any(chosen.values()):
        raise selection.no_match(project, f"node for `{command}`")
    described = [tasks.describe(result, write=True) for result in results]
    touched = {entry["unique_id"] for entry in described if entry["status"] != "skipped"}
    fingerprints = {i: kept for i, kept in args["fingerprints"].items() if i not in touched}
    if recorder and not narrowed:
        with _fingerprinting(project):
            recorder.close(fingerprints, results)
    return {
        "success": success,
        "results": described,
        "fingerprints": fingerprints,
        "compiled": list(_compiled(results)) if command == "compile" else [],
    }


def _compiled(results: list[Any]) -> Iterator[CompiledNode]:
    room = _MAX_COMPILED
    for node in sorted((r.node for r in results), key=lambda node: node.resource_type != "model"):
        if room > 0 and (sql := getattr(node, "compiled_code", None)):
            room -= len(sql)
            yield {"unique_id": node.unique_id, "sql": sql}


def _for_retry(project: Project, args: ExecuteRequest) -> Path:
    """Return a folder with the earlier results, whose options now name only what is here."""
    earlier = json.loads(Path(args["results"]).read_bytes())
    kept = {name: value for name, value in earlier["args"].items() if name not in _NOT_RETRIED}
    kept |= {"profile": project.settings.profile, "target": project.config.target_name}
    kept["use_colors"] = False
    folder = Path(project.settings.profiles_dir, "retry")
    folder.mkdir(exist_ok=True)
    (folder / "run_results.json").write_text(json.dumps(earlier | {"args": kept}))
    return folder


@contextmanager
def _fingerprinting(project: Project) -> Iterator[None]:
    """A table with no fingerprint is only slower to preview, so no fault here fails the command."""
    try:
        yield
    except Exception as exc:
        project.events.warn(
            f"Built tables got no fingerprints, so previews will inline them: {exc}"
        )
    finally:
        project.warehouse.release()  # its locks would hold up the command
