"""Which function answers each of the host's operations."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints, is_typeddict

from dbtbox_worker.events import Events
from dbtbox_worker.link import Link
from dbtbox_worker.loader import Loader
from dbtbox_worker.ops import (
    column_lineage,
    columns,
    compile,
    debug,
    diff,
    drafts,
    execute,
    freshness,
    graph,
    impact,
    ls,
    metrics,
    parse,
    profile,
    review,
    show,
    surround,
    tables,
    test,
)
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import (
    OPERATIONS,
    ConnectRequest,
    DepsReply,
    DepsRequest,
    Handlers,
    Nothing,
)

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Dispatcher:
    """mypy checks each handler against the request and the reply that the host declares."""

    def __init__(self, link: Link, events: Events) -> None:
        self._link = link
        self._events = events
        self.loader = Loader(link, events)
        self.handlers: Handlers = {
            "load": self.loader.load,
            "save": self.loader.save,
            "warm": self.loader.warm,
            "connect": self._connect,
            "deps": self._deps,
            "column_lineage": self._on_project(column_lineage.run),
            "columns": self._on_project(columns.run),
            "compile": self._on_project(compile.run),
            "debug": self._on_project(debug.run),
            "descriptions": self._on_project(drafts.descriptions),
            "diff": self._on_project(diff.run),
            "execute": self._on_project(execute.run),
            "freshness": self._on_project(freshness.run),
            "graph": self._on_project(graph.run),
            "impact": self._on_project(impact.of_models),
            "impact_since": self._on_project(impact.since),
            "ls": self._on_project(ls.run),
            "metrics": self._on_project(metrics.describe),
            "parse": self._on_project(parse.run),
            "profile": self._on_project(profile.run),
            "query_metrics": self._on_project(metrics.query),
            "relations": self._on_project(surround.relations),
            "review": lambda args: review.run(self.loader.project, args),
            "surround": self._on_project(surround.run),
            "show": self._on_project(show.run),
            "tables": self._on_project(tables.run),
            "test": self._on_project(test.run),
            "unit_tests": self._on_project(drafts.unit_tests),
        }

    def answer(self, op: str, args: Any) -> Any:
        """Answer a request as the host sent it."""
        _, request = OPERATIONS[op]
        handler = cast(Mapping[str, Callable[[Any], Any]], self.handlers)[op]
        return handler(_filled(request, args))

    def deferred(self) -> dict[str, str]:
        """Return the relations of production's that the job has read."""
        production = self.loader.is_loaded and self.loader.project.production
        return dict(production.read) if production else {}

    def _on_project(self, run: Callable[[Project, Request], Reply]) -> Callable[[Request], Reply]:
        def handle(args: Request) -> Reply:
            project = self.loader.project
            try:
                with _deferring(project):
                    return run(project, args)
            finally:
                project.warehouse.release()

        return handle

    def _connect(self, args: ConnectRequest) -> Nothing:
        from dbtbox_worker.connector import server  # no job needs its imports

        server.serve(self._link, args)

    def _deps(self, args: DepsRequest) -> DepsReply:
        from dbtbox_worker import deps  # no other job needs its imports

        return deps.install(self._link, self._events, args)


def _deferring(project: Project) -> AbstractContextManager[None]:
    if project.production is None:
        return nullcontext()
    from dbtbox_worker.asif.redirector import Redirector  # sqlglot is slow to import
    from dbtbox_worker.asif.tables import Tables

    return Redirector(Tables(project)).active()


def _filled(kind: Any, value: Any) -> Any:
    """Put Go's zero value wherever it sent null or left a field out. Only a pointer stays None."""
    if is_typeddict(kind):
        fields = get_type_hints(kind).items()
        return {name: _filled(field, (value or {}).get(name)) for name, field in fields}
    if get_origin(kind) is UnionType:
        return None if value is None else _filled(get_args(kind)[0], value)
    return kind() if value is None else value
