"""Run tests, storing nothing, and sample the rows that fail."""

from collections.abc import Callable
from contextlib import suppress

from dbt.task.test import TestTask
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import selection, tasks, unit_tests
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import BrokenModel, NodeResult, TestReply, TestRequest
from dbtbox_worker.values import Table

_SAMPLE_ROWS = 5
_MAX_SAMPLED_TESTS = 20


def run(project: Project, args: TestRequest) -> TestReply:
    """Return each selected test's result, on the warehouse as it is or as if built."""
    project.settings.check("test")
    if args["as_if_built"] is None:
        return {"results": _test(project, args, project.warehouse.fetch)}
    from dbtbox_worker.asif.forecast import as_if_built

    with as_if_built(project, args["as_if_built"]) as forecast:
        results = _test(project, args, forecast.fresh.fetch)
        results += map(_unbuilt, forecast.broken(forecast.fresh, set()))
    return {"results": results, **forecast.fresh.report()}


def _unbuilt(model: BrokenModel) -> NodeResult:
    return {
        "unique_id": model["unique_id"],
        "status": "error",
        "failures": None,
        "seconds": 0,
        "message": f"It would not build. {model['error']['message']}",
        "error": model["error"],
    }


def _test(
    project: Project, args: TestRequest, fetch: Callable[[str, int], Table]
) -> list[NodeResult]:
    project.become("test", **selection.flags(args))
    task = project.task(TestTask)
    selection.check_selector(project)
    # A `state:` selector must see the manifest before anything below has changed it.
    selector = task.get_node_selector()
    ids = selector.get_selected(task.get_selection_spec())
    selector.get_selected, task.get_node_selector = lambda *_, **__: ids, lambda: selector
    storing = tasks.stop_storing_failures(project.manifest)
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
            entry["message"] = unit_tests.why_not_run(result.node)
    failing = [
        (entry, result.node)
        for entry, result in zip(entries, results, strict=True)
        if result.failures and result.node.resource_type == "test"
    ]
    for entry, node in failing[:_MAX_SAMPLED_TESTS]:
        with suppress(DbtRuntimeError):  # the verdict stands without a sample
            entry["sample"] = fetch(node.compiled_code, _SAMPLE_ROWS).records()
    return entries
