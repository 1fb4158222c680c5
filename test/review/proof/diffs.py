"""Compares two tables in memory, and gives the figures that a diff of them must have."""

from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any

from proof.warehouses import Table

Row = tuple[Any, ...]


def differ(before: Table, after: Table) -> bool:
    diff = compare(before, after, [])
    return before.types != after.types or bool(diff["added"] or diff["removed"])


def compare(before: Table, after: Table, key: list[str]) -> dict[str, Any]:
    """Counts keys, or rows if there is no key, by the columns that both tables have."""
    shared = [name for name in before.types if name in after.types]
    pairs = [comparable(before.values(name), after.values(name)) for name in shared]
    old, new = (list(zip(*(pair[side] for pair in pairs), strict=True)) for side in (0, 1))
    diff = {
        "rows_before": len(before.rows),
        "rows_after": len(after.rows),
        "columns_added": sorted(after.types.keys() - shared),
        "columns_removed": sorted(before.types.keys() - shared),
        "columns_retyped": sorted(n for n in shared if before.types[n] != after.types[n]),
    }
    if not key:
        added, removed = Counter(new) - Counter(old), Counter(old) - Counter(new)
        return diff | {"added": added.total(), "removed": removed.total(), "changed": 0}

    def by_key(rows: list[Row]) -> dict[Row, list[Row]]:
        groups = defaultdict(list)
        for row in rows:
            groups[tuple(row[shared.index(name)] for name in key)].append(row)
        return groups

    was, now = by_key(old), by_key(new)
    changed = [k for k in was.keys() & now.keys() if Counter(was[k]) != Counter(now[k])]
    duplicates = {k for side in (was, now) for k, rows in side.items() if len(rows) > 1}
    diff |= {
        "added": len(now.keys() - was.keys()),
        "removed": len(was.keys() - now.keys()),
        "changed": len(changed),
        "duplicate_keys": len(duplicates),
    }
    if not duplicates:  # or no row has one counterpart
        cells = (zip(shared, was[k][0], now[k][0], strict=True) for k in changed)
        diff["columns_changed"] = dict(
            Counter(name for row in cells for name, a, b in row if a != b)
        )
    return diff


def comparable(before: list[Any], after: list[Any]) -> tuple[list[Any], list[Any]]:
    """Numbers compare by value, doubles to ten digits, and values of unlike types as text."""
    kinds = {type(value) for value in before + after if value is not None}

    def form(value: Any) -> Any:
        if value is None or (kinds <= {int, Decimal}):
            return value
        if kinds <= {int, Decimal, float}:
            return f"{float(value) + 0.0:.9e}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return [form(value) for value in before], [form(value) for value in after]
