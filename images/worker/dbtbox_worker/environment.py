"""The job's environment variables, and which ones the project asked for in vain."""

import os
import re
import sys
from pathlib import Path

from dbt.cli import requires

_BASE = {
    "PATH": os.environ.get("PATH", os.defpath),
    "LANG": "C.UTF-8",
    "LNAME": "nobody",  # for getpass, since a pod's user has no name
    "DO_NOT_TRACK": "1",
    "PYTHON_DOTENV_DISABLED": "1",
}
_SECRET = re.compile(rb"DBT_ENV_SECRET\w*")
_READ = re.compile(rb"""env_var\(\s*\\?['"]+(\w+)""")
_missing: set[str] = set()


class _Watched(dict[str, str]):
    def __contains__(self, name: object) -> bool:
        found = super().__contains__(name)
        # dbt also probes for settings of its own, which are not the project's reads.
        if not found and sys._getframe(1).f_code.co_name.endswith("env_var"):
            _missing.add(str(name))
        return found


def install(allowed: dict[str, str], home: str) -> None:
    """Replace the environment. Our own settings win, so telemetry stays off."""
    os.environ.clear()
    os.environ.update({**allowed, **_BASE, "HOME": home})
    requires.get_env = lambda: _Watched(os.environ)
    _missing.clear()


def stand_in_for_package_secrets() -> None:
    """Give a placeholder to each secret that the project here, or a package of it, installs with.

    dbt renders the packages' addresses whenever it parses, though only `deps` uses them.
    """
    for folder, _, names in os.walk("."):
        for name in {"packages.yml", "dependencies.yml", "package-lock.yml"}.intersection(names):
            for variable in _SECRET.findall(Path(folder, name).read_bytes()):
                os.environ[variable.decode()] = "withheld-by-dbtbox"


def note_reads_in(folder: str) -> None:
    """Take each variable that a template names for one that was asked for. It errs towards yes."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if name.endswith((".sql", ".yml", ".yaml")):
                read = _READ.findall(Path(parent, name).read_bytes())
                _missing.update({variable.decode() for variable in read} - os.environ.keys())


def missing() -> list[str]:
    """Name the unset variables that `env_var` was asked for since `install`."""
    return sorted(_missing)
