"""A driver's values as JSON and back, so that dbt gets in a job what its driver gave."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

# A datetime is also a date, so it comes first.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "span": (timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda v: timedelta(*v)),
    "bytes": (bytes | bytearray, lambda v: v.hex(), bytes.fromhex),
}


def encode(value: Any) -> dict[str, Any]:
    """For `json.dumps(default=...)`."""
    for name, (kind, write, _) in _KINDS.items():
        if isinstance(value, kind):
            return {"$kind": name, "value": write(value)}
    raise TypeError(f"a value of type {type(value).__name__} can't be passed to a job")


def decode(fields: dict[str, Any]) -> Any:
    """For `json.loads(object_hook=...)`."""
    return _KINDS[fields["$kind"]][2](fields["value"]) if "$kind" in fields else fields
