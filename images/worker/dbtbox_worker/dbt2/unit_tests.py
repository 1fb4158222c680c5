"""A unit test in a READ_ONLY job. dbt 2.0 runs it, on the tables that the thread has chosen."""

import threading
import time
from typing import Any

from dbt.artifacts.schemas.results import TestStatus
from dbt.artifacts.schemas.run import RunResult

from dbtbox_worker.asif import interception
from dbtbox_worker.dbt2 import compiler, limits, runs
from dbtbox_worker.dbt2.statements import Reading
from dbtbox_worker.project import Project


def run(project: Project, of_files: runs.Runs | None, test: Any) -> Any:
    """Return the result as the library's task wants it. One that meets a limit is skipped."""
    began = time.monotonic()
    try:
        status, message = _verdict(project, of_files, test)
    except limits.LimitError as limit:
        status, message = TestStatus.Skipped, limit.what
        project.events.warn(f"A unit test was skipped. {limit.what}")
    return RunResult(
        node=test,
        status=status,
        timing=[],
        thread_id=threading.current_thread().name,
        execution_time=time.monotonic() - began,
        message=message,
        adapter_response={},
        failures=int(status == TestStatus.Fail),
    )


def _verdict(project: Project, of_files: runs.Runs | None, test: Any) -> tuple[Any, str | None]:
    limits.QUERIES.check(project.kind)
    if of_files is None:
        raise limits.SAVED_BASE.error()
    model = project.manifest.nodes.get(next(iter(test.depends_on_nodes), ""))
    if model and model.config.materialized == "incremental":
        from dbtbox_worker.asif.forecast import production_table  # sqlglot is slow to import

        with interception.through(None):  # as if built, the test would pass and the build fail
            if not (project.built(model) or production_table(project, model)):
                raise limits.UNBUILT.error()
    argv = ["test", "--static-analysis=off", "--write-json", "--select", compiler.term(test)]
    with of_files.read_only(argv, Reading(project)) as ran:
        results = (ran.artifact("run_results.json") or {}).get("results", ())
    if test.unique_id in ran.log.diffs:
        return TestStatus.Fail, ran.log.diffs[test.unique_id]
    if any((each["unique_id"], each["status"]) == (test.unique_id, "pass") for each in results):
        return TestStatus.Pass, None
    raise ran.failure()
