"""dbt's own tasks, run without the writes that they make by themselves."""

import re
from typing import Any

from dbtbox_worker import errors, selection
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import NodeResult

_BROKEN = ("error", "runtime error", "partial success")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # in the diff of a unit test


def run_read_only(project: Project, task: Any, what: str) -> list[Any]:
    """Run a task without hooks or schema creation, and return its results by node id.

    This only spares honest projects an error. What stops a write is the sandbox.
    """
    selection.check_selector(project)
    task.get_hooks_by_type = lambda _: []
    task.create_schemas = lambda *_: None
    results = task.run().results
    if not results:
        raise selection.no_match(project, what)
    if hooks := sum(node.resource_type == "operation" for node in project.manifest.nodes.values()):
        project.events.warn(
            f"{hooks} on-run-start or on-run-end hook(s) were left out, since this job is "
            "read-only. A person can run them with `dbtbox test --hooks`."
        )
    return sorted(results, key=lambda result: result.node.unique_id)


def stop_storing_failures(manifest: Any) -> set[str]:
    """No flag can do this, since a test's own configuration wins over the command line."""
    storing = set()
    for node in manifest.nodes.values():
        if node.resource_type == "test":
            if node.config.store_failures:
                storing.add(node.unique_id)
            node.config.store_failures = False
            node.config.store_failures_as = None
    return storing


def describe(result: Any, *, write: bool = False) -> NodeResult:
    """Return the fields that the result of any node has."""
    status = str(result.status)
    entry: NodeResult = {
        # The result of run-operation has an id, and no node.
        "unique_id": getattr(result, "node", result).unique_id,
        "status": status,
        "failures": result.failures,
        "seconds": round(result.execution_time, 3),
    }
    if hasattr(result, "max_loaded_at"):
        entry["max_loaded_at"] = result.max_loaded_at.isoformat()
        entry["age_seconds"] = round(result.age)
    if result.message:
        error = errors.from_message(_COLOUR.sub("", str(result.message)), write=write)
        entry["message"] = error["message"]
        if status in _BROKEN:
            entry["error"] = error
    return entry
