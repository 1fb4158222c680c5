"""dbt 2.0 as a job's engine.

Its program parses, selects, compiles and builds, and hands each statement to the worker. dbt-core
1.x is only a library here, for the classes of a manifest and the adapters' connections.
"""

import os
from functools import cache

HOME = "/opt/dbt2"  # images/layers/dbt2/install.sh fills it


def is_installed() -> bool:
    """Report whether this image's dbt is 2.0."""
    return os.path.exists(f"{HOME}/package")


@cache
def package() -> tuple[str, str]:
    """Return the name and the version of the package that the program came in."""
    with open(f"{HOME}/package") as file:
        name, _, version = file.read().strip().partition("==")
    return name, version
