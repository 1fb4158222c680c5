"""One column of two queries, in a form in which the warehouse can group and compare it."""

import re
from dataclasses import dataclass

from dbtbox_worker.project import Project
from dbtbox_worker.relations import quote

_INTEGER = re.compile(r"(?i)u?(tiny|small|big|huge)int|u?integer|int(64)?|number\(\d+, ?0\)")
_FLOAT = re.compile(r"(?i)real|float(64)?|double( precision)?")
_DECIMAL = re.compile(r"(?i)((big)?numeric|decimal|number)(\(.*\))?")
# Postgres can't group or sort some types, such as json and point. These it can.
_POSTGRES_ORDERED = re.compile(r"boolean|date|text|uuid|timestamp with(out)? time zone")

# The types that other warehouses can't group, sort or cast to text, and what gives their text.
_UNORDERED = {
    "databricks": (r"(?i).*\b(map|variant)\b.*", "to_json({})"),
    "redshift": (r"super", "json_serialize({})"),
    "trino": (r"(array|map|row)\(.*|json", "json_format(cast({} as json))"),
}
_BIGQUERY_UNORDERED = re.compile(r"(ARRAY|STRUCT)<.*|JSON|GEOGRAPHY")

# The order of a sum moves a float's last digits. These shares of its size leave room for that.
DOUBLE_TOLERANCE, _SINGLE_TOLERANCE = 1e-9, 1e-6
SMALLEST_SIZE = 0.001  # so that a sum which should be 0 has some room too


@dataclass
class Pair:
    """A column's name, and its type before and after."""

    project: Project
    name: str
    old: str
    new: str

    @property
    def is_number(self) -> bool:
        """Whether it is compared by value, whatever its two types."""
        kinds = (_INTEGER, _FLOAT, _DECIMAL)
        return all(any(kind.fullmatch(own) for kind in kinds) for own in (self.old, self.new))

    def value(self, side: int) -> str:
        """Return its SQL before (0) or after (1). What can't be compared as it is becomes text."""
        kind, own = self.project.kind, (self.old, self.new)[side]
        quoted = quote(self.project, self.name)
        if self.is_number:
            return quoted
        if kind == "bigquery" and _BIGQUERY_UNORDERED.fullmatch(own):
            return _bigquery_text(quoted, own)
        if (unordered := _UNORDERED.get(kind)) and re.fullmatch(unordered[0], own):
            return unordered[1].format(quoted)
        if self.old == self.new and (kind != "postgres" or _POSTGRES_ORDERED.fullmatch(own)):
            return quoted
        return f"cast({quoted} as {self.project.adapter.Column.translate_type('string')})"

    def partition(self, column: str) -> str:
        """BigQuery can group by a float, but not partition by one."""
        return f"to_json_string({column})" if "FLOAT64" in (self.old, self.new) else column

    def is_near(self, a: str, b: str, tolerance: float | None) -> str:
        """Return the test for two of its values that count as equal, or "" if they must be."""
        kinds, smallest = (self.old, self.new), 1.0
        if not self.is_number or tolerance == 0 or all(map(_INTEGER.fullmatch, kinds)):
            return ""
        if tolerance is None:
            if not any(map(_FLOAT.fullmatch, kinds)):
                return ""
            # Snowflake's only float has several names.
            single = self.project.kind != "snowflake" and {"real", "float"} & {
                *map(str.lower, kinds)
            }
            tolerance, smallest = _SINGLE_TOLERANCE if single else DOUBLE_TOLERANCE, SMALLEST_SIZE
        # It is strict, since some warehouses take NaN for equal to itself and above all else.
        return f"abs({a} - {b}) < {tolerance:e} * greatest(abs({a}), abs({b}), {smallest:e})"


def _bigquery_text(column: str, kind: str) -> str:
    """A table stores a null array as an empty one, at any depth, so a query's must match it."""
    text = f"if({column} is null, null, to_json_string({column}))"
    if kind.startswith("ARRAY"):
        text = f"to_json_string(ifnull({column}, []))"
    for field in sorted(set(re.findall(r"`([\w -]+)` ARRAY<", kind))):
        text = f"""replace({text}, '"{field}":null', '"{field}":[]')"""
    return text
