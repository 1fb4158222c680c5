"""dbt 2.0's questions to the catalogue, where the job reads other tables than those it names.

On dbt 1.x the adapter's own methods are intercepted. Here they arrive as SQL, and are turned back
into calls of those methods. A question that is not recognised goes on as any other statement, and
an answer as if built then says that its node inspects the warehouse.
"""

import re
from typing import Any

from dbtbox_worker import relations
from dbtbox_worker.asif import interception
from dbtbox_worker.dbt2 import arrow, limits
from dbtbox_worker.project import Project
from dbtbox_worker.values import Table

_COMMENT = re.compile(r"^/\*.*?\*/|/\*((?!\*/).)*\*/$", re.DOTALL)


def _pattern(text: str) -> re.Pattern[str]:
    """<name> stands for a string literal."""
    return re.compile(re.sub(r"(?<!\?P)<(\w+)>", r"'(?P<\1>(?:[^']|'')*)'", text), re.IGNORECASE)


_LISTINGS = (
    _pattern(
        r"select table_catalog, table_schema, table_name, table_type "
        r"from information_schema\.tables where table_schema = <schema>"
        r"( and lower\(table_catalog\) = lower\(<database>\))?"
    ),
    _pattern(r"select <database> as database, tablename as name, schemaname as schema, .*"),
    _pattern(r"show objects in schema (?P<database>)\S+ limit \d+.*"),
)
# Each warehouse's question whether a relation exists, with its words for a table and a view.
_EXISTS = {
    _pattern(
        r"select table_type as type from information_schema\.tables "
        r"where table_schema = <schema> and table_name = <name>"
    ): {"table": "BASE TABLE", "view": "VIEW"},
    _pattern(
        r"select 'table' as type from pg_tables where schemaname = <schema> and tablename = <name> "
        r"union all select 'view' as type from pg_views .* from pg_matviews .*"
    ): {"table": "table", "view": "view", "materialized_view": "materialized_view"},
}
_SHOW_OBJECT = _pattern(r"show objects like <name> in schema (?P<database>\S+)\.(?P<schema>\S+)")
_OBJECT_FIELDS = [(name, "text") for name in ("kind", "is_dynamic", "is_iceberg", "is_transient")]
_DESCRIBED_FIELDS = [(name, "text") for name in ("name", "type", "null?", "comment")]
_DESCRIBE_TABLE = re.compile(r"describe table (\S+?)\.(\S+?)\.(\S+?);?", re.IGNORECASE)
_COLUMNS = _pattern(
    r"select column_name, data_type, character_maximum_length, numeric_precision, numeric_scale "
    r"from \S*information_schema\.columns where table_name = <name> "
    r"(and (lower\()?table_schema\)? = <schema> )?(and lower\(table_catalog\) = <database> )?"
    r"order by ordinal_position"
)
_COLUMN_FIELDS = [
    ("column_name", "text"),
    ("data_type", "text"),
    ("character_maximum_length", "integer"),
    ("numeric_precision", "integer"),
    ("numeric_scale", "integer"),
]
_DESCRIBE = re.compile(r'describe ((?:"(?:[^"]|"")+"\.?|\w+\.?)+);?', re.IGNORECASE)

# How a unit test learns its model's types, where dbt can't ask for them in another way.
_TEMPORARY_NAME = r'(?:\S+\.)?"?(?P<name>[^\s".]+__dbt_tmp\d*)"?'
_TEMPORARY = re.compile(
    rf"create (?:or replace )?temporary table {_TEMPORARY_NAME}\s+as\s+\((?P<query>.*)\)\s*;?",
    re.DOTALL,
)
_ABOUT_TEMPORARY = re.compile(
    rf"(describe table|drop table if exists) {_TEMPORARY_NAME}( cascade)?;?"
)
_NOTHING = Table([], [])


class NotListedError(Exception):
    """dbt is refused a schema's relations, so that it asks for the one that it wants."""


def without_comment(sql: str) -> str:
    """Return a statement without the comment that dbt puts before or after it."""
    return _COMMENT.sub("", sql.strip()).strip()


def refuse_listing(sql: str) -> None:
    """Raise if a statement lists a schema's relations."""
    if _listing(" ".join(sql.split())):
        raise NotListedError(limits.LISTING.error())


def _listing(sql: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(sql) for pattern in _LISTINGS)), None)


class Lookups:
    """Those of one node's template."""

    def __init__(self, project: Project, incremental: bool | None) -> None:
        self._project = project
        self._incremental = incremental
        self._temporary: dict[str, relations.Columns] = {}
        self._database = ""  # of the last listing, since the question that follows names none

    def answer(self, sql: str) -> Any:
        """Return a table, or None if the statement is to be sent."""
        written = without_comment(sql)
        sql = " ".join(written.split())
        if (table := self._of_temporary(written, sql)) is not None:
            return arrow.of_table(table)
        # Snowflake's driver tells a missing schema by a code, which the relay doesn't pass on.
        as_it_is = interception.current() is None and self._incremental is None
        if as_it_is and self._project.kind != "snowflake":
            return None
        if listing := _listing(sql):
            self._database = _unquoted(listing["database"])
        refuse_listing(sql)
        for pattern, words in _EXISTS.items():
            if asked := pattern.fullmatch(sql):
                kind = self._kind(_unquoted(asked["schema"]), _unquoted(asked["name"]))
                rows = [[words.get(kind, words["table"])]] if kind else []
                return arrow.of_table(Table([("type", "text")], rows))
        if asked := _SHOW_OBJECT.fullmatch(sql):
            self._database = asked["database"].strip('"')
            kind = self._kind(asked["schema"].strip('"'), _unquoted(asked["name"]))
            row = ["VIEW" if kind == "view" else "TABLE", "NY"[kind == "dynamic_table"], "N", "N"]
            return arrow.of_table(Table(_OBJECT_FIELDS, [row] if kind else []))
        if asked := _COLUMNS.fullmatch(sql):
            columns = self._columns(*(_unquoted(asked[p]) for p in ("database", "schema", "name")))
            rows = [
                [c.name, c.dtype, c.char_size, c.numeric_precision, c.numeric_scale]
                for c in columns
            ]
            return arrow.of_table(Table(_COLUMN_FIELDS, rows))
        if self._project.kind == "snowflake" and (asked := _DESCRIBE_TABLE.fullmatch(sql)):
            rows = [[c.name, c.data_type, "Y", ""] for c in self._columns(*asked.groups())]
            return arrow.of_table(Table(_DESCRIBED_FIELDS, rows))
        return None

    def rewritten(self, sql: str) -> str | None:
        """Return a DESCRIBE of a table as one of the query that stands for it, or else None."""
        redirector = interception.current()
        asked = _DESCRIBE.fullmatch(without_comment(sql))
        if not (redirector and asked):
            return None
        return (
            f"describe {redirector.rewrite(f'select * from {asked[1]}', self._project.compiling)}"
        )

    def _of_temporary(self, written: str, sql: str) -> Table | None:
        """A READ_ONLY job can make no table, so an empty query gives the columns of that one."""
        if self._project.kind != "duckdb" and (made := _TEMPORARY.fullmatch(written)):
            self._temporary[made["name"]] = relations.query_columns(self._project, made["query"])
            return _NOTHING
        asked = _COLUMNS.fullmatch(sql) or _ABOUT_TEMPORARY.fullmatch(sql)
        if not asked or not (columns := self._temporary.get(asked["name"])):
            return None
        if sql.startswith("describe"):
            return Table(_DESCRIBED_FIELDS, [[name, kind, "Y", ""] for name, kind in columns])
        if sql.startswith("drop"):
            return _NOTHING
        return Table(_COLUMN_FIELDS, [[name, kind, None, None, None] for name, kind in columns])

    def _kind(self, schema: str, name: str) -> str:
        project, node = self._project, self._project.compiling
        asked = f"{schema}.{name}".lower()
        if self._incremental is not None and asked == f"{node.schema}.{node.identifier}".lower():
            return "table" if self._incremental else ""
        database = self._database or project.config.credentials.database
        with project.warehouse.connection():
            found = project.adapter.get_relation(database, schema, name)
        return str(found.type or "table") if found else ""

    def _columns(self, database: str, schema: str, name: str) -> list[Any]:
        project = self._project
        relation = project.adapter.Relation.create(
            database or project.config.credentials.database, schema, name
        )
        with project.warehouse.connection():
            return list(project.adapter.get_columns_in_relation(relation))


def _unquoted(literal: str | None) -> str:
    return (literal or "").replace("''", "'")
