"""A warehouse that seems to hold a build with no full refresh.

An incremental model then adds to its old table, and a seed is loaded into its old columns. Both
can fail where a build from scratch would not.
"""

import re
from collections.abc import Callable
from typing import Any

from dbt.context.providers import generate_runtime_model_context
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.asif.checks import CheckError
from dbtbox_worker.asif.inliner import Inliner, Query
from dbtbox_worker.asif.tables import unique_key
from dbtbox_worker.relations import Columns, query_columns, quote
from dbtbox_worker.sql.literals import literal

# A query for the rows that a node's table has before the run, or None if it has none.
OldTable = Callable[[Any], str | None]

_OLD, _BATCH = "#old", "#batch"
_DEFAULT_STRATEGY = {
    **dict.fromkeys(("duckdb", "postgres", "redshift"), "delete+insert"),
    **dict.fromkeys(("bigquery", "databricks", "snowflake"), "merge"),
    **dict.fromkeys(("spark", "trino"), "append"),
}
# With one of these, a run does more than replace rows by their key.
_REFINEMENTS = re.compile(r"merge_\w+|(incremental_)?predicates|\w*matched_\w+")
_COLUMN = re.compile(r'\w+|"[^"]+"|`[^`]+`')
_REFRESH = "A build with --full-refresh would replace the table."


def is_incremental(node: Any) -> bool:
    """Report whether a run adds to the node's table."""
    return node.config.get("materialized") == "incremental" and not node.config.full_refresh


class NextRun(Inliner):
    """`fresh` is the same project from scratch."""

    def __init__(self, fresh: Inliner, old_table: OldTable) -> None:
        super().__init__(fresh.tables, fresh.policy)
        self._fresh = fresh
        self._old_table = old_table
        self._is_exact = fresh.project.kind not in ("bigquery", "databricks", "duckdb")

    def _this(self, node: Any) -> str | None:
        return f"{node.unique_id}{_OLD}" if is_incremental(node) else super()._this(node)

    def _define(self, cte: str) -> Query:
        node = self.project.manifest.nodes[cte.removesuffix(_OLD).removesuffix(_BATCH)]
        if cte.endswith(_OLD):  # a new model's second run must work too
            return Query(self._old_table(node) or self._fresh.query(node), [])
        if cte.endswith(_BATCH):
            return self._select(node, self.compile(node))
        if is_incremental(node):
            return self._added_to(node)
        if node.resource_type == "seed" and not node.config.full_refresh and self._old_table(node):
            return self._reloaded(node, super()._define(cte))
        return super()._define(cte)

    def _added_to(self, node: Any) -> Query:
        old_id, batch_id = node.unique_id + _OLD, node.unique_id + _BATCH
        old, batch = self._columns(node, old_id), self._columns(node, batch_id)
        strategy, key = self._strategy(node), unique_key(node)
        final = self._after_schema_change(node, old, batch)
        if strategy == "append":
            key = []
        rows = self._name(batch_id)
        for side in (old_id, batch_id) if key else ():
            keys = Query(f"select {', '.join(key)} from {self._name(side)}", [side])
            if side == batch_id or node.config.on_schema_change in ("ignore", "fail", None):
                self._bound(node, keys)
        refined = any(_REFINEMENTS.fullmatch(k) and v for k, v in node.config.to_dict().items())
        if refined or strategy not in ("append", "delete+insert", "merge"):
            self.name_gap(node, "dbtbox can't work out which rows its incremental run replaces")
        elif self._old_table(node):
            if strategy == "merge" and key and all(map(_COLUMN.fullmatch, key)):
                self._check_merge(node, key, [old_id, batch_id])
            kept = f"select {self._as(node, old, final)} from {self._name(old_id)} as __old"
            added = f"select {self._as(node, batch, final)} from {rows}"
            return Query(f"{kept}{_unless_in(key, rows)}\nunion all {added}", [old_id, batch_id])
        return self._select(node, self._fresh.compile(node))

    def _strategy(self, node: Any) -> str:
        project, named = self.project, node.config.incremental_strategy
        if project.kind in ("duckdb", "postgres", "redshift", "snowflake"):  # dbt's own check
            context = generate_runtime_model_context(node, project.config, project.manifest)
            try:
                project.adapter.get_incremental_strategy_macro(context, named)
            except DbtRuntimeError as exc:
                raise CheckError(node, str(exc.msg)) from None
        default = _DEFAULT_STRATEGY.get(project.kind, "")
        return default if named in (None, "default") else str(named)

    def _after_schema_change(self, node: Any, old: Columns, batch: Columns) -> Columns:
        """Return the table's columns once dbt has applied `on_schema_change`."""
        rule, before, after = node.config.on_schema_change, dict(old), dict(batch)
        added = [(name, kind) for name, kind in batch if name not in before]
        removed = [name for name in before if name not in after]
        retyped = [n for n, kind in old if _unsized(after.get(n, kind)) != _unsized(kind)]
        if rule == "fail" and (added or removed or retyped):
            lists = {"added": list(dict(added)), "removed": removed, "retyped": retyped}
            told = "; ".join(
                f"{what}: {', '.join(names)}" for what, names in lists.items() if names
            )
            raise CheckError(
                node, f"on_schema_change is 'fail', and its columns change ({told}). {_REFRESH}"
            )
        if rule == "sync_all_columns":
            return [*((name, after[name]) for name in before if name in after), *added]
        old = [(n, after[n] if _is_wider(after.get(n, ""), kind) else kind) for n, kind in old]
        if rule == "append_new_columns":
            return [*old, *added]
        if lost := [name for name in removed if not self._find(name, batch)]:
            told = f"its table has {', '.join(lost)}, which its query lacks"
            raise CheckError(node, f"on_schema_change is 'ignore', and {told}. {_REFRESH}")
        return old

    def _check_merge(self, node: Any, key: list[str], needs: list[str]) -> None:
        old, batch = map(self._name, needs)
        by = ", ".join(key)
        twice = f"(select {by} from {batch} group by {by} having count(*) > 1)"
        count = f"select count(*) from {old} as __old{_unless_in(key, twice, 'exists')}"
        if int(self.project.warehouse.fetch(self._with_ctes(Query(count, needs)), 1).rows[0][0]):
            if self.project.kind != "duckdb":
                raise CheckError(node, f"Its merge has several new rows for one {by}.")
            self.name_gap(node, f"its merge picks any one of several new rows for a {by}")

    def _reloaded(self, node: Any, seed: Query) -> Query:
        old = self._columns(node, node.unique_id + _OLD)
        new = query_columns(self.project, seed.sql)
        if self.project.kind == "bigquery":  # which makes the table anew
            return seed
        if self.project.kind == "duckdb" and node.config.get("fast", True):  # it copies by position
            if len(old) != len(new):
                raise CheckError(
                    node, f"Its file has {len(new)} columns, and its table {len(old)}. {_REFRESH}"
                )
            names = ", ".join(quote(self.project, name) for name, _ in old)
            seed = Query(f"select * from (\n{seed.sql}\n) as __file ({names})", [])
            new = [(name, kind) for (name, _), (_, kind) in zip(old, new, strict=True)]
        if added := [name for name, _ in new if not self._find(name, old)]:
            raise CheckError(node, f"Its table has no column {', '.join(added)}. {_REFRESH}")
        return Query(f"select {self._as(node, new, old)} from (\n{seed.sql}\n) as __seed", [])

    def _as(self, node: Any, have: Columns, final: Columns) -> str:
        """Return a select list that puts rows with the columns `have` in a table of `final`."""
        picks = []
        for name, kind in final:
            quoted, own = quote(self.project, name), self._find(name, have)
            if own and own != kind and is_incremental(node):
                self._check_assignable(node, name, own, kind)
            value = quoted if own == kind else f"cast({quoted if own else 'null'} as {kind})"
            picks.append(f"{value} as {quoted}")
        return ", ".join(picks)

    def _check_assignable(self, node: Any, name: str, own: str, kind: str) -> None:
        """An insert converts fewer types than a cast does, except on DuckDB."""
        if self.project.kind == "postgres":
            source, target = (f"{literal(each, 'postgres')}::regtype" for each in (own, kind))
            [[allowed]] = self.project.warehouse.fetch(
                f"select {source} = {target} or typcategory = 'S' or exists (select from pg_cast "
                f"where castsource = {source} and casttarget = {target} and castcontext <> 'e') "
                f"from pg_type where oid = {target}",
                1,
            ).rows
            if not allowed:
                raise CheckError(
                    node, f"Its table's {name} is {kind}, and can't take {own}. {_REFRESH}"
                )
        elif self.project.kind != "duckdb":
            self.name_gap(node, f"its next run puts {own} values in the {kind} column {name}")

    def _find(self, name: str, columns: Columns) -> str:
        """Return the type of the column that the warehouse would take a quoted name for."""
        fold = str if self._is_exact else str.lower
        return next((kind for other, kind in columns if fold(other) == fold(name)), "")

    def _columns(self, node: Any, cte: str) -> Columns:
        return self._bound(node, self._body(cte))

    def _bound(self, node: Any, query: Query) -> Columns:
        try:
            return query_columns(self.project, self._with_ctes(query))
        except DbtRuntimeError as exc:
            if exc.node is None:
                exc.add_node(node)
            raise


def _unless_in(key: list[str], rows: str, test: str = "not exists") -> str:
    """Return the `where` that keeps the old rows whose key is not in `rows`."""
    if not key:
        return ""
    if all(map(_COLUMN.fullmatch, key)):
        same = " and ".join(f"__new.{part} = __old.{part}" for part in key)
        return f" where {test} (select 1 from {rows} as __new where {same})"
    by = ", ".join(key)
    found = f"coalesce(({by}) in (select {by} from {rows} as __new), false)"
    return f" where not {found}"


def _unsized(kind: str) -> str:
    """dbt takes strings of two lengths for one type, and widens the table's column by itself."""
    return re.sub(r"(?i)^(character varying|varchar|text|string)(\(\d+\))?$", "string", kind)


def _is_wider(new: str, old: str) -> bool:
    sizes = [int(n) for kind in (new, old) for n in re.findall(r"\d+", kind)]
    return _unsized(new) == _unsized(old) == "string" and len(sizes) == 2 and sizes[0] > sizes[1]
