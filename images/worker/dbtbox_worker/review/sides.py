"""One kind of build, of the base and of the working tree, and whose fault a failure is."""

from typing import Any, NamedTuple

from dbt_common.exceptions import CompilationError, DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif import checks, gaps
from dbtbox_worker.asif.blame import blame
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.tables import has_table, is_ephemeral
from dbtbox_worker.protocol import Failure
from dbtbox_worker.relations import query_columns
from dbtbox_worker.review.findings import without_values


class Fault(NamedTuple):
    """Why a node would not build."""

    failure: Failure
    in_data: bool = False  # its SQL is sound, and some value makes it fail
    in_template: bool = False  # the warehouse refused a query that was run to compile it

    @classmethod
    def of_template(cls, failure: Failure, exc: Exception) -> "Fault":
        """Return the fault of a node that does not compile."""
        return cls(failure, in_template=not isinstance(exc, CompilationError))

    def shown(self, *, samples: bool) -> Failure:
        """Return the failure. Only with `samples` may it quote the warehouse's values."""
        if samples or errors.is_ours(self.failure):
            return self.failure
        if self.in_template:
            return without_values(self.failure, "A query that a template runs fails")
        if self.in_data:
            return without_values(self.failure, "A value in the data makes it fail")
        return self.failure


class Sides(NamedTuple):
    """Both read the same tables for all that the edit doesn't reach."""

    old: Inliner
    new: Inliner

    def at_base(self, node: Any) -> Any:
        """Return the base's version of a node, or None."""
        manifest = self.old.project.manifest
        return manifest.nodes.get(node.unique_id) or manifest.unit_tests.get(node.unique_id)

    def missing_input(self, node: Any) -> str:
        """Return the name of an old ancestor that can't be read here, whatever the edit, or ""."""
        new, past = self.new, self.old.project.manifest
        for each in new.tables.upwards(node, lambda _: False):
            external = each.resource_type == "source" or gaps.why_not_inlined(each)
            old = past.nodes.get(each.unique_id) or past.sources.get(each.unique_id)
            if (
                each is not node
                and external
                and (has_table(each) or (old and old.identifier == each.identifier))
            ):
                try:
                    query_columns(new.project, new.rewrite(f"select * from {each.relation_name}"))
                except DbtRuntimeError as exc:
                    if errors.find(exc, errors.JobError):
                        raise
                    if has_table(each) or not each.meta.get("external_location"):
                        return str(each.name)
        return ""


def rows(side: Inliner, node: Any) -> str:
    """Return a query for what a node's own SQL gives."""
    if node.resource_type == "snapshot" or is_ephemeral(node):
        return side.rewrite(side.compile(node), node)
    return side.query(node)


def template_fault(side: Inliner, node: Any, exc: DbtRuntimeError) -> Fault:
    """Return why a node does not compile."""
    return Fault.of_template(blame(side, node, exc), exc)


def fault_of(side: Inliner, node: Any, *, in_data: bool) -> Fault | None:
    """Return why a node would not build. Only with `in_data` are all its rows computed."""
    project, bound = side.project, False
    try:
        if node.resource_type != "seed":
            side.compile(node)
    except DbtRuntimeError as exc:
        return template_fault(side, node, exc)
    try:
        checks.check_form(side, node)
        sql = rows(side, node)
        checks.check_names(project, node, sql)
        checks.check_snapshot(project, node, sql)
        bound = True
        checks.check_rows(side, node)
        if in_data:
            checks.evaluate(project, sql)
    except DbtRuntimeError as exc:
        return Fault(blame(side, node, exc), bound and not isinstance(exc, checks.CheckError))
    return None
