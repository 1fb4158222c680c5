"""A warehouse that seems to have production's tables wherever the job's target has none.

dbt compiles each node for the job's own target, and the names are changed on the way to the
warehouse. Working on the statement, and not on `ref`, also covers sources, the inputs of unit
tests, and the queries that macros run.
"""

from contextlib import AbstractContextManager
from typing import Any

from sqlglot.errors import TokenError

from dbtbox_worker.asif import interception
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.protocol import Relation
from dbtbox_worker.sql.statements import Key


class Redirector:
    """Each method that takes `stock` stands in for that one of dbt's."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.project = tables.project

    def active(self) -> AbstractContextManager[None]:
        """Put this between dbt's adapter and the warehouse."""
        return interception.installed(self.project, self)

    def direct(self) -> AbstractContextManager[None]:
        """Let this thread see the warehouse as it is."""
        return interception.through(None)

    def rewrite(self, sql: str, owner: Any = None) -> str:
        """Return sql with the names of the tables to read. owner is the node that it is of."""

        def name_for(key: Key) -> str | None:
            deferred = self._deferred(self.tables.at(key), owner)
            return deferred["sql"] if deferred else None

        try:
            with self.direct():
                return self.tables.reader.redirect(sql, name_for)
        except TokenError:  # the warehouse says it better
            return sql

    def send(self, stock: Any, sql: str, *args: Any, **kwargs: Any) -> Any:
        """Send a statement."""
        return stock(self.rewrite(sql, self.project.compiling), *args, **kwargs)

    def get_relation(self, stock: Any, database: str, schema: str, identifier: str) -> Any:
        """Look a relation up. It keeps the name that was asked for."""
        asked = self._relation(database, schema, identifier)
        if found := self._found_instead(asked):
            return asked.incorporate(type=found.type)
        return stock(database, schema, identifier)

    def get_columns(self, stock: Any, relation: Any) -> Any:
        """List a relation's columns."""
        return stock(self._found_instead(relation) or relation)

    def _deferred(self, node: Any, reader: Any) -> Relation | None:
        """As in dbt, `this` is never production's table."""
        production = self.project.production
        if not production or not node or (reader and reader.unique_id == node.unique_id):
            return None
        return production.instead(node, favor=self._favors(node))

    def _favors(self, _: Any) -> bool:
        return False

    def _found_instead(self, relation: Any) -> Any:
        production, node = self.project.production, self.tables.named(str(relation))
        deferred = self._deferred(node, self.project.compiling)
        return production and deferred and production.find(deferred)

    def _relation(self, database: str, schema: str, identifier: str) -> Any:
        parts = database or None, schema or None, identifier or None
        return self.project.adapter.Relation.create(
            *parts, quote_policy=self.project.config.quoting
        )
