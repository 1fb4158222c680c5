"""Both builds of one version of a project, and which of the models read so far would fail them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors
from dbtbox_worker.asif import checks, inputs, interception
from dbtbox_worker.asif.blame import blame
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.next_run import NextRun, OldTable, is_incremental
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import AsIfBuilt, BrokenModel, Failure

ON_NEXT_RUN = "On its next run, with no full refresh: "


class Forecast:
    """`fresh` is a build from scratch, and `next` one on the tables that `old_table` gives."""

    def __init__(
        self, tables: Tables, policy: inputs.Policy, old_table: OldTable | None = None
    ) -> None:
        self.project = tables.project
        self.fresh = Inliner(tables, policy)
        self.next = NextRun(self.fresh, old_table or self._old_table)

    def broken(self, inliner: Inliner, known: set[str]) -> list[BrokenModel]:
        """Check each model that has been inlined, bar those that are known to fail."""
        found: list[BrokenModel] = []
        with inliner.direct():
            for node in inliner.inlined():
                if node.unique_id not in known and (failure := self._failure(inliner, node)):
                    if errors.is_ours(failure):
                        inliner.name_gap(node, f"it was not checked: {failure['message']}")
                    else:
                        found.append({"unique_id": node.unique_id, "error": failure})
        return found

    def warn_of_broken(self) -> None:
        """Warn of each model that has been inlined from scratch, and would not build."""
        for broken in self.broken(self.fresh, set()):
            self.project.events.warn(
                f"{broken['unique_id']} would not build. {broken['error']['message']}"
            )

    def _failure(self, inliner: Inliner, node: Any) -> Failure | None:
        prefix = ""
        try:
            checks.check(inliner, node)
            if inliner is self.fresh and is_incremental(node):
                prefix, inliner = ON_NEXT_RUN, self.next
                inliner.query(node)
                checks.check(inliner, node)
        except DbtRuntimeError as exc:
            failure = blame(inliner, node, exc)
            failure["message"] = prefix + failure["message"]
            return failure
        return None

    def _old_table(self, node: Any) -> str | None:
        relation = node.resource_type == "model" and built_table(self.project, node, views=False)
        return f"select * from {relation}" if relation else None


def built_table(project: Project, node: Any, *, views: bool = True) -> str | None:
    """Return the relation that holds a node's last build: production's, where the job defers."""
    if production := project.production:
        named = production.table(node)
        name, found = (named["sql"], production.find(named)) if named else (None, None)
    else:
        name, found = node.relation_name, project.built(node)
    return name if found and (views or found.is_table) else None


def production_table(project: Project, node: Any) -> str | None:
    """Return the table that holds a node's history in production, if the job can see one."""
    return built_table(project, node, views=False) if project.production else None


@contextmanager
def as_if_built(project: Project, built: AsIfBuilt) -> Iterator[Forecast]:
    """Have the warehouse seem to hold a build from scratch."""
    tables = Tables(project)
    with interception.through(None):
        forecast = Forecast(tables, inputs.policy(tables, built))
    with forecast.fresh.active():
        yield forecast
