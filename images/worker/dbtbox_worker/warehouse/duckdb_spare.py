"""A DuckDB instance that is made while the container waits, since making one is most of a preview.

It can't have the database yet, which would keep builds out. So it is opened on an empty file of the
same name, and the database takes that one's place when dbt connects.
"""

import os
import tempfile
from contextlib import suppress
from typing import Any

import duckdb

from dbtbox_worker.link import Json

# The host's own options. Any other could depend on the file that the instance was opened with.
_OPTIONS = {
    "access_mode",
    "autoinstall_known_extensions",
    "extension_directory",
    "max_temp_directory_size",
    "memory_limit",
    "temp_directory",
}

_connect = duckdb.connect
_spare: tuple[str, Json, duckdb.DuckDBPyConnection] | None = None


def make(path: str, options: Json) -> duckdb.DuckDBPyConnection:
    """Get ready for one connection with these arguments, if possible. Return any empty database."""
    global _spare
    reads_file = os.path.isabs(path) and options.get("access_mode") == "read_only"
    if not reads_file or options.keys() - _OPTIONS:
        return _connect()
    if _spare is None or _spare[:2] != (path, options):
        with tempfile.TemporaryDirectory() as folder:
            empty = os.path.join(folder, os.path.basename(path))
            _connect(empty).close()
            _spare = path, dict(options), _connect(empty, config=options)
        vars(duckdb)["connect"] = _connect_with_spare
    return _spare[2].cursor()


def _connect_with_spare(*args: Any, **kwargs: Any) -> duckdb.DuckDBPyConnection:
    global _spare
    if _spare and args == _spare[:1] and kwargs == {"read_only": False, "config": _spare[1]}:
        (path, _, conn), _spare = _spare, None
        with suppress(duckdb.Error):  # the usual way then gives the usual message
            ((name,),) = conn.execute("select current_database()").fetchall()
            file, alias = path.replace("'", "''"), name.replace('"', '""')
            return conn.execute(f"attach or replace '{file}' as \"{alias}\" (read_only)")
        conn.close()
    return _connect(*args, **kwargs)
