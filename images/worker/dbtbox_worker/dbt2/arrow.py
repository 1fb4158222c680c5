"""An answer for the relay driver: the fields of Arrow's C structures, one after another.

A number is 8 bytes. A blob is its length, or -1 if it is absent, and then its bytes. An answer is
the blob of an error, and if that is absent, a schema, the number of batches and each one's array.
"""

import json
import re
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any

from dbtbox_worker.values import Table

NUMBER = struct.Struct("=q")

# DuckDB's name for each type of Postgres's or Snowflake's. Any other arrives as text.
_TYPES = {
    **{same: same for same in ("boolean", "smallint", "integer", "bigint", "date")},
    **dict.fromkeys(("real", "float", "double precision"), "double"),
    **dict.fromkeys(("timestamp without time zone", "timestamp_ntz"), "timestamp"),
    **dict.fromkeys(("timestamp with time zone", "timestamp_ltz", "timestamp_tz"), "timestamptz"),
}
_EXACT = ("numeric", "number", "fixed")
_DECIMAL = re.compile(r"-?\d+(?:\.(\d+))?")
_MAX_DIGITS = 38


def of_table(table: Table) -> Any:
    """Return rows that have been fetched as a table with Arrow's stream interface."""
    import duckdb

    texts = [[_text(row[n]) for row in table.rows] for n in range(len(table.columns))]
    picks = [
        duckdb.SQLExpression(f"#{n}").cast(_duckdb_type(kind, values)).alias(name)
        for n, ((name, kind), values) in enumerate(zip(table.columns, texts, strict=True), 1)
    ]
    conn = _converter().cursor()
    if not picks:
        return conn.sql("select 1 as nothing limit 0")
    columns = ", ".join(["unnest(?::text[])"] * len(picks))
    return conn.sql(f"select {columns}", params=texts).project(*picks)


@cache
def _converter() -> Any:
    import duckdb

    return duckdb.connect(config={"threads": 1})


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _duckdb_type(kind: str, values: list[str | None]) -> str:
    kind = re.sub(r"\(.*?\)", "", kind).lower()
    if kind not in _EXACT:
        return _TYPES.get(kind, "text")
    numbers = [_DECIMAL.fullmatch(value) for value in values if value is not None]
    scale = max((len(number[1] or "") for number in numbers if number), default=0)
    fits = all(
        n and len(n[0].partition(".")[0].lstrip("-")) + scale <= _MAX_DIGITS for n in numbers
    )
    return f"decimal({_MAX_DIGITS}, {scale})" if fits else "text"


def refusal(message: str) -> bytes:
    """Return the answer that fails a statement."""
    return _blob(message.encode(errors="replace"))


def rows(table: Any) -> bytes:
    """Return the answer that has a table, which is anything with Arrow's stream interface."""
    import nanoarrow  # most jobs send no statement this way

    stream = nanoarrow.c_array_stream(table)
    schema = b"".join(_schema(stream.get_schema()))
    batches = [b"".join(_array(batch.view())) for batch in stream]
    return b"".join((_blob(None), schema, NUMBER.pack(len(batches)), *batches))


def _blob(data: Any) -> bytes:
    return NUMBER.pack(-1) if data is None else NUMBER.pack(len(data := bytes(data))) + data


def _schema(schema: Any) -> Iterator[bytes]:
    yield from (_blob(schema.format.encode()), _blob((schema.name or "").encode()))
    yield NUMBER.pack(schema.flags)
    yield from _parts(schema, _schema)


def _array(view: Any) -> Iterator[bytes]:
    yield from map(NUMBER.pack, (view.length, view.null_count, view.offset, view.n_buffers))
    for n, buffer in enumerate(view.buffers):
        yield _blob(None if view.buffer_type(n) == "validity" and not view.null_count else buffer)
    yield from _parts(view, _array)


def _parts(parent: Any, encode: Any) -> Iterator[bytes]:
    yield NUMBER.pack(parent.n_children)
    for child in parent.children:
        yield from encode(child)
    yield NUMBER.pack(parent.dictionary is not None)
    if parent.dictionary is not None:
        yield from encode(parent.dictionary)
