"""What stands between dbt-duckdb and DuckDB. It is on classes, as each command has its own."""

from collections.abc import Callable
from typing import Any

import duckdb
from dbt.adapters.duckdb.environments.local import DuckDBCursorWrapper, LocalEnvironment
from dbt.adapters.events.logging import AdapterLogger

from dbtbox_worker.warehouse.base import UnavailableError
from dbtbox_worker.warehouse.duckdb_files import Waiting, refuse_scratch_writes

_execute = DuckDBCursorWrapper.execute
_initialize_db = LocalEnvironment.initialize_db
_load_source = LocalEnvironment.load_source
_submit_python_job = LocalEnvironment.submit_python_job


def install(waiting: Waiting, may_write: Callable[[], bool], *, write: bool) -> None:
    """Replace the hooks of any earlier job in this process."""

    def initialize_db(*args: Any, **kwargs: Any) -> Any:
        conn = _initialize_db(*args, **kwargs)
        if write and not may_write():  # asked now that we hold the lock
            conn.close()
            raise UnavailableError
        return conn

    def execute(cursor: Any, sql: str, *args: Any, **kwargs: Any) -> Any:
        fetch_for(waiting, cursor, sql)
        if write:
            refuse_scratch_writes(sql)
        return _execute(cursor, sql, *args, **kwargs)

    def submit_python_job(env: Any, handle: Any, model: Any, code: str) -> Any:
        fetch_for(waiting, handle.cursor(), code)
        return _submit_python_job(env, handle, model, code)

    def load_source(env: Any, plugin: str, source: Any) -> Any:
        if write or (plugin in env._plugins and env.creds.path == ":memory:"):
            waiting.fetch_for(str(source.as_dict()))
            return _load_source(env, plugin, source)
        return AdapterLogger("DuckDB").warning(
            f"A READ_ONLY job can't load the source {source.table_name()} with its plugin, "
            "so it reads the table that the last build loaded."
        )

    DuckDBCursorWrapper.execute = execute
    LocalEnvironment.initialize_db = staticmethod(initialize_db)
    LocalEnvironment.submit_python_job = submit_python_job
    LocalEnvironment.load_source = load_source


def fetch_for(waiting: Waiting, cursor: Any, text: str) -> None:
    """Fetch the files that a statement or a Python model is about to read."""

    def views() -> dict[str, str]:
        query = (
            "select regexp_extract(lower(view_name), '\\w+'), string_agg(sql, ';') "
            "from duckdb_views() where not internal group by 1"
        )
        own: duckdb.DuckDBPyConnection
        with cursor.cursor() as own:  # outside dbt's transaction
            return dict(own.execute(query).fetchall())

    waiting.fetch_for(text, views)
