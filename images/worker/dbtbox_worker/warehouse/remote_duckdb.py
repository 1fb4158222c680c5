"""DuckDB with a login: on MotherDuck, over an object store, or with a secret for a plugin."""

from dbtbox_worker.link import Json
from dbtbox_worker.warehouse.duckdb import DuckDB
from dbtbox_worker.warehouse.remote import Remote


class RemoteDuckDB(Remote, DuckDB):
    """It logs in as any remote warehouse does, and reads rows and files as a local DuckDB does."""

    _fetch = DuckDB._fetch
    arrow = DuckDB.arrow

    def _log_in(self, fields: Json, proxy: str) -> None:
        fields["config_options"]["http_proxy"] = proxy
        super()._log_in(fields, proxy)
        self._prepare(fields)
