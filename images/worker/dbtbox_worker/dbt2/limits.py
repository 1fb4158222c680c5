"""What can't be done on dbt 2.0. This table gives the error, `debug`'s list and the manual's."""

import re
from typing import NamedTuple

from dbtbox_worker.errors import UnansweredError


class LimitError(UnansweredError):
    """A request has met one of the limits."""

    def __init__(self, what: str, instead: str) -> None:
        super().__init__("dbt_error", f"dbtbox could not do this. {what}", instead)
        self.what = what


class Limit(NamedTuple):
    """One thing that can't be done."""

    what: str
    instead: str
    on: str = ".*"  # a pattern for the adapters that have it
    sign: str = ""  # dbt's own words for it, where a later build may have lifted it

    def error(self) -> LimitError:
        """Return the error of a request that has met it."""
        return LimitError(self.what, self.instead)

    def holds(self, adapter: str) -> bool:
        """Report whether it holds on a warehouse."""
        return bool(re.fullmatch(self.on, adapter))

    def check(self, adapter: str) -> None:
        """Raise the error if it holds on a warehouse."""
        if self.holds(adapter):
            raise self.error()


_OTHERS = "(?!duckdb$|postgres$|snowflake$).*"

TABLE = (
    BUILDS := Limit(
        "On dbt 2.0, commands that write run only on DuckDB, Postgres and Snowflake.",
        "Build with plain dbt.",
        _OTHERS,
    ),
    QUERIES := Limit(
        "On dbt 2.0, templates and unit tests can query only DuckDB, Postgres and Snowflake.",
        "Query the model's table with `sql`.",
        _OTHERS,
    ),
    LISTING := Limit(
        "On dbt 2.0, a template can't list a schema in a job that defers or answers as if built.",
        "Have it ask for each relation by name.",
    ),
    SAVED_BASE := Limit(
        "On dbt 2.0, a saved manifest's model is compiled only if it has just refs and sources.",
        "Give a git ref as the base.",
    ),
    UNBUILT := Limit(
        "On dbt 2.0, an incremental model's unit test needs the model's table, also in a build.",
        "Make the table with `dbtbox run` first.",
        sign="fetching schema for incremental unit test model-under-test",
    ),
    FRESHNESS := Limit(
        "The alphas of dbt 2.0 have no `source freshness` for an EXECUTION job to run.",
        "Run `dbtbox freshness` with no option that writes.",
    ),
    Limit(
        "On Postgres, the previews of dbt 2.0 run no unit test that has inputs, "
        "and rc196 no model that calls get_columns_in_relation.",
        "Build with `--exclude-resource-type unit_test`. For such a model, use 2.0.0a4.",
        "postgres",
        "not yet implemented: PostgreSQL's list_relations_schemas",
    ),
    Limit(
        "The previews of dbt 2.0 run no Python model on DuckDB.",
        "Leave it out with `--exclude`.",
        "duckdb",
        "Python models are not supported for duckdb",
    ),
    Limit(
        "The previews of dbt 2.0 can't `clone` on DuckDB.",
        "Build with `--defer`.",
        "duckdb",
        "No macro named 'materialization_view_duckdb'",
    ),
)


def of(adapter: str) -> list[str]:
    """Return the limits that hold on a warehouse."""
    return [limit.what for limit in TABLE if limit.holds(adapter)]


def signed(message: str) -> Limit | None:
    """Return the limit that one of dbt's messages tells of, if any."""
    return next((limit for limit in TABLE if limit.sign and limit.sign in message), None)
