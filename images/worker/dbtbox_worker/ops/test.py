"""Run tests, storing nothing, and sample the rows that fail."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dbt.task.test import TestTask
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import selection, tasks, unit_tests
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import NodeResult, TestReply, TestRequest
from dbtbox_worker.values import Table

_SAMPLE_ROWS = 5
_MAX_SAMPLED_TESTS = 20


def run(project: Project, args: TestRequest) -> TestReply:
    """Return each selected test's result, on the warehouse as it is or as if built."""
    if args["as_if_built"] is None:
        return {"results": _test(project, args, project.warehouse.fetch)}
    from dbtbox_worker.asif.inliner import trusting

    inliner = trusting(project, args["as_if_built"]["fingerprints"])
    with inliner.active():
        results = _test(project, args, inliner.fetch)
    return {"results": results, **inliner.report()}


def _test(
    project: Project, args: TestRequest, fetch: Callable[[str, int], Table]
) -> list[NodeResult]:
    project.become("test", **selection.flags(args))
    storing = _stop_storing_failures(project.manifest)
    task = project.task(TestTask)
    skipped = set() if unit_tests.make_read_only(project) else set(project.manifest.unit_tests)
    task._skipped_children.update(dict.fromkeys(skipped))
    results = tasks.run_read_only(project, task, "test")
    if count := sum(result.node.unique_id in storing for result in results):
        project.events.warn(
            f"store_failures was left out for {count} test(s), since this job is read-only. "
            "A person can store them with `dbtbox test --store-failures`."
        )
    entries = [tasks.describe(result) for result in results]
    for entry, result in zip(entries, results, strict=True):
        if result.node.unique_id in skipped:
            entry["message"] = (
                "Here a unit test needs a temporary table, and this job is read-only. A person "
                f"can run it with `dbtbox test --hooks --select unit_test:{result.node.name}`."
            )
    failing = [
        (entry, result.node)
        for entry, result in zip(entries, results, strict=True)
        if result.failures and result.node.resource_type == "test"
    ]
    for entry, node in failing[:_MAX_SAMPLED_TESTS]:
        with suppress(DbtRuntimeError):  # the verdict stands without a sample
            entry["sample"] = fetch(node.compiled_code, _SAMPLE_ROWS).records()
    return entries


def _stop_storing_failures(manifest: Any) -> set[str]:
    """No flag can do this, since a test's own configuration wins over the command line."""
    storing = set()
    for node in manifest.nodes.values():
        if node.resource_type == "test":
            if node.config.store_failures:
                storing.add(node.unique_id)
            node.config.store_failures = False
            node.config.store_failures_as = None
    return storing
