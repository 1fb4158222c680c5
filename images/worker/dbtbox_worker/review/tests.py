"""A test's result on one side of a review, by dbt's own runner."""

from contextlib import suppress
from typing import Any

from dbt.task.test import TestRunner
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors, tasks
from dbtbox_worker.asif import interception
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.protocol import NodeResult
from dbtbox_worker.relations import query_columns
from dbtbox_worker.review.sides import Fault

FAILED = ("error", "fail")
_SAMPLE_ROWS = 5


def run(side: Inliner, test: Any, *, samples: bool) -> NodeResult:
    """Run a data test or a unit test. Only with `samples` does the result have values."""
    project, is_data = side.project, test.resource_type == "test"
    node = None
    try:
        node = side.compiled(test) if is_data else test
        with interception.through(side), project.warehouse.connection():
            runner = TestRunner(project.config, project.adapter, node, 1, 1)
            entry = tasks.describe(runner.execute(node, project.manifest))
    except Exception as exc:  # a template can raise anything
        if errors.find(exc, errors.JobError):
            raise
        failure = errors.describe(exc)
        if node is None:
            failure = Fault.of_template(failure, exc).shown(samples=samples)
        elif is_data:
            failure = Fault(failure, in_data=_is_sound(side, test)).shown(samples=samples)
        entry = {"unique_id": "", "status": "error", "failures": None, "seconds": 0}
        entry["message"], entry["error"] = failure["message"], failure
    entry["unique_id"] = test.unique_id
    if samples and is_data and entry["failures"]:
        with suppress(DbtRuntimeError):  # the verdict stands without a sample
            entry["sample"] = side.fetch(side.compile(test), _SAMPLE_ROWS).records()
    return entry


def _is_sound(side: Inliner, test: Any) -> bool:
    """Report whether the warehouse takes a test's SQL while it reads no rows."""
    try:
        query_columns(side.project, side.rewrite(side.compile(test)))
    except DbtRuntimeError:
        return False
    return True
