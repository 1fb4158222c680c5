"""Compares two queries in the warehouse. Only counts and a few rows leave it.

Rows are matched by grouping, under which nulls are equal and duplicates can be counted. The counts
and the samples come from one statement, so they agree even if the queries are not deterministic.
"""

import itertools
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from dbtbox_worker.asif import checks
from dbtbox_worker.asif.comparable import Pair
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ModelDiff, RowChange
from dbtbox_worker.relations import Columns, query_columns

_SAMPLES = 5
_MOVED = "n_old <> n_new"
_TOTALS = ("rows_before", "rows_after", "added", "removed", "duplicates", "inexact", "changed")


class Options(NamedTuple):
    """What a comparison leaves out."""

    where: str = ""
    ignore: Sequence[str] = ()
    tolerance: float | None = None  # None is the default for each type


_WHOLE = Options()


class Comparison:
    """A table before and after. `before` is None if there is no table yet."""

    def __init__(
        self, project: Project, before: str | None, after: str, options: Options = _WHOLE
    ) -> None:
        self._project = project
        self.before, self.after, self.options = before, after, options
        new, old = query_columns(project, after), query_columns(project, before) if before else []
        self.same_columns = old == new  # and in the same order
        self.is_identical = False  # once it has run: whether no reader could tell the two apart
        ignored = {name.strip('"`').lower() for name in options.ignore}
        self.ignored = ignored & {name.lower() for name, _ in (*old, *new)}
        self._new, self._old = ([c for c in cs if c[0].lower() not in ignored] for cs in (new, old))
        self._fold = str.lower if project.kind in ("bigquery", "databricks", "duckdb") else str
        kinds = {self._fold(name): kind for name, kind in (self._old if before else self._new)}
        common = [(n, kinds[self._fold(n)], t) for n, t in self._new if self._fold(n) in kinds]
        self._pairs = {f"c{i}": Pair(project, *each) for i, each in enumerate(common)}
        self.names = [pair.name for pair in self._pairs.values()]

    def find(self, name: str) -> str | None:
        """Return the spelling of a column that both sides have, given in any letter case."""
        name = name.strip('"`')
        alike = [other for other in self.names if other.lower() == name.lower()]
        return name if name in alike else next(iter(alike), None)

    def run(self, unique_id: str, key: list[str]) -> ModelDiff:
        """Compare the rows: by key if there is one, and otherwise as a whole."""
        keys = [f"c{self.names.index(name)}" for name in key]
        others = [column for column in self._pairs if keys and column not in keys]
        added = self._missing(self._new, self._old)
        if added and self.before:  # nothing below computes them
            checks.evaluate(self._project, self.after, added)
        rows = self._fetch(keys, others, irregular=False)
        if int(rows[0]["duplicates"] or 0) and int(rows[0]["inexact"] or 0):
            rows = self._fetch(keys, others, irregular=True)
        counts = {
            name: int(rows[0][name] or 0) for name in (*_TOTALS, *(f"net_{c}" for c in others))
        }
        self.is_identical = self.same_columns and not counts["inexact"]
        return {
            "unique_id": unique_id,
            "rows_before": counts["rows_before"],
            "rows_after": counts["rows_after"],
            "added": counts["added"],
            "removed": counts["removed"],
            "changed": counts["changed"],
            "columns_changed": {
                self._pairs[c].name: n for c in others if (n := counts[f"net_{c}"])
            },
            "duplicate_keys": counts["duplicates"],
            "key": key,
            "new": self.before is None,
            "columns_added": added,
            "columns_removed": self._missing(self._old, self._new),
            "columns_retyped": [
                {"name": pair.name, "before": pair.old, "after": pair.new}
                for pair in self._pairs.values()
                if pair.old != pair.new
            ],
            "sample": self._samples(keys, [row for row in rows if self._pairs and row["net"]]),
        }

    def _missing(self, columns: Columns, among: Columns) -> list[str]:
        names = {self._fold(name) for name, _ in among}
        return [name for name, _ in columns if self._fold(name) not in names]

    def _fetch(
        self, keys: list[str], others: list[str], *, irregular: bool
    ) -> list[dict[str, Any]]:
        """Return a few rows that differ, or else one of nulls. Each has all the counts too."""
        columns = list(self._pairs)
        rest = [c for c in columns if c not in keys]
        order = ", ".join([*keys, "net", *rest] if keys else [*rest, "net"])
        names = [*_TOTALS, *(f"net_{c}" for c in others), *columns, "net"]
        changes = self._irregular(keys, others) if irregular else self._regular(keys, others)
        table = self._project.warehouse.fetch(
            f"with {self._rows(keys)},\n__totals as ({_totals(keys)}),\n"
            f"__inexact as (select {_count(_MOVED)} as inexact from __exact),\n"
            f"__changes as ({changes}),\n"
            f"__samples as (select {', '.join([*columns, 'n_new - n_old as net'])}, 1 as other "
            f"from __rows where {_MOVED} order by {order} limit {2 * _SAMPLES})\n"
            f"select {', '.join(names)} from __totals cross join __inexact cross join __changes "
            f"left join __samples on one = other order by {order}",
            2 * _SAMPLES,
        )
        return [dict(zip(names, row, strict=True)) for row in table.rows]

    def _rows(self, keys: list[str]) -> str:
        """Return CTEs up to `__rows`, which has each row once with its count on each side."""
        where = f" where (\n{self.options.where}\n)" if self.options.where else ""
        old, new = (
            ", ".join(
                [*(f"{p.value(side)} as {c}" for c, p in self._pairs.items()), f"{side} as side"]
            )
            for side in (0, 1)
        )
        before = self.before or f"select * from (\n{self.after}\n) as __dbtbox_none where 1 = 0"
        by = ", ".join(self._pairs or ["side"])  # with no column in common, no row is the same
        return (
            f"__before as (select {old} from (\n{before}\n) as __dbtbox_old{where}),\n"
            f"__after as (select {new} from (\n{self.after}\n) as __dbtbox_new{where}),\n"
            f"__exact as (select {by}, sum(1 - side) as n_old, sum(side) as n_new "
            "from (select * from __before union all select * from __after) as __both "
            f"group by {by}),\n__rows as ({self._within_tolerance(keys)})"
        )

    def _within_tolerance(self, keys: list[str]) -> str:
        """Pair off the rows that differ, and give a new number its partner's value if near."""
        near = {
            c: test
            for c, pair in self._pairs.items()
            if c not in keys and (test := pair.is_near(c, f"was_{c}", self.options.tolerance))
        }
        if not near:
            return "select * from __exact"
        alike = self._partition(keys or [c for c in self._pairs if c not in near])
        ranked = (
            f"select *, row_number() over (partition by {', '.join([*alike, 'n_old > n_new'])} "
            f"order by {', '.join(near)}) as nth from __exact where {_MOVED}"
        )
        partners = ", ".join(
            f"max(case when n_old > n_new then {c} end) "
            f"over (partition by {', '.join([*alike, 'nth'])}) as was_{c}"
            for c in near
        )
        values = ", ".join(
            f"case when {near[c]} then was_{c} else {c} end as {c}" if c in near else c
            for c in self._pairs
        )
        by = ", ".join(self._pairs)
        return (
            f"select {by}, sum(n_old) as n_old, sum(n_new) as n_new from (select {values}, n_old, "
            f"n_new from (select *, {partners} from ({ranked}) as __ranked) as __paired) as __near "
            f"group by {by} union all select * from __exact where n_old = n_new"
        )

    def _regular(self, keys: list[str], others: list[str]) -> str:
        """Count changes where each key has at most one row on a side."""
        if not keys:
            return "select 0 as changed"
        window = f"over (partition by {', '.join(self._partition(keys))} order by n_new)"
        flags = [
            f"case when {c} is distinct from lag({c}) {window} then 1 else 0 end as net_{c}"
            for c in others
        ]
        pairs = f"select {', '.join([f'row_number() {window} as nth', *flags])} from __rows"
        return f"{_changes(others)} from ({pairs} where {_MOVED}) as __pairs where nth = 2"

    def _irregular(self, keys: list[str], others: list[str]) -> str:
        """Count changes where a key may have several rows.

        A key has changed if its rows aren't the same on both sides, and a column has changed for
        that key if its values aren't.
        """
        per_key = ", ".join(self._partition(keys))
        net = [
            f"sum(n_new - n_old) over (partition by {per_key}, {own}) as net_{c}"
            for c, own in zip(others, self._partition(others), strict=True)
        ]
        flags = [f"max(abs(net_{c})) as net_{c}" for c in others]
        return (
            f"{_changes(others)} from (select {', '.join([*keys, *flags])} from ("
            f"select {', '.join([*keys, *net])} from ("
            f"select *, sum(n_old) over (partition by {per_key}) as key_old, "
            f"sum(n_new) over (partition by {per_key}) as key_new from __rows"
            f") as __sums where {_MOVED} and key_old > 0 and key_new > 0"
            f") as __nets group by {', '.join(keys)}) as __keys"
        )

    def _partition(self, columns: list[str]) -> list[str]:
        return [self._pairs[column].partition(column) for column in columns]

    def _samples(self, keys: list[str], rows: list[dict[str, Any]]) -> list[RowChange]:
        samples: list[RowChange] = []
        for _, same_key in itertools.groupby(rows, lambda r: [self._plain(r, c) for c in keys]):
            match [(row, int(row["net"])) for row in same_key]:
                case [(old, -1), (new, 1)] if keys:
                    differs = (c for c in self._pairs if self._plain(old, c) != self._plain(new, c))
                    shown = [*keys, *differs]
                    before, after = self._record(old, shown), self._record(new, shown)
                    samples.append({"change": "changed", "before": before, "after": after})
                case group:
                    for row, net in group:
                        whole = self._record(row, list(self._pairs))
                        if net > 0:
                            samples.append({"change": "added", "after": whole})
                        else:
                            samples.append({"change": "removed", "before": whole})
        return samples[:_SAMPLES]

    def _plain(self, row: dict[str, Any], column: str) -> Any:
        """A decimal comes as text, in which 11.0 is not 11.00."""
        value = row[column]
        is_decimal = self._pairs[column].is_number and isinstance(value, str) and value != "NaN"
        return Decimal(value) if is_decimal else value

    def _record(self, row: dict[str, Any], columns: list[str]) -> dict[str, Any]:
        return {self._pairs[column].name: row[column] for column in columns}


def rows_differ(diff: ModelDiff) -> bool:
    """Report whether a row was added, removed or changed."""
    return bool(diff["added"] or diff["removed"] or diff["changed"])


def columns_differ(diff: ModelDiff) -> bool:
    """Report whether a column was added, removed or retyped."""
    return bool(diff["columns_added"] or diff["columns_removed"] or diff["columns_retyped"])


def _totals(keys: list[str]) -> str:
    sizes = "select 1 as one, sum(n_old) as rows_before, sum(n_new) as rows_after"
    if not keys:
        return (
            f"{sizes}, sum(greatest(n_new - n_old, 0)) as added, "
            "sum(greatest(n_old - n_new, 0)) as removed, 0 as duplicates from __rows"
        )
    return (
        f"{sizes}, {_count('n_old = 0')} as added, {_count('n_new = 0')} as removed, "
        f"{_count('n_old > 1 or n_new > 1')} as duplicates from (select sum(n_old) as n_old, "
        f"sum(n_new) as n_new from __rows group by {', '.join(keys)}) as __keys"
    )


def _changes(others: list[str]) -> str:
    counts = (f"{_count(f'net_{c} > 0')} as net_{c}" for c in others)
    return f"select {', '.join(['count(*) as changed', *counts])}"


def _count(condition: str) -> str:
    return f"count(case when {condition} then 1 end)"
