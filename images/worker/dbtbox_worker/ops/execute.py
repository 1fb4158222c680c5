"""Run a dbt command that writes, exactly as dbt's command line does."""

from dbt.cli.main import dbtRunner

from dbtbox_worker import selection, tasks
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project, click_command

_NEEDS_NO_NODES = ("run-operation", "docs generate")


def run(project: Project, args: Json) -> Json:
    """Run `command` with `options`. dbt leaves its artifacts in the target folder."""
    command = args["command"]
    chosen = selection.flags(args)
    project.become("parse", **chosen)
    selection.check_selector(project)
    argv = [*command.split(), *project.place.options(click_command(command)), "--write-json"]
    argv += [f"--{name}={term}" for name in ("select", "exclude") for term in chosen[name]]
    if chosen["selector"]:
        argv.append(f"--selector={chosen['selector']}")
    project.warehouse.acquire()  # the command makes a new adapter, which wouldn't ask
    outcome = dbtRunner(project.manifest, [project.events]).invoke(argv + (args["options"] or []))
    if outcome.exception:
        raise outcome.exception
    results = list(getattr(outcome.result, "results", None) or ())
    if not results and command not in _NEEDS_NO_NODES and any(chosen.values()):
        raise selection.no_match(project, f"node for `{command}`")
    return {"success": outcome.success, "results": [tasks.describe(result) for result in results]}
