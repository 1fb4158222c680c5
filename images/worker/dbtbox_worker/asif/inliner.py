"""A warehouse that seems to hold a build of the working tree, from scratch.

dbt compiles each node just as it would for a build. On the way to the warehouse, each table that
can't be trusted is replaced by a CTE of its node's SQL.
"""

import copy
import graphlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import networkx
from dbt_common.exceptions import DbtRuntimeError
from sqlglot.errors import TokenError

from dbtbox_worker.asif import gaps, interception
from dbtbox_worker.asif.inputs import Policy, Read
from dbtbox_worker.asif.redirector import Redirector
from dbtbox_worker.asif.stamps import is_view
from dbtbox_worker.asif.tables import Tables, has_table
from dbtbox_worker.protocol import Inlining, Relation
from dbtbox_worker.relations import query_columns
from dbtbox_worker.seeds import seed_query
from dbtbox_worker.sql.statements import Key
from dbtbox_worker.values import Table


class Query(NamedTuple):
    """SQL that still lacks the CTEs that it reads."""

    sql: str
    needs: list[str]  # their ids


class Inliner(Redirector):
    """Rewrites statements, and keeps an account of what it did. It is safe for dbt's threads."""

    def __init__(self, tables: Tables, policy: Policy) -> None:
        super().__init__(tables)
        self.policy = policy
        self._lock = threading.RLock()
        self._side_effects = gaps.SideEffects(tables)
        self._compiled: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self._bodies: dict[str, Query] = {}
        self._trusted: set[str] = set()
        self._refreshed: set[str] = set()
        self._gaps: dict[tuple[str, str], None] = {}

    def query(self, node: Any) -> str:
        """Return a query for the rows that a build would put in a node's table."""
        with self._lock, self.direct():
            return self._with_ctes(self._body(node.unique_id))

    def compiled(self, node: Any) -> Any:
        """Return a copy of a node, as the build would compile it."""
        with self._lock:
            if node.unique_id not in self._compiled:
                self._compiled[node.unique_id] = self._compile(node)
            return self._compiled[node.unique_id]

    def compile(self, node: Any) -> str:
        """Return a node's SQL as the build would render it, still to be rewritten."""
        return str(self.compiled(node).compiled_code)

    def rewrite(self, sql: str, owner: Any = None) -> str:
        """Return statements that give sql's answer as if built. owner is the node they are of."""
        with self._lock, _readable(), self.direct():
            return "\n;\n".join(
                self._with_ctes(self._redirect(statement, owner))
                for statement in self.tables.reader.split(sql)
            )

    def fetch(self, sql: str, limit: int) -> Table:
        """Return the first rows of sql as if built."""
        with self.direct():
            return self.project.warehouse.fetch(self.rewrite(sql), limit)

    def inlined(self) -> list[Any]:
        """Return the nodes whose SQL has so far stood in for their tables."""
        nodes = self.project.manifest.nodes
        return [nodes[unique_id] for unique_id in sorted(self._bodies) if unique_id in nodes]

    def has_inlined(self, node: Any) -> bool:
        """Report whether a statement so far has had the node's SQL in place of its table."""
        return node.unique_id in self._bodies

    def name_gap(self, node: Any, reason: str) -> None:
        """Record a way in which the answer may differ from a build's."""
        self._gaps[node.unique_id, reason] = None

    def gaps_of(self, node: Any) -> list[str]:
        """Return what has been recorded for one node."""
        return [reason for unique_id, reason in self._gaps if unique_id == node.unique_id]

    def report(self) -> Inlining:
        """Return the account. What can't be vouched for is a warning too."""
        for unique_id, reason in self._gaps:
            self.project.events.warn(f"{unique_id} is not as if built: {reason}.")
        return {
            "inlined": [node.unique_id for node in self.inlined()],
            "trusted": sorted(self._trusted),
            "fully_refreshed": sorted(self._refreshed),
            "not_inlined": [{"unique_id": i, "reason": why} for i, why in sorted(self._gaps)],
        }

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put this between dbt's adapter and the warehouse."""
        with super().active():
            try:
                yield
            finally:
                self.report()  # a gap may be the cause of an error

    def get_relation(self, stock: Any, database: str, schema: str, identifier: str) -> Any:
        """Look a relation up. One that is inlined seems to be there."""
        relation, reader = self._relation(database, schema, identifier), self.project.compiling
        with self._lock:
            node = self.tables.filling(relation.render())
            if node and _is_incremental_self(node, reader):
                return relation.incorporate(type="table") if self._this(node) else None
            if node and self._inlines(node, reader):
                return relation.incorporate(type="view" if is_view(node) else "table")
        return super().get_relation(stock, database, schema, identifier)

    def get_columns(self, stock: Any, relation: Any) -> Any:
        """List a relation's columns. One that is inlined has its query's."""
        with self._lock:
            node = self.tables.filling(str(relation))
            if node and (cte := self._cte_for(node, self.project.compiling)):
                adapter, query = self.project.adapter, self._with_ctes(self._body(cte))
                if self.project.kind == "bigquery":  # whose columns have fields and a mode
                    return adapter.get_columns_in_select_sql(f"select * from (\n{query}\n) limit 0")
                return [adapter.Column(*each) for each in query_columns(self.project, query)]
        return super().get_columns(stock, relation)

    def _compile(self, node: Any) -> Any:
        own = copy.deepcopy(node)
        own.compiled = own.extra_ctes_injected = False
        with interception.through(self):
            return self.project.compile(own)

    def _this(self, node: Any) -> str | None:
        """Return the id of a CTE for an incremental model's old table. None is a full refresh."""
        self._refreshed.add(node.unique_id)
        return None

    def _cte_for(self, node: Any, reader: Any) -> str | None:
        if _is_incremental_self(node, reader) and (this := self._this(node)):
            return this
        return str(node.unique_id) if self._inlines(node, reader) else None

    def _inlines(self, node: Any, reader: Any) -> bool:
        """Decide how `reader` gets a node's rows, and account for it if they are the table's."""
        if reader is not None and self._is_built_after(node, reader):
            own = node.unique_id == reader.unique_id
            what = "its own table (`this`)" if own else f"{node.name}, built after it"
            self.name_gap(reader, f"it reads {what}, as that is now")
            return False
        if self.policy(node) is not Read.INLINE:
            self._trusted.add(node.unique_id)
            return False
        if reason := gaps.why_not_inlined(node):
            self.name_gap(node, f"{reason}, so its table was read as it is now")
        return not reason

    def _deferred(self, node: Any, reader: Any) -> Relation | None:
        if node and has_table(node) and self.policy(node) is Read.OWN:
            return None
        return super()._deferred(node, reader)

    def _favors(self, node: Any) -> bool:
        return has_table(node) and self.policy(node) is Read.PRODUCTION

    def _is_built_after(self, node: Any, reader: Any) -> bool:
        return (
            has_table(reader)
            and node.unique_id not in reader.depends_on_nodes
            and networkx.has_path(self.project.graph.graph, reader.unique_id, node.unique_id)
        )

    def _name(self, cte: str) -> str:
        # The number keeps apart two nodes with one alias. Postgres cuts names at 63 bytes.
        short = re.sub(r"(?a)[^0-9a-zA-Z]", "_", cte.split(".", 2)[-1])[:40]
        return self._names.setdefault(cte, f"__dbtbox_{len(self._names)}_{short}")

    def _redirect(self, sql: str, owner: Any) -> Query:
        needs: dict[str, None] = {}

        def name_for(key: Key) -> str | None:
            node = self.tables.at(key)
            if node and has_table(node) and (cte := self._cte_for(node, owner)):
                needs[cte] = None
                return self._name(cte)
            deferred = self._deferred(node, owner)
            return deferred["sql"] if deferred else None

        if owner is not None and self.tables.reader.reads_catalogue(sql):
            self.name_gap(owner, "it inspects the warehouse, which has the tables as they are now")
        if owner is not None:
            self._name_stand_ins(owner)
        for maker, reason in self._side_effects.read_by(sql):
            if not has_table(maker) or self.policy(maker) is Read.INLINE:
                self.name_gap(maker, reason)
        return Query(self.tables.reader.redirect(sql, name_for), list(needs))

    def _name_stand_ins(self, reader: Any) -> None:
        """A source may be a seed's table on this target, and another table in production."""
        production, sources = self.project.production, self.project.manifest.sources
        for source in filter(None, map(sources.get, reader.depends_on_nodes)):
            filler = self.tables.node(source.unique_id)
            if production and has_table(filler) and (real := production.elsewhere(source, filler)):
                self.name_gap(reader, f"it was given {filler.name}, where production reads {real}")

    def _body(self, cte: str) -> Query:
        if cte not in self._bodies:
            self._bodies[cte] = self._define(cte)
        return self._bodies[cte]

    def _define(self, cte: str) -> Query:
        node = self.project.manifest.nodes[cte]
        for reason in gaps.left_out(node):
            self.name_gap(node, reason)
        if node.resource_type == "seed" and node.root_path is None:  # of a saved manifest
            return Query(f"select * from {node.relation_name}", [])
        if node.resource_type == "seed":
            return Query(seed_query(self.project, node), [])
        if node.config.materialized == "incremental":
            self._refreshed.add(cte)
        return self._select(node, self.compile(node))

    def _select(self, node: Any, sql: str) -> Query:
        with _readable(node):
            sql = "\n;\n".join(self.tables.reader.split(sql))
            return self._redirect(self._under_contract(node, sql), node)

    def _under_contract(self, node: Any, sql: str) -> str:
        """A model with a contract is inserted into a table of the declared columns."""
        if not node.contract.enforced or is_view(node):
            return sql
        adapter, casts = self.project.adapter, []
        for column in node.columns.values():
            name = adapter.quote(column.name) if column.quote else column.name
            kind = adapter.Column.translate_type(column.data_type or "")
            casts.append(f"cast({name} as {kind}) as {name}")
        return f"select {', '.join(casts)} from (\n{sql}\n) as __dbtbox_model"

    def _with_ctes(self, query: Query) -> str:
        needs, pending = dict[str, list[str]](), list(query.needs)
        while pending:
            if (cte := pending.pop()) not in needs:
                needs[cte] = self._body(cte).needs
                pending += needs[cte]
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as cycle:
            loop = " -> ".join(cycle.args[1])
            raise DbtRuntimeError(f"These read each other's tables in a loop: {loop}.") from None
        ctes = [(self._name(cte), self._bodies[cte].sql) for cte in order]
        return self.tables.reader.prepend(query.sql, ctes)


def _is_incremental_self(node: Any, reader: Any) -> bool:
    is_self = reader is not None and reader.unique_id == node.unique_id
    return is_self and node.config.materialized == "incremental"


@contextmanager
def _readable(node: Any = None) -> Iterator[None]:
    try:
        yield
    except TokenError as error:
        failure = DbtRuntimeError("The SQL has an unclosed quote or comment.")
        if node is not None:
            failure.add_node(node)
        raise failure from error
