"""The storage format of a DuckDB file that a build makes: the oldest that serves the project.

From 2.0 on, DuckDB would choose its newest, which the user's other programs may not open. It never
raises the format of a file that exists.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import duckdb

from dbtbox_worker.link import Json

_SETTING = "storage_compatibility_version"
_OLDEST = "v0.10.2"
# An older format refuses a variant, and silently drops a geometry's coordinate system.
_WITH_NEW_TYPES = "v1.5.0"
_NEW_TYPES = re.compile(
    rb"(::|type[\"']?:)\s*[\"']?variant\b|\bas\s+variant\s*\)|geometry|\bst_\w+\(|\bspatial\b",
    re.IGNORECASE,
)


def choose(fields: Json, packages_dir: str) -> Json:
    """Return the config_options that set the format for a profile entry, if it needs any."""
    paths = [database.get("path", "") for database in (fields, *fields.get("attach", ()))]
    makes_file = any(os.path.isabs(path) and not os.path.exists(path) for path in paths)
    if not makes_file or duckdb.__version__.startswith(("0.", "1.")):
        return {}
    for given in (fields.get("config_options", {}), fields.get("settings", {})):
        for name, value in given.items():
            if name.lower() == _SETTING:
                return {_SETTING: value}  # as a setting, it would come after the file is made
    texts = (str(fields.get("extensions")).encode(), *_code(packages_dir))
    return {_SETTING: _WITH_NEW_TYPES if any(map(_NEW_TYPES.search, texts)) else _OLDEST}


def _code(packages_dir: str) -> Iterator[bytes]:
    """Packages are left out, since they name other warehouses' types."""
    for folder, folders, names in os.walk("."):
        if os.path.abspath(folder) == os.path.abspath(packages_dir):
            folders.clear()
            continue
        for name in names:
            path = Path(folder, name)
            if path.suffix in (".sql", ".py", ".yml", ".yaml") and os.access(path, os.R_OK):
                yield path.read_bytes()
