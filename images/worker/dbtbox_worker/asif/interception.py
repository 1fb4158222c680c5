"""Stands between dbt and the warehouse, so that a Redirector can choose which tables are read."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dbtbox_worker.project import Project

if TYPE_CHECKING:
    from dbtbox_worker.asif.redirector import Redirector

_thread = threading.local()
_installed: list["Redirector | None"] = []  # the last serves the threads that have not chosen


@contextmanager
def installed(project: Project, default: "Redirector | None") -> Iterator[None]:
    """Send what any thread asks of the warehouse through `default`, unless it chooses another."""
    with ExitStack() as undo:
        if not _installed:
            adapter = project.adapter
            sender = "raw_execute" if project.kind == "bigquery" else "add_query"
            undo.enter_context(_wrapped(adapter.connections, sender, "send"))
            undo.enter_context(_wrapped(project.warehouse, "fetch", "send"))
            undo.enter_context(_wrapped(project.warehouse, "columns", "send"))
            undo.enter_context(_wrapped(project.warehouse, "arrow", "send"))
            undo.enter_context(_wrapped(adapter, "get_relation", "get_relation"))
            undo.enter_context(_wrapped(adapter, "get_columns_in_relation", "get_columns"))
        _installed.append(default)
        undo.callback(_installed.pop)
        undo.enter_context(through(default))
        yield


@contextmanager
def through(redirector: "Redirector | None") -> Iterator[None]:
    """Choose for this thread. With None, it sees the warehouse as it is."""
    chosen = vars(_thread).setdefault("chosen", [])
    chosen.append(redirector)
    try:
        yield
    finally:
        chosen.pop()


def current() -> "Redirector | None":
    """Return what this thread's statements go through."""
    return (getattr(_thread, "chosen", None) or _installed or [None])[-1]


@contextmanager
def _wrapped(owner: Any, name: str, ours: str) -> Iterator[None]:
    stock: Callable[..., Any] = getattr(owner, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        redirector = current()
        if redirector is None:
            return stock(*args, **kwargs)
        with through(None):
            return getattr(redirector, ours)(stock, *args, **kwargs)

    setattr(owner, name, call)
    try:
        yield
    finally:
        setattr(owner, name, stock)
