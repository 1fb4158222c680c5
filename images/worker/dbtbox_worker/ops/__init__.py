"""The requests that a job can make of a loaded project, one to a module."""

from collections.abc import Callable

from dbtbox_worker.link import Json
from dbtbox_worker.ops import (
    column_lineage,
    columns,
    compile,
    debug,
    diff,
    execute,
    freshness,
    graph,
    impact,
    ls,
    parse,
    show,
    tables,
    test,
)
from dbtbox_worker.project import Project

OPS: dict[str, Callable[[Project, Json], Json]] = {
    "column_lineage": column_lineage.run,
    "columns": columns.run,
    "compile": compile.run,
    "debug": debug.run,
    "diff": diff.run,
    "execute": execute.run,
    "freshness": freshness.run,
    "graph": graph.run,
    "impact": impact.run,
    "ls": ls.run,
    "parse": parse.run,
    "show": show.run,
    "tables": tables.run,
    "test": test.run,
}
