"""Check how fresh the sources are."""

from dbt.task.freshness import FreshnessTask

from dbtbox_worker import selection, tasks
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Selection, TaskReply


def run(project: Project, args: Selection) -> TaskReply:
    """Return each selected source's result."""
    project.settings.check("source freshness")
    project.become("source freshness", **selection.flags(args))
    results = tasks.run_read_only(project, project.task(FreshnessTask), "source with freshness")
    return {"results": [tasks.describe(result) for result in results]}
