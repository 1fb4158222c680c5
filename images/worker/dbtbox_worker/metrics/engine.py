"""Each project's MetricFlow engine, which only a job that needs it imports and builds."""

import weakref
from typing import TYPE_CHECKING

from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project

if TYPE_CHECKING:
    from dbtbox_worker.metrics.flow import Engine

_engines: "weakref.WeakKeyDictionary[Project, Engine]" = weakref.WeakKeyDictionary()


def of(project: Project) -> "Engine":
    """Return the engine of a project, or of a base."""
    try:
        from dbtbox_worker.metrics.flow import Engine
    except ImportError:  # dbt needs it only from 1.12 on
        raise JobError(
            "unavailable",
            "This job image lacks MetricFlow 0.213 or later, which writes the SQL of metrics.",
            "The operator can use dbt 1.12, or add metricflow>=0.213 to image.packages.",
        ) from None
    if project not in _engines:
        _engines[project] = Engine(project.manifest, project.kind)
    return _engines[project]
