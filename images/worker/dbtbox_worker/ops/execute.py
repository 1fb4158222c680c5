"""Run a dbt command that writes, exactly as dbt's command line does."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbt.cli.main import dbtRunner
from dbt.flags import get_flags

from dbtbox_worker import selection, tasks
from dbtbox_worker.project import Project, click_command
from dbtbox_worker.protocol import ExecuteReply, ExecuteRequest

_NEEDS_NO_NODES = ("run-operation", "docs generate")
# With one of these flags, which a variable can set too, a table is not all that its code gives.
_NARROWING = ("DEFER", "EMPTY", "SAMPLE", "EVENT_TIME_START")


def run(project: Project, args: ExecuteRequest) -> ExecuteReply:
    """Run `command` with `options`. dbt leaves its artifacts in the target folder.

    The host's `fingerprints` come back without those of the tables that were touched, and, with
    `take_fingerprints`, with those of the tables that were built.
    """
    command = args["command"]
    chosen = selection.flags(args)
    project.become("parse", **chosen)
    selection.check_selector(project)
    argv = [*command.split(), *project.settings.options(click_command(command)), "--write-json"]
    argv += [f"--{name}={term}" for name in ("select", "exclude") for term in chosen[name]]
    if chosen["selector"]:
        argv.append(f"--selector={chosen['selector']}")
    project.warehouse.acquire()  # the command makes a new adapter, which wouldn't ask
    recorder = None
    if args["take_fingerprints"]:
        from dbtbox_worker.asif.recorder import Recorder

        with _fingerprinting(project):
            recorder = Recorder(project, args)
    outcome = dbtRunner(project.manifest, [project.events]).invoke(argv + args["options"])
    if outcome.exception:
        raise outcome.exception
    results = list(getattr(outcome.result, "results", None) or ())
    if not results and command not in _NEEDS_NO_NODES and any(chosen.values()):
        raise selection.no_match(project, f"node for `{command}`")
    described = [tasks.describe(result, write=True) for result in results]
    touched = {entry["unique_id"] for entry in described if entry["status"] != "skipped"}
    fingerprints = {i: kept for i, kept in args["fingerprints"].items() if i not in touched}
    if recorder and not any(getattr(get_flags(), flag, None) for flag in _NARROWING):
        with _fingerprinting(project):
            recorder.close(fingerprints, results)
    return {"success": outcome.success, "results": described, "fingerprints": fingerprints}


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
