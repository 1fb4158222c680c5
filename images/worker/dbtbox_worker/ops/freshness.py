"""Check how fresh the sources are."""

from typing import Any

from dbt.task.freshness import FreshnessTask

from dbtbox_worker import selection, tasks
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import NodeResult, Selection, TaskReply


def run(project: Project, args: Selection) -> TaskReply:
    """Return each selected source's result."""
    project.become("source freshness", **selection.flags(args))
    results = tasks.run_read_only(project, project.task(FreshnessTask), "source with freshness")
    return {"results": [_describe(result) for result in results]}


def _describe(result: Any) -> NodeResult:
    entry = tasks.describe(result)
    if hasattr(result, "max_loaded_at"):
        entry["max_loaded_at"] = result.max_loaded_at.isoformat()
        entry["age_seconds"] = round(result.age)
    return entry
