"""DuckDB, whose file the host places in the container when `acquire` asks for it."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager

from dbtbox_worker import profile, values
from dbtbox_worker.link import Json
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse import duckdb_files, duckdb_format, duckdb_hooks, duckdb_spare
from dbtbox_worker.warehouse.base import Warehouse

# Types that DuckDB's Python client would round or clamp. They are read as text, at any depth.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "DATE": str,
    "FLOAT": float,
    "INTERVAL": str,
    "TIME WITH TIME ZONE": values.iso_8601,
    "TIME": str,
    "TIME_NS": str,
    "TIMESTAMP WITH TIME ZONE": values.iso_8601,
    "TIMESTAMP": values.iso_8601,
    "TIMESTAMP_MS": values.iso_8601,
    "TIMESTAMP_NS": values.iso_8601,
    "TIMESTAMP_S": values.iso_8601,
}

_Reader = tuple[Any, Callable[[Any], Any]]

_IN_MEMORY = ":memory:"
_OUTPUTS = "/out/files"  # the build's copies of output_dirs
_WITNESS = "/out/spill/witness"


def _is_there(path: str) -> bool:
    """A path that isn't one of the host's making, such as md:, is DuckDB's to judge."""
    return os.path.exists(path) or not (path == _IN_MEMORY or os.path.isabs(path))


class DuckDB(Warehouse):
    """A DuckDB file or an in-memory database."""

    has_typed_results = True
    _waiting: duckdb_files.Waiting

    def acquire(self) -> None:
        """Show the host one of our locks: if it can see them, it may lend a file without a copy."""
        if self.write and self._granted is None:
            with suppress(OSError):  # a copy it is, then
                witness = os.open(_WITNESS, os.O_WRONLY | os.O_CREAT, 0o644)  # never closed
                fcntl.lockf(witness, fcntl.LOCK_EX | fcntl.LOCK_NB)
        super().acquire()

    def release(self) -> None:
        """Close the database too, which dbt leaves open until the process ends."""
        super().release()
        if environment := DuckDBConnectionManager._ENV:
            DuckDBConnectionManager._ENV = None
            environment.close()
        if self.write and self._granted:
            duckdb_files.hand_over(_OUTPUTS)

    def warm(self) -> None:
        """Run a query on an empty database, which loads DuckDB's code."""
        credentials = self._adapter.config.credentials
        with duckdb_spare.make(credentials.path, credentials.config_options or {}) as conn:
            conn.sql("select 1.5 as a, 'b' as b order by 1").limit(1).fetchall()

    def arrow(self, sql: str) -> Any:
        """DuckDB's own result has that interface."""
        connections = self._adapter.connections
        with self.connection(), connections.exception_handler(sql):
            cursor = connections.get_thread_connection().handle.cursor()
            duckdb_hooks.fetch_for(self._waiting, cursor, sql)
            if self.write:
                duckdb_files.refuse_scratch_writes(sql)
            relation = cursor.sql(sql)
            return cursor.sql("select 1 limit 0") if relation is None else relation

    def _acquired(self) -> None:
        self._prepare(self._setup["profile"])

    def _prepare(self, fields: Json) -> None:
        """Get ready to open the profile entry that the adapter has."""
        self._waiting = duckdb_files.Waiting(self._link)
        duckdb_hooks.install(self._waiting, self._may_write, write=self.write)
        if self.write:
            self._choose_format(fields)
        else:
            self._stand_in_for_missing()

    def _may_write(self) -> bool:
        """Ask the host whether another program has left a WAL where we can't see it."""
        with self._link.dial("wal") as stream:
            return stream.recv(1) == b"y"

    def _choose_format(self, fields: Json) -> None:
        config = self._adapter.config
        if chosen := duckdb_format.choose(fields, config.packages_install_path):
            config.credentials.config_options = options = fields.get("config_options", {}) | chosen
            # A command that writes reads the profile again.
            fields = fields | {"config_options": options}
            profile.write(config.args.PROFILES_DIR, config.profile_name, config.target_name, fields)

    def _stand_in_for_missing(self) -> None:
        """In read-only mode DuckDB creates no database, even in memory, so empty ones stand in."""
        credentials = self._adapter.config.credentials
        in_memory = credentials.path == _IN_MEMORY
        for database in (credentials, *(credentials.attach or ())):
            if (database.path == _IN_MEMORY and in_memory) or _is_there(database.path):
                continue
            name = os.path.basename(database.path).strip(":")
            database.path = os.path.join(tempfile.mkdtemp(), name)
            duckdb.connect(database.path).close()

    def _fetch(self, sql: str, limit: int) -> Table:
        connections = self._adapter.connections
        cursor = connections.get_thread_connection().handle.cursor()
        with connections.exception_handler(sql):
            duckdb_hooks.fetch_for(self._waiting, cursor, sql)
            relation = cursor.sql(sql)
            if relation is None:  # a statement with no result
                return Table([], [])
            columns = list(zip(relation.columns, map(str, relation.types), strict=True))
            readers = [_reader(kind) for kind in relation.types]
            picks = (
                duckdb.SQLExpression(f"#{n}").cast(kind) for n, (kind, _) in enumerate(readers, 1)
            )
            rows = relation.limit(limit).project(*picks).fetchall()
        return Table(
            columns,
            [
                [values.encode(read(value)) for (_, read), value in zip(readers, row, strict=True)]
                for row in rows
            ],
        )


def _reader(kind: Any) -> _Reader:
    """Return the type to fetch in place of kind, and what reads a value of that type."""
    fetched, read = _reader_of_values(kind)
    return fetched, lambda value: None if value is None else read(value)


def _reader_of_values(kind: Any) -> _Reader:
    match kind.id:
        case "list" | "array":
            item, read = _reader(kind.children[0][1])
            return duckdb.list_type(item), lambda items: [read(item) for item in items]
        case "struct" if all(name for name, _ in kind.children):
            fields = {name: _reader(field) for name, field in kind.children}
            return (
                duckdb.struct_type({name: field for name, (field, _) in fields.items()}),
                lambda struct: {name: read(struct[name]) for name, (_, read) in fields.items()},
            )
        case "map" if kind.children[0][1].id not in ("list", "array", "struct", "tuple", "map"):
            (key, read_key), (item, read) = (_reader(part) for _, part in kind.children)
            return (
                duckdb.map_type(key, item),
                lambda pairs: {read_key(key): read(item) for key, item in pairs.items()},
            )
    if from_text := _FROM_TEXT.get(str(kind)):
        return duckdb.dtype("varchar"), from_text
    return kind, lambda value: value  # exact as it is, unless it is a union, a variant or a tuple
