"""The warehouse that dbtbox reads, and the throwaway copy of it that real builds write."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import duckdb
import psycopg2


@dataclass(frozen=True)
class Table:
    types: dict[str, str]  # by column, in the rows' order
    rows: list[tuple[Any, ...]]

    def values(self, column: str) -> list[Any]:
        at = list(self.types).index(column)
        return [row[at] for row in self.rows]


class Warehouse(Protocol):
    def output(self, *, copy: bool) -> dict[str, Any]:
        """Returns the keys of a dbt target, less its schema."""

    def freeze(self) -> None:
        """Keeps the warehouse as it is now, for each copy to start from."""

    def renew_copy(self) -> None: ...

    def read(self, queries: dict[str, str]) -> dict[str, Table | None]:
        """Returns each query's result in the copy, or None if it fails, as a built view may."""


class DuckDB:
    def __init__(self, root: Path) -> None:
        # A view's SQL names its catalog, which is the file's name.
        self.path, self.frozen = root / "warehouse.duckdb", root / "frozen.duckdb"
        self.copy = root / "copy" / self.path.name

    def output(self, *, copy: bool) -> dict[str, Any]:
        return {"type": "duckdb", "path": str(self.copy if copy else self.path)}

    def freeze(self) -> None:
        with duckdb.connect(self.path) as database:
            database.execute("checkpoint")
        shutil.copy(self.path, self.frozen)

    def renew_copy(self) -> None:
        self.copy.with_suffix(".duckdb.wal").unlink(missing_ok=True)
        shutil.copy(self.frozen, self.copy)

    def read(self, queries: dict[str, str]) -> dict[str, Table | None]:
        def table(query: str) -> Table | None:
            try:
                types = {c[0]: c[1] for c in database.execute(f"describe {query}").fetchall()}
                return Table(types, database.execute(query).fetchall())
            except duckdb.Error:
                return None

        with duckdb.connect(self.copy) as database:
            return {name: table(query) for name, query in queries.items()}


class Postgres:
    def __init__(self, login: dict[str, Any]) -> None:
        self.login, self.name = login, login["dbname"]

    def output(self, *, copy: bool) -> dict[str, Any]:
        return {"type": "postgres", **self._login(f"{self.name}_copy" if copy else self.name)}

    def freeze(self) -> None:
        self._clone(self.name, f"{self.name}_frozen")

    def renew_copy(self) -> None:
        self._clone(f"{self.name}_frozen", f"{self.name}_copy")

    def read(self, queries: dict[str, str]) -> dict[str, Table | None]:
        def table(query: str) -> Table | None:
            try:
                cursor.execute(f"create temporary view result as {query}")
                cursor.execute(
                    "select attname, format_type(atttypid, atttypmod) from pg_attribute"
                    " where attrelid = 'result'::regclass order by attnum"
                )
                types = dict(cursor.fetchall())
                cursor.execute("select * from result")
                return Table(types, cursor.fetchall())
            except psycopg2.Error:
                return None
            finally:
                connection.rollback()

        with closing(psycopg2.connect(**self._login(f"{self.name}_copy"))) as connection:
            cursor = connection.cursor()
            return {name: table(query) for name, query in queries.items()}

    def _login(self, database: str) -> dict[str, Any]:
        return {**self.login, "dbname": database, "sslmode": "disable"}

    def _clone(self, source: str, clone: str) -> None:
        with closing(psycopg2.connect(**self._login("postgres"))) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"drop database if exists {clone}")
            connection.cursor().execute(f"create database {clone} template {source}")
