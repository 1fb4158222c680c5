"""What a build asks of a model besides its query: its contract, constraints and indexes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from dbt.context.providers import generate_runtime_model_context
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.stamps import is_view
from dbtbox_worker.asif.tables import has_table, unique_key
from dbtbox_worker.project import Project
from dbtbox_worker.relations import query_columns, quote

# Their materializations put a model's SQL in brackets.
_BRACKETED = ("duckdb", "postgres", "redshift", "snowflake")


class CheckError(DbtRuntimeError):  # type: ignore[misc]
    """A build would refuse the model. The message has counts, and no value of the warehouse's."""

    def __init__(self, node: Any, message: str) -> None:
        super().__init__(message)
        self.add_node(node)


def check(inliner: Inliner, node: Any) -> None:
    """Raise what a build of a SQL model would, other than an error of its query's."""
    check_form(inliner, node)
    check_rows(inliner, node)


def check_form(inliner: Inliner, node: Any) -> None:
    """Make the checks that read no row."""
    if node.resource_type != "model":
        return
    project, sql = inliner.project, inliner.compile(node)
    if project.kind in _BRACKETED and ";" in sql and inliner.tables.reader.has_semicolon(sql):
        raise CheckError(node, "Its SQL has a semicolon, and dbt puts the SQL in brackets.")
    if project.kind == "postgres" and node.raw_code.startswith("\ufeff"):
        raise CheckError(node, "Its file begins with a byte order mark, which Postgres refuses.")
    if node.contract.enforced and has_table(node):
        _check_columns(project, inliner.compiled(node), inliner.rewrite(sql, node))


def check_rows(inliner: Inliner, node: Any) -> None:
    """Count the rows that a table's constraints and indexes would refuse."""
    if node.resource_type == "model" and has_table(node) and not is_view(node):
        for rows, problem in _rules(inliner, inliner.compiled(node)):
            if count := int(inliner.project.warehouse.fetch(rows, 1).rows[0][0]):
                raise CheckError(node, f"{count} {problem}")


def check_snapshot(project: Project, node: Any, sql: str) -> None:
    """Raise if a snapshot's query lacks a column that its config names."""
    if node.resource_type == "snapshot":
        config = node.config
        named = [
            *unique_key(node),
            config.updated_at,
            *(config.check_cols if isinstance(config.check_cols, list) else ()),
        ]
        picks = ", ".join(f"{name} as c{i}" for i, name in enumerate(named) if name)
        query_columns(project, f"select {picks} from (\n{sql}\n) as __rows")


def check_names(project: Project, node: Any, sql: str) -> None:
    """Raise if the query doesn't bind, or has two columns of one name. DuckDB renames those."""
    names = Counter(name for name, _ in query_columns(project, sql))
    if twice := [name for name, count in names.items() if count > 1]:
        raise CheckError(node, f"It has more than one column named {twice[0]}.")


def evaluate(project: Project, sql: str, names: list[str] | None = None) -> None:
    """Have the warehouse compute some columns of a query, or all, for the errors that it meets."""
    names = names or [name for name, _ in query_columns(project, sql)]
    use = "max(hash({}))" if project.kind == "duckdb" else "count({})"  # it skips a mere count
    picks = ", ".join(use.format(quote(project, name)) for name in names)
    project.warehouse.fetch(f"select {picks} from (\n{sql}\n) as __dbtbox_all", 1)


def _check_columns(project: Project, node: Any, sql: str) -> None:
    """dbt's own macro decides, since each adapter has its idea of when two types are the same."""
    node.config._extra.pop("sql_header", None)  # which it would run
    context = generate_runtime_model_context(node, project.config, project.manifest)
    try:
        with project.warehouse.connection():
            context["get_assert_columns_equivalent"](sql)
    except DbtRuntimeError as exc:
        if not hasattr(exc, "get_mismatches"):
            raise
        told = [
            f"{name} is {found or 'missing'} in the model and {due or 'missing'} in the contract"
            for name, found, due, _ in (exc.get_mismatches() if exc.yaml_columns else ())
        ]
        problem = "; ".join(told) or "it lists no column, or not each one once"
        raise CheckError(node, f"Its enforced contract is not met: {problem}.") from None


def _rules(inliner: Inliner, node: Any) -> Iterator[tuple[str, str]]:
    """Yield a query that counts what breaks each rule of a table's, and how to say so."""
    project = inliner.project
    indexes = node.config.get("indexes") if project.kind in ("duckdb", "postgres") else None
    if not indexes and not node.contract.enforced:
        return
    rows = f"(\n{inliner.query(node)}\n) as __rows"
    for index in indexes or ():
        columns = list(index.get("columns") or ())
        query_columns(project, f"select {', '.join(columns)} from {rows}")
        if index.get("unique"):
            yield _repeated(rows, columns), _said("unique index", columns, "value(s) repeat")
    if not node.contract.enforced:
        return
    constraints = [(each, list(each.columns)) for each in node.constraints]
    for column in node.columns.values():
        name = project.adapter.quote(column.name) if column.quote else column.name
        constraints += [(each, [name]) for each in column.constraints]
        if project.kind == "postgres" and "char" in (kind := column.data_type or "").lower():
            # A cast cuts a string short, where an insert fails.
            uncut = f"(\n{inliner.rewrite(inliner.compile(node), node)}\n) as __rows"
            cut = f"rtrim({name}::text) <> rtrim(cast({name} as {kind})::text)"
            yield _where(uncut, cut), _said(kind, [name], "value(s) are too long")
    for constraint, columns in constraints:
        support = project.adapter.CONSTRAINT_SUPPORT.get(constraint.type)
        if constraint.type.value == "custom" or getattr(support, "value", "") == "enforced":
            yield from _constraint(inliner, node, rows, constraint, columns)


def _constraint(
    inliner: Inliner, node: Any, rows: str, constraint: Any, columns: list[str]
) -> Iterator[tuple[str, str]]:
    kind, expression = constraint.type.value, constraint.expression
    if kind == "check":
        if expression:
            yield _where(rows, f"not (\n{expression}\n)"), _said(kind, [expression], "row(s) fail")
        return
    if kind == "foreign_key" and constraint.to and constraint.to_columns:
        parent = inliner.rewrite(f"select * from {constraint.to}")
        pairs = zip(columns, constraint.to_columns, strict=False)
        same = " and ".join(f"__parent.{theirs} = __rows.{ours}" for ours, theirs in pairs)
        lost = f"not exists (select 1 from (\n{parent}\n) as __parent where {same})"
        yield (
            _where(rows, f"{_filled(columns)} and {lost}"),
            _said(kind, columns, "row(s) have no parent"),
        )
    elif expression or kind not in ("not_null", "primary_key", "unique"):
        inliner.name_gap(node, f"its {kind} constraint has an expression, which was not checked")
    if kind in ("not_null", "primary_key") and columns:
        yield _where(rows, f"not ({_filled(columns)})"), _said(kind, columns, "row(s) have a null")
    if kind in ("primary_key", "unique") and columns:
        yield _repeated(rows, columns), _said(kind, columns, "value(s) repeat")


def _where(rows: str, condition: str) -> str:
    return f"select count(*) from {rows} where {condition}"


def _filled(columns: list[str]) -> str:
    return " and ".join(f"({column}) is not null" for column in columns)


def _repeated(rows: str, columns: list[str]) -> str:
    groups = f"select 1 as one from {rows} where {_filled(columns)} group by {', '.join(columns)}"
    return f"select count(*) from ({groups} having count(*) > 1) as __groups"


def _said(rule: str, columns: list[str], what: str) -> str:
    return f"{what}, against its {rule} ({', '.join(columns)})."
