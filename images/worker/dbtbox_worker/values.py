"""Warehouse values as JSON that loses nothing."""

import datetime
import decimal
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from dbtbox_worker.protocol import ShowReply

_MAX_EXACT_INTEGER = 2**53
_TIMESTAMP = re.compile(r"^(\d{4,}-\d\d-\d\d) (?=\d)")
_HOUR_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?[+-]\d\d)$")


@dataclass
class Table:
    """The first rows of a query."""

    columns: list[tuple[str, str]]  # name and type
    rows: list[list[Any]]
    truncated: bool = False

    def reply(self, max_bytes: int) -> ShowReply:
        """Return the table with as many rows as fit max_bytes, and at least one."""
        rows: list[list[Any]] = []
        for row in self.rows:
            max_bytes -= len(json.dumps(row, ensure_ascii=False, separators=(",", ":")))
            if rows and max_bytes < 0:
                break
            rows.append(row)
        return {
            "columns": [{"name": name, "type": kind} for name, kind in self.columns],
            "rows": rows,
            "truncated": self.truncated or len(rows) < len(self.rows),
        }

    def records(self) -> list[dict[str, Any]]:
        """Return the rows as objects. A repeated column name gets its position added."""
        names: list[str] = []
        for position, (name, _) in enumerate(self.columns, 1):
            names.append(f"{name}#{position}" if name in names else name)
        return [dict(zip(names, row, strict=True)) for row in self.rows]


def encode(value: Any) -> Any:
    """Return value as JSON. What a JSON number can't hold exactly becomes a string."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if abs(value) <= _MAX_EXACT_INTEGER else str(value)
        case float() if math.isfinite(value):
            return value
        case float():
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case decimal.Decimal():
            return format(value, "f")
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
        case list() | tuple():
            return [encode(item) for item in value]
        case dict():
            return {str(encode(key)): encode(item) for key, item in value.items()}
    return str(value)


def iso_8601(text: str) -> str:
    """Respell a date or time as DuckDB and Postgres print it.

    Python's own types would lose nanoseconds, infinities and years past 9999.
    """
    return _HOUR_OFFSET.sub(r"\1:00", _TIMESTAMP.sub(r"\1T", text))
