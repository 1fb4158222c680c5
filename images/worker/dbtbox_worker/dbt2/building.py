"""An EXECUTION command, run by dbt 2.0."""

import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from dbtbox_worker.asif.tables import is_ephemeral
from dbtbox_worker.dbt2 import binary, limits, runs
from dbtbox_worker.dbt2.log import Log
from dbtbox_worker.dbt2.statements import Building
from dbtbox_worker.project import NARROWING, Outcome, Project
from dbtbox_worker.settings import click_command, options_of

_NEEDS_NO_WAREHOUSE = ("parse", "compile")
# dbt 2.0 has no site of its own, and writes the catalogue as it compiles.
_SPELT = {"docs generate": ["compile", "--write-catalog"]}
_OURS = re.compile(r"--(no-)?(quiet|debug|write-json)|--static|--compile")  # which dbt never gets
_VARIABLES = {
    "DEFER_TO_STATE": "--defer",
    "EMPTY": "--empty",
    "EXCLUDE_RESOURCE_TYPES": "--exclude-resource-type",
    "RESOURCE_TYPES": "--resource-type",
    "SAMPLE": "--sample",
}
_BLANKET = "Compilation Error"
_NOTHING_TO_RETRY = "No failed nodes found in run_results.json"
_HEADING = re.compile(r"(\w+) Error in .*")
_SWITCHES = ("DEFER_TO_STATE", "EMPTY")
_FALSE = ("", "0", "false", "no", "off")


def invoke(project: Project, of_files: runs.Runs, command: str, options: list[str]) -> Outcome:
    """Run a command, which leaves its artifacts in the job's target folder."""
    if command not in _NEEDS_NO_WAREHOUSE:
        limits.BUILDS.check(project.adapter.type())
    settings, tree = project.settings, of_files.whole
    target = Path(settings.target_dir)
    known = settings.options(click_command(command))
    passed = [each for each in settings.passed if each in known and not _OURS.fullmatch(each)]
    argv = [*_SPELT.get(command, command.split()), "--write-json"]
    argv += [*of_files.options(tree, target), *passed, *_of_variables(command), *options]

    def tidy(text: str) -> str:
        return tree.tidy(text.replace(os.path.relpath(target, tree.root), str(target)))

    log = Log(project.events, tidy, progress=True)
    statements = Building(project)
    ran = runs.Ran(binary.run(argv, str(tree.root), log, statements), log, target, statements)
    narrowed = any(_is_set(flag, argv) for flag in NARROWING)
    if command == "source freshness":
        return Outcome(ran.ok, _freshness(ran), narrowed)
    if command == "retry" and any(each.text.startswith(_NOTHING_TO_RETRY) for each in log.errors):
        return Outcome(True, [], narrowed)  # dbt 2.0 calls it an error, and 1.x doesn't
    written = ran.artifact("run_results.json") or {"results": []}
    blames_a_node = log.failed or any(problem.unique_id for problem in log.errors)
    if not ran.ok and not blames_a_node:
        raise ran.failure()
    for result in written["results"]:
        if result.get("message") == _BLANKET:
            _correct(result, log)
    if "args" in written:
        _record_options(project, target, written, defer=_is_set("DEFER", argv))
    if command == "docs generate":
        _write_site(target, static=settings.has("--static"))
    compiled = (ran.artifact("manifest.json") or {}).get("nodes", {})
    results = [_result(project, each, compiled, log) for each in written["results"]]
    results = [each for each in results if each.status == "error" or not is_ephemeral(each.node)]
    return Outcome(ran.ok, results, narrowed)


def _of_variables(command: str) -> Iterator[str]:
    """dbt 2.0 reads fewer variables than dbt 1.x, and none that narrows a build may be dropped."""
    known = options_of(click_command(command))
    for name, option in _VARIABLES.items():
        value = os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}", "")
        if option in known and value.lower() not in _FALSE:
            words = value.split() if name.endswith("TYPES") else [value]
            yield from [option] if name in _SWITCHES else (f"{option}={word}" for word in words)


def _is_set(flag: str, argv: list[str]) -> bool:
    """Report whether one of dbt's flags is on, by its option or its variable."""
    option = "--" + flag.lower().replace("_", "-")
    variables = (os.environ.get(prefix + flag, "") for prefix in ("DBT_", "DBT_ENGINE_"))
    given = any(each.partition("=")[0] == option for each in argv)
    return given or any(value.lower() not in _FALSE for value in variables)


def _correct(result: Any, log: Log) -> None:
    """When dbt stops early, as with --fail-fast, its file gives every node the same error."""
    said = [problem.text for problem in log.errors if problem.unique_id == result["unique_id"]]
    result["status"] = "error" if said else log.statuses.get(result["unique_id"], "skipped")
    result["message"] = "\n".join(said)


def _record_options(project: Project, target: Path, written: Any, *, defer: bool) -> None:
    """dbt 2.0 leaves these out, and `retry` would go on in another target or with other vars."""
    config = project.config
    ours = {"target": config.target_name, "profile": config.profile_name, "vars": config.cli_vars}
    written["args"] |= ours | {"defer": defer}
    (target / "run_results.json").write_text(json.dumps(written, default=str))


def _result(project: Project, result: Any, compiled: Any, log: Log) -> Any:
    """Return a node's result as the library's tasks do."""
    unique_id = result["unique_id"]
    node = project.manifest.nodes.get(unique_id)
    if node and hasattr(node, "compiled_code"):
        node.compiled_code = compiled.get(unique_id, {}).get("compiled_code")
    message = log.tidy(result.get("message") or "")
    if limit := limits.signed(message):
        message = f"{limit.what} {limit.instead}"
    if unique_id in log.diffs:
        result, message = result | {"status": "fail", "failures": 1}, log.diffs[unique_id]
    elif result["status"] not in ("error", "fail", "warn"):
        message = ""  # it only repeats the status
    if node and result["status"] == "error":  # dbt names the file that it has compiled
        message = _naming(node, message)
    return SimpleNamespace(
        node=node or SimpleNamespace(unique_id=unique_id, resource_type=""),
        status=result["status"],
        failures=result.get("failures"),
        execution_time=result["execution_time"],
        message=message,
    )


def _write_site(target: Path, *, static: bool) -> None:
    from dbt.task.docs import DOCS_INDEX_FILE_PATH

    page = Path(DOCS_INDEX_FILE_PATH).read_bytes()
    (target / "index.html").write_bytes(page)
    if static:
        for name in ("manifest.json", "catalog.json"):
            data = (target / name).read_bytes().replace(b"</", rb"<\/")  # it is within a script
            page = page.replace(f'"{name.upper()} INLINE DATA"'.encode(), data, 1)
        (target / "static_index.html").write_bytes(page)


def _naming(node: Any, message: str) -> str:
    """Begin a message as dbt 1.x does, with the node and its file in the project."""
    said = _HEADING.match(message)
    rest = message[said.end() :] if said else f"\n  {message}"
    kind = said[1] if said else "Runtime"
    return f"{kind} Error in {node.resource_type} {node.name} ({node.original_file_path}){rest}"


def _freshness(ran: runs.Ran) -> list[Any]:
    if not (written := ran.artifact("sources.json")):
        raise ran.failure() if ran.log.errors else limits.FRESHNESS.error()
    results = []
    for each in written["results"]:
        result = SimpleNamespace(
            unique_id=each["unique_id"],
            status=each["status"].lower(),
            failures=None,
            execution_time=each.get("execution_time", 0),
            message=each.get("error"),
        )
        if each.get("max_loaded_at"):
            result.max_loaded_at = datetime.fromisoformat(each["max_loaded_at"])
            result.age = each["max_loaded_at_time_ago_in_s"]
        results.append(result)
    return results
