"""What dbt-core 1.x may read of a project that is written for dbt 2.0."""

import re
from pathlib import Path
from typing import Any

import yaml
from dbt.config import project as reading
from dbt_common.semver import VersionSpecifier, versions_compatible

from dbtbox_worker.dbt2 import package
from dbtbox_worker.errors import VERSION_HINT, JobError

# The worker needs no other key, and the library may not know the others' newest forms.
_KEYS = ("name", "profile", "vars", "dispatch", "query-comment", "packages-install-path")
_QUOTING = ("database", "schema", "identifier")

_load_raw_project = reading.load_raw_project


def narrow() -> None:
    """Keep the library to those keys, and away from selectors.yml."""
    reading.load_raw_project = _narrowed
    reading.selector_data_from_root = lambda *_: None


def release() -> Any:
    """Return the version of dbt 2.0. A preview stands for the release that it leads to."""
    return VersionSpecifier.from_version_string(re.sub(r"(a|b|rc|\.dev)\d+$", "", package()[1]))


def _narrowed(root: str, *_: Any, **__: Any) -> dict[str, Any]:
    whole = _load_raw_project(root)
    kept = {key: value for key, value in whole.items() if key in _KEYS or key.endswith("-paths")}
    if isinstance(quoting := whole.get("quoting"), dict):
        kept["quoting"] = {part: quoting[part] for part in _QUOTING if part in quoting}
    if whole.get("flags"):  # they are only compared
        kept["flags"] = {"of_dbt2": whole["flags"]}
    return kept


def check_version(root: str) -> None:
    """Refuse a project that asks for another dbt. The builds of 2.0 that were tried don't."""
    asked = _load_raw_project(root).get("require-dbt-version")
    if not asked:
        return
    bounds = asked if isinstance(asked, list) else str(asked).split(",")
    specifiers = [VersionSpecifier.from_version_string(str(bound).strip()) for bound in bounds]
    if not versions_compatible(*specifiers, release()):
        raise JobError(
            "dbt_error",
            f"The project's require-dbt-version is {asked}, and the image has dbt {package()[1]}.",
            VERSION_HINT,
        )


def read_yaml(path: str) -> Any:
    """Return what a file of properties says, or nothing if only dbt 2.0 can read it."""
    try:
        return yaml.load(Path(path).read_bytes(), yaml.CSafeLoader) or {}
    except (OSError, yaml.YAMLError):
        return {}
