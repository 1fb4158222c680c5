"""Run a dbt command that writes, exactly as dbt's command line does."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbt.cli.main import dbtRunner

from dbtbox_worker import selection, tasks
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project, click_command

_NEEDS_NO_NODES = ("run-operation", "docs generate")


def run(project: Project, args: Json) -> Json:
    """Run `command` with `options`. dbt leaves its artifacts in the target folder.

    The host's `notes` on built tables come back without those of the tables that were touched,
    and, if `note` is set, with those of the tables that were built.
    """
    command = args["command"]
    chosen = selection.flags(args)
    project.become("parse", **chosen)
    selection.check_selector(project)
    argv = [*command.split(), *project.place.options(click_command(command)), "--write-json"]
    argv += [f"--{name}={term}" for name in ("select", "exclude") for term in chosen[name]]
    if chosen["selector"]:
        argv.append(f"--selector={chosen['selector']}")
    project.warehouse.acquire()  # the command makes a new adapter, which wouldn't ask
    ledger = None
    if args.get("note"):
        from dbtbox_worker.asif.ledger import Ledger

        with _noting(project):
            ledger = Ledger(project, args)
    outcome = dbtRunner(project.manifest, [project.events]).invoke(argv + (args["options"] or []))
    if outcome.exception:
        raise outcome.exception
    results = list(getattr(outcome.result, "results", None) or ())
    if not results and command not in _NEEDS_NO_NODES and any(chosen.values()):
        raise selection.no_match(project, f"node for `{command}`")
    described = [tasks.describe(result, write=True) for result in results]
    touched = {entry["unique_id"] for entry in described if entry["status"] != "skipped"}
    notes = {i: note for i, note in (args.get("notes") or {}).items() if i not in touched}
    if ledger:
        with _noting(project):
            ledger.close(notes, results)
    return {"success": outcome.success, "results": described, "notes": notes}


@contextmanager
def _noting(project: Project) -> Iterator[None]:
    """A table without a note is only slower to preview, so no fault here may fail the command."""
    try:
        yield
    except Exception as exc:
        project.events.warn(f"Built tables were not noted, so previews will inline them: {exc}")
    finally:
        project.warehouse.release()  # its locks would hold up the command
