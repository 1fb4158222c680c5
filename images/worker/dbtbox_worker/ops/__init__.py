"""The requests that a job can make of a loaded project, one to a module."""

from collections.abc import Callable

from dbtbox_worker.link import Json
from dbtbox_worker.ops import (
    compile,
    debug,
    diff,
    execute,
    freshness,
    impact,
    ls,
    parse,
    show,
    test,
)
from dbtbox_worker.project import Project

OPS: dict[str, Callable[[Project, Json], Json]] = {
    "compile": compile.run,
    "debug": debug.run,
    "diff": diff.run,
    "execute": execute.run,
    "freshness": freshness.run,
    "impact": impact.run,
    "ls": ls.run,
    "parse": parse.run,
    "show": show.run,
    "test": test.run,
}
