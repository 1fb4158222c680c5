"""Faults in the SQL that dbt 2.0 writes, which would stop a sound project."""

import os
import re

_UNNAMED = re.compile(r"--EPHEMERAL-SELECT-WRAPPER-END\n\)(?! as )")
_DOUBLED = re.compile(
    r"\bCOPY .* FROM '(?P<path>[^']*?(?P<again>(?:/[^/']+){2,}?)(?P=again)/[^']*)'"
)


def mended(sql: str, warehouse: str) -> str:
    """Return SQL that the warehouse can run."""
    if warehouse == "postgres":  # before 16 it wants a name for the subquery around a model
        return _UNNAMED.sub(r"\g<0> as __dbt__wrapped", sql)
    if warehouse == "duckdb":  # the path of a package's seed has the package's folder twice
        return _DOUBLED.sub(_once, sql)
    return sql


def _once(load: re.Match[str]) -> str:
    if os.path.exists(load["path"]):
        return load[0]
    return load[0].replace(load["again"] * 2, load["again"], 1)
