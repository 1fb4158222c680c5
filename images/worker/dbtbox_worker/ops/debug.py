"""Report the versions in the image, and try the connection."""

import platform

from dbtbox_worker import errors
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Connection, DebugReply, Nothing


def run(project: Project, _: Nothing) -> DebugReply:
    """Return versions and the connection's state. A failed connection is an answer too."""
    credentials = project.config.credentials
    versions = {"python": platform.python_version()} | project.versions()
    connection: Connection = {
        "adapter": credentials.type,
        "target": project.config.target_name,
        "database": credentials.database,
        "schema": credentials.schema,
        "ok": True,
    }
    guard = ""
    try:
        project.warehouse.fetch("select 1 as ok", 1)
        guard = project.warehouse.try_guard()
    except Exception as exc:  # each driver has its own
        connection["ok"], connection["message"] = False, errors.describe(exc)["message"]
    return {
        "versions": versions,
        "connection": connection,
        "guard": guard,
        "limits": project.limits(),
    }
