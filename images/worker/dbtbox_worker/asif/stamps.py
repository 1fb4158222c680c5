"""Stamps, which change when a table's rows do, whoever changed them.

dbtbox is not the only writer: plain dbt rebuilds tables, loaders fill sources, and a DuckDB file
can be swapped for another. So a fingerprint is believed only while the stamps agree with it.

DuckDB and Postgres keep no version of a table, so there a stamp is made from its rows. Reading all
of a large table costs more than most queries over it, and nothing less would show every change.
"""

from functools import cached_property
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.asif.code import digest
from dbtbox_worker.project import Project
from dbtbox_worker.sql.literals import literal, standard_literal

# In place of a stamp that would cost too much. It vouches for nothing.
UNCHECKED = "unchecked"

# Either takes about as long to read as dbt takes to compile a model or two.
_MAX_DUCKDB_BYTES = 32 << 20  # of its rows as text
_MAX_POSTGRES_BYTES = 8 << 20
_FIRST_ROWS = 256  # they give the width of a DuckDB table's rows
_MAX_VIEWS = 1_000_000
# Databricks adds these to a Delta table's history by itself. They change no row.
_UPKEEP = ("OPTIMIZE", "VACUUM START", "VACUUM END")


def is_view(node: Any) -> bool:
    """Report whether a node's rows follow its parents' tables after it is built."""
    return getattr(node.config, "materialized", "") == "view"


class Stamps:
    """The warehouse at one moment. Each relation is read at most once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._stamps: dict[str, str | None] = {}

    def of(self, node: Any) -> str | None:
        """Return a node's stamp, UNCHECKED, or None if its relation is missing or has none."""
        if node.unique_id not in self._stamps:
            reader = {
                "bigquery": self._bigquery,
                "databricks": self._databricks,
                "duckdb": self._duckdb,
                "postgres": self._postgres,
                "snowflake": self._snowflake,
            }
            read = reader.get(self._project.kind)
            try:
                found = read and node.resource_type != "function" and read(node)
            except DbtRuntimeError:
                found = None
            stamp = UNCHECKED if found is UNCHECKED else digest(found)
            self._stamps[node.unique_id] = stamp if found else None
        return self._stamps[node.unique_id]

    def _bigquery(self, node: Any) -> Any:
        """Rows change without `modified` in a streaming buffer, and in any other kind of table."""
        adapter = self._project.adapter  # after a build, not the one that the warehouse knows
        if adapter.connections.get_if_exists() is None:
            adapter.acquire_connection("dbtbox")
        with adapter.connections.exception_handler(node.unique_id):
            table = adapter.connections.get_bq_table(node.database, node.schema, node.identifier)
        if table.streaming_buffer or table.external_data_configuration or "*" in node.identifier:
            return None
        stamp = [str(table.created), str(table.modified), table.num_rows]
        return table.table_type == ("VIEW" if is_view(node) else "TABLE") and stamp

    def _databricks(self, node: Any) -> Any:
        """Each write to a Delta table is a new version, and a table made anew has a new id."""
        fetch, relation = self._project.warehouse.fetch, node.relation_name
        if is_view(node):
            [[definition]] = fetch(f"show create table {relation}", 1).rows
            return definition.startswith("CREATE VIEW") and definition
        [detail] = fetch(f"describe detail {relation}", 1).records()
        if detail["format"] != "delta":
            return None
        history = fetch(f"describe history {relation} limit 20", 20).records()
        writes = [int(entry["version"]) for entry in history if entry["operation"] not in _UPKEEP]
        return writes and [detail["id"], max(writes)]

    def _duckdb(self, node: Any) -> Any:
        name = f"{node.database}.{node.schema}.{node.identifier}".lower()
        if is_view(node):
            return self._views.get(name)
        if node.resource_type == "source" and name in self._views:
            return UNCHECKED  # its few rows may come from very many
        first_row, relation = self._project.warehouse.first_row, node.relation_name
        hashed = "count(*), sum(hash(__dbtbox_row))"
        columns, size, *rows = first_row(
            f"select typeof(any_value(__dbtbox_row)), sum(strlen(__dbtbox_row::text)), {hashed} "
            f"from (select * from {relation} limit {_FIRST_ROWS}) as __dbtbox_row"
        )
        if rows[0] < _FIRST_ROWS:
            return [columns, rows]
        most = _MAX_DUCKDB_BYTES * _FIRST_ROWS // int(size)
        if _has_limit(node) and first_row(f"select 1 from {relation} limit 1 offset {most}"):
            return UNCHECKED
        return [columns, first_row(f"select {hashed} from {relation} as __dbtbox_row")]

    @cached_property
    def _views(self) -> dict[str, str]:
        query = (
            "select lower(concat_ws('.', database_name, schema_name, view_name)), sql "
            "from duckdb_views() where not internal"
        )
        return dict(self._project.warehouse.fetch(query, _MAX_VIEWS).rows)

    def _postgres(self, node: Any) -> Any:
        fetch, name = self._project.warehouse.fetch, standard_literal(node.relation_name)
        found = fetch(
            "select relkind::text, oid::bigint, relfilenode::bigint, pg_relation_size(oid), "
            "relhassubclass, pg_get_viewdef(oid), "
            "(select array_agg(attname || ' ' || atttypid order by attnum)"
            " from pg_attribute where attrelid = c.oid)::text "
            f"from pg_class as c where oid = to_regclass({name})",
            1,
        ).rows
        if not found:
            return None
        kind, oid, file, size, has_heirs, definition, columns = found[0]
        if is_view(node):
            return kind == "v" and [oid, definition]
        if kind not in ("r", "m"):  # its rows are kept somewhere else
            return None
        if has_heirs or (_has_limit(node) and size > _MAX_POSTGRES_BYTES):
            return UNCHECKED  # the size leaves out the tables that inherit from it
        # Each version of a row holds the id of the transaction that wrote it.
        rows = fetch(f"select count(*), sum(xmin::text::bigint) from {node.relation_name}", 1).rows
        return [oid, file, columns, rows]

    def _snowflake(self, node: Any) -> Any:
        """`last_altered` moves with each write to a table, and with each change to a view."""
        from dbtbox_worker.sql import identifiers  # sqlglot is slow to import
        from dbtbox_worker.sql.statements import Reader

        database, schema, table = Reader("snowflake", node.database).key(node.relation_name)
        found = self._project.warehouse.fetch(
            "select table_type, date_part(epoch_nanosecond, created)::text, "
            "date_part(epoch_nanosecond, last_altered)::text, row_count::text "
            f"from {identifiers.spell(database, 'snowflake')}.information_schema.tables "
            f"where table_schema = {literal(schema, 'snowflake')} "
            f"and table_name = {literal(table, 'snowflake')} "
            "and coalesce(is_iceberg, 'NO') = 'NO'",  # others can write an Iceberg table's files
            1,
        ).rows
        return found and found[0][0] == ("VIEW" if is_view(node) else "BASE TABLE") and found


def _has_limit(node: Any) -> bool:
    """To inline a seed is to parse its file, which at any size is slower than reading its table."""
    return bool(node.resource_type != "seed")
