"""The one query that gives the figures of a table's columns, and the reading of its rows."""

import json
import re
from typing import Any

from dbtbox_worker.asif.comparable import Pair
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ProfiledColumn, ValueCount
from dbtbox_worker.relations import Columns, quote

_MAX_VALUE = 200  # characters
_SIZE = r"\s*(\([\d, ]*\))?"
_TEXT = re.compile(rf"(?i)(n?(var)?char|bpchar|character( varying)?|text|string){_SIZE}")
_NUMBER_OR_TIME = re.compile(
    r"(?i)(u?(tiny|small|big|huge)?int(eger|64)?|real|float(64)?|double( precision)?|money"
    rf"|(big)?numeric|decimal|number|date|interval|(date)?time(stamp)?(tz|_[a-z]+)?){_SIZE}"
    r"( with(out)? time zone)?"
)


class Profile:
    """Row n of the result has every column's nth commonest value, beside the same totals."""

    def __init__(self, project: Project, columns: Columns, top: int) -> None:
        self._project = project
        self._columns = columns
        self._top = top

    def query(self, rows: str) -> str:
        """Return the SQL that profiles the rows of a query."""
        values, totals, tops, picks, joins = [], ["count(*) as n"], [], [], []
        for index, (name, kind) in enumerate(self._columns):
            column, top = f"c{index}", f"__top{index}"
            values.append(f"{self._value(name, kind)} as {column}")
            totals += [f"count({column}) as n{index}", f"count(distinct {column}) as d{index}"]
            if _has_range(kind):
                totals += [
                    f"{_cut(f'{end}({column})', kind)} as {end}{index}" for end in ("min", "max")
                ]
            tops.append(
                f"{top} as (select * from (select {_cut(column, kind)} as v, count(*) as n, "
                f"row_number() over (order by count(*) desc, {column}) as place from __rows "
                f"where {column} is not null group by {column}) as t where place <= {self._top})"
            )
            picks.append(f"{top}.v as v{index}, {top}.n as vn{index}")
            joins.append(f"left join {top} on {top}.place = __places.place")
        places = " union all ".join(f"select {n + 1} as place" for n in range(self._top))
        return "\n".join(
            [
                f"with __rows as (select {', '.join(values)} from (\n{rows}\n) as profiled),",
                f"__totals as (select {', '.join(totals)} from __rows),",
                *(top + "," for top in tops),
                f"__places as ({places})",
                f"select __totals.*, {', '.join(picks)}",
                "from __totals cross join __places",
                *joins,
                "order by __places.place",
            ]
        )

    def read(self, records: list[dict[str, Any]]) -> tuple[int, list[ProfiledColumn]]:
        """Return the number of rows and each column's figures, given the query's result."""
        records = [{name.lower(): value for name, value in row.items()} for row in records]
        totals = records[0]
        count = int(totals["n"])
        return count, [
            {
                "name": name,
                "type": kind,
                "nulls": count - int(totals[f"n{index}"]),
                "distinct": int(totals[f"d{index}"]),
                "min": _short(totals.get(f"min{index}")),
                "max": _short(totals.get(f"max{index}")),
                "top": _commonest(records, index),
            }
            for index, (name, kind) in enumerate(self._columns)
        ]

    def _value(self, name: str, kind: str) -> str:
        if _has_range(kind):
            return quote(self._project, name)
        return Pair(self._project, name, kind, kind).value(0)


def _has_range(kind: str) -> bool:
    return bool(_TEXT.fullmatch(kind) or _NUMBER_OR_TIME.fullmatch(kind))


def _cut(value: str, kind: str) -> str:
    """Long texts are counted whole, and only their start is sent."""
    return f"substring({value}, 1, {_MAX_VALUE + 1})" if _TEXT.fullmatch(kind) else value


def _short(value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:_MAX_VALUE] + "…" if len(text) > _MAX_VALUE else value


def _commonest(records: list[dict[str, Any]], index: int) -> list[ValueCount]:
    return [
        {"value": _short(row[f"v{index}"]), "count": int(row[f"vn{index}"])}
        for row in records
        if row[f"vn{index}"] is not None
    ]
