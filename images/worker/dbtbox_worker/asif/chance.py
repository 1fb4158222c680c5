"""Whether a difference could be chance: that is, whether two builds of the same code can differ."""

import re
from contextlib import suppress

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.asif.diff import Comparison, columns_differ, rows_differ
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.protocol import ModelDiff

_RANDOM = re.compile(
    r"(?i)\b(rand(om\w*)?|\w*uuid\w*|clock_timestamp)\s*\(|\b(table|using\s+)sample"
)
_CLOCK = re.compile(
    r"(?i)\b(current_(date|time\w*)|localtime(stamp)?|(now|today|getdate)(?=\s*\())"
)
_ANY_ROW = re.compile(
    r"(?i)\b(any_value|(array|string|list)_?agg)(?=\((?![^()]*\border\b)[^()]*\)(?!\s*within))"
)
_ROW_NUMBER = re.compile(r"(?i)\brow_number(?=\s*\(\s*\))")


def is_chance(tables: Tables, comparison: Comparison, diff: ModelDiff) -> bool:
    """Name in the diff what is not deterministic. Report whether that could be all of it."""
    project, before, after = tables.project, comparison.before, comparison.after
    if before is None or not rows_differ(diff):
        return False

    def compare(old: str, new: str, key: list[str]) -> ModelDiff:
        return Comparison(project, old, new, comparison.options).run(diff["unique_id"], key)

    def ranked(sql: str) -> str:
        return _ROW_NUMBER.sub("rank", sql)

    def has_ties(sql: str) -> bool:
        return ranked(sql) != sql and rows_differ(compare(sql, ranked(sql), []))

    code = " ".join(tables.reader.words(after)).replace(" (", "(")
    with suppress(DbtRuntimeError):  # the difference stands
        if _RANDOM.search(code) and rows_differ(own := compare(after, after, diff["key"])):
            diff["not_deterministic"] = "it has random values"
            return (
                not columns_differ(diff)
                and diff["columns_changed"].keys() <= own["columns_changed"].keys()
                and bool(own["added"] + own["removed"] or not diff["added"] + diff["removed"])
            )
        if has_ties(after):
            diff["not_deterministic"] = "the order of a row_number() has ties"
            return (
                not columns_differ(diff)
                and has_ties(before)
                and not rows_differ(compare(ranked(before), ranked(after), []))
            )
    if found := _ANY_ROW.search(code):
        diff["not_deterministic"] = f"{found[1].lower()}() takes its rows in no set order"
    elif "table" in diff and _CLOCK.search(code):  # two queries in one statement have one clock
        diff["not_deterministic"] = "it reads the clock"
    return False
