"""A warehouse with no gateway. dbt parses with placeholders, and logs in when it first connects."""

from typing import Any

from dbtbox_worker import login, profile, values
from dbtbox_worker.link import Json
from dbtbox_worker.values import Table
from dbtbox_worker.warehouse.base import Warehouse

# Their drivers' cursors give exact values and the warehouse's types. dbt's tables guess both.
_PLAIN_CURSORS = ("redshift", "snowflake")


class Remote(Warehouse):
    """Snowflake, BigQuery, Databricks, Redshift, or an adapter that dbtbox doesn't know."""

    def arrow(self, sql: str) -> Any:
        """The statement goes as it is, with no limit put in."""
        from dbtbox_worker.dbt2.arrow import of_table

        with self.connection():
            return of_table(self._from_cursor(sql, None))

    def _acquired(self) -> None:
        self._log_in(*login.receive(self._link))

    def _log_in(self, fields: Json, proxy: str) -> None:
        config = self._adapter.config
        # A command that writes reads the profile again.
        profile.write(config.args.PROFILES_DIR, config.profile_name, config.target_name, fields)
        # In place, since the adapter and its connections already hold the object.
        config.credentials.__dict__ = vars(profile.credentials(type(config.credentials), fields))

    def _fetch(self, sql: str, limit: int) -> Table:
        from dbtbox_worker.sql.dialects import dialect_for  # sqlglot is slow to import
        from dbtbox_worker.sql.limit import with_limit

        sql = with_limit(sql, limit, dialect_for(self._adapter.type()))
        if self._adapter.type() not in _PLAIN_CURSORS:
            return super()._fetch(sql, limit)
        return self._from_cursor(self._adapter.connections._add_query_comment(sql), limit)

    def _from_cursor(self, sql: str, limit: int | None) -> Table:
        connections = self._adapter.connections
        _, cursor = connections.add_query(sql, auto_begin=False)
        described = cursor.description or []
        with connections.exception_handler(sql):
            rows = (cursor.fetchmany(limit) if limit else cursor.fetchall()) if described else []
        return Table(
            [(name, connections.data_type_code_to_name(code)) for name, code, *_ in described],
            [[values.encode(value) for value in row] for row in rows],
        )
