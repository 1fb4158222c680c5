"""Sets up dbt's real adapter with no project, and picks the Driver for it."""

import importlib
from pathlib import Path
from typing import Any

from dbt.adapters.factory import get_adapter, register_adapter
from dbt.mp_context import get_mp_context

from dbtbox_worker import profile, project
from dbtbox_worker.connector.dbapi import DBAPI
from dbtbox_worker.connector.driver import Driver
from dbtbox_worker.link import Json
from dbtbox_worker.settings import Settings

# Each is in the module of that name, which only an image with its adapter can import.
_CLASSES = {
    "bigquery": "BigQuery",
    "databricks": "Databricks",
    "postgres": "Postgres",
    "redshift": "Redshift",
    "snowflake": "Snowflake",
    "trino": "Trino",
}


def load_adapter(fields: Json, folder: str) -> Any:
    """Return the adapter of a profile entry. It has not connected."""
    profile.write(folder, "dbtbox", "dbtbox", fields)
    Path(folder, "dbt_project.yml").write_text("{name: dbtbox, profile: dbtbox}")
    config = project.configure(Settings(folder, folder, folder, ""))
    register_adapter(config, get_mp_context())
    return get_adapter(config)


def log_in(adapter: Any, family: list[str]) -> Driver:
    """Return the Driver for the first of an adapter's family that has one of its own."""
    for name in family:
        if name in _CLASSES:
            module = importlib.import_module(f"{__package__}.{name}")
            kind: type[Driver] = getattr(module, _CLASSES[name])
            return kind(adapter)
    return DBAPI(adapter)
