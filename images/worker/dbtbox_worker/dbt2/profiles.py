"""The profile that dbt 2.0 reads. It never logs in, so it gets what names things and no more."""

import os
from pathlib import Path

from dbtbox_worker import profile
from dbtbox_worker.link import Json
from dbtbox_worker.project import Project

# dbt 2.0 would act on these warehouses' other keys, which the worker's adapter has acted on.
_KEYS = {
    "duckdb": ("path", "schema", "threads", "external_root"),
    "snowflake": ("account", "user", "role", "warehouse", "schema", "threads", "query_tag"),
}


def write(project: Project, folder: Path) -> None:
    """Write profiles.yml."""
    config = project.config
    profile.write(str(folder), config.profile_name, config.target_name, _fields(project))
    os.utime(folder / "profiles.yml", (0, 0))  # dbt's cache goes by its time too


def _fields(project: Project) -> Json:
    kind, whole = project.kind, project.warehouse.profile
    if kind not in _KEYS:
        return whole | {"type": kind}
    kept = {key: whole[key] for key in _KEYS[kind] if key in whole}
    login = {"password": "placeholder"} if kind == "snowflake" else {}
    return kept | login | {"type": kind, "database": project.config.credentials.database}
