"""What dbtbox can't do on dbt 2.0. This table gives the error, `debug`'s list and the manual's."""

from enum import Enum

from dbtbox_worker.errors import JobError

_RELAYED = ("duckdb", "postgres")


class Limit(Enum):
    """Each value is what can't be done, what to do instead, and the adapters that are exempt."""

    BUILDS = (
        "Commands that write run only on DuckDB and Postgres.",
        "Build with plain dbt.",
        _RELAYED,
    )
    QUERYING_TEMPLATES = (
        "A template can query only DuckDB and Postgres, and so can a unit test.",
        "Query the model's table with `sql`.",
        _RELAYED,
    )
    LISTING = (
        "A template can't list a schema's relations in a job that defers or answers as if built.",
        "Have it ask for each relation by name.",
        (),
    )
    SAVED_BASE = (
        "A saved manifest's model can't be compiled if it has more than plain refs and sources.",
        "Give a git ref as the base.",
        (),
    )
    SOURCE_FRESHNESS = (
        "The alpha builds have no `source freshness`, which `freshness --target-path` needs.",
        "Run `dbtbox freshness` with no option that writes.",
        (),
    )

    def __init__(self, what: str, instead: str, exempt: tuple[str, ...]) -> None:
        self.what, self.instead, self.exempt = what, instead, exempt

    def error(self) -> JobError:
        """Return the error of a request that has met this limit."""
        return JobError(
            "dbt_error", f"dbtbox could not do this on dbt 2.0. {self.what}", self.instead
        )

    def check(self, adapter: str) -> None:
        """Raise the error, unless the adapter is exempt."""
        if adapter not in self.exempt:
            raise self.error()


def of(adapter: str) -> list[str]:
    """Return the limits that hold on a warehouse."""
    return [limit.what for limit in Limit if adapter not in limit.exempt]
