"""Ask the warehouse as it is, or as if the working tree were built."""

from collections.abc import Callable
from typing import TypeVar

from dbtbox_worker.project import Project
from dbtbox_worker.protocol import AsIfBuilt, Inlining

Answer = TypeVar("Answer")


def answer(
    project: Project, built: AsIfBuilt | None, ask: Callable[[], Answer]
) -> tuple[Answer, Inlining]:
    """Return what `ask` gets from the warehouse, and which models stood in for their tables."""
    if built is None:
        return ask(), {}
    from dbtbox_worker.asif.forecast import as_if_built  # sqlglot is slow to import

    with as_if_built(project, built) as forecast:
        found = ask()
        forecast.warn_of_broken()
    return found, forecast.fresh.report()
