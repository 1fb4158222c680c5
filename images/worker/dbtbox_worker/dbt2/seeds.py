"""The names and types that dbt 2.0 gives to seeds' columns. They differ from build to build."""

import re
from typing import Any

from dbtbox_worker.dbt2 import arrow, lookups, runs
from dbtbox_worker.dbt2.statements import Statements
from dbtbox_worker.relations import Columns
from dbtbox_worker.values import Table

_CREATE = re.compile(r"create table ([^\n(]+?) \((.*)\)\s*;?", re.DOTALL)
_COLUMN = re.compile(r'\s*("(?:[^"]|"")*"|\S+) ((?:[^,(]|\([^)]*\))+)(?:,|$)')


class _Rehearsal(Statements):
    """A warehouse that has nothing and does nothing, and notes the tables that it is asked for."""

    def __init__(self) -> None:
        super().__init__()
        self.columns: dict[str, Columns] = {}

    def _run(self, sql: str) -> Any:
        sql = lookups.without_comment(sql)
        lookups.refuse_listing(sql)
        if table := _CREATE.fullmatch(sql):
            self.columns[table[1]] = [(n, kind.strip()) for n, kind in _COLUMN.findall(table[2])]
        return arrow.of_table(Table([("type", "text")], []))


def columns(of_files: runs.Runs) -> dict[str, Columns]:
    """Return the columns of each seed that would load, by its relation's name."""
    rehearsal = _Rehearsal()
    argv = ["seed", "--select=resource_type:seed", "--no-write-json"]
    with of_files.read_only(argv, rehearsal):
        return rehearsal.columns
