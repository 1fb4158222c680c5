"""Compare models as if built with their tables in the warehouse."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dbt.task.list import ListTask
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import errors, selection
from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import BrokenModel, DiffReply, DiffRequest, ModelDiff

if TYPE_CHECKING:
    from dbtbox_worker.asif.diff import Comparison
    from dbtbox_worker.asif.tables import Tables


def run(project: Project, args: DiffRequest) -> DiffReply:
    """Compare `models`, or else those that the changes from `base` affect, `limit` at most.

    With `vouch`, the caller says that the warehouse was built from the base.
    """
    from dbtbox_worker.asif import base, changes
    from dbtbox_worker.asif.blame import Blame
    from dbtbox_worker.asif.diff import Comparison
    from dbtbox_worker.asif.inliner import Inliner, why_not_inlined
    from dbtbox_worker.asif.tables import Tables, has_table

    tables = Tables(project)
    past = base.load(project, args["base"])
    if args["models"]:
        nodes = _named(project, args["models"])
    else:
        found = changes.distances(tables, changes.changed(project, past))
        ids = sorted((i for i in found if i.startswith("model.")), key=lambda i: (found[i], i))
        nodes = list(filter(has_table, map(tables.node, ids)))
    nodes, omitted = nodes[: args["limit"]], nodes[args["limit"] :]

    project.become("show")
    project.selected = {node.unique_id for node in nodes}
    project.events.expect(len(nodes))
    inliner = Inliner(tables, _trust(tables, args["fingerprints"], past if args["vouch"] else None))
    diffs, failed, keyed = list[ModelDiff](), list[BrokenModel](), False
    blame = Blame(tables, inliner)
    with inliner.active(), inliner.direct():
        for node in nodes:
            try:
                if reason := why_not_inlined(node):
                    inliner.name_gap(node, f"{reason}, so it was not compared")
                    continue
                before = f"select * from {node.relation_name}" if _exists(project, node) else None
                comparison = Comparison(project, before, inliner.query(node))
                key = _given_key(project, node, comparison, args["key"], len(nodes) == 1)
                keyed |= bool(key)
                key = key or _tested_key(project, node, comparison)
                diffs.append(comparison.run(node.unique_id, key))
            except DbtRuntimeError as exc:
                if errors.find(exc, JobError):
                    raise
                failed.append({"unique_id": node.unique_id, "error": blame.describe(node, exc)})
            finally:
                project.events.finished(node.name)
    if args["key"] and diffs and not keyed:
        raise JobError("invalid_params", f"No model has the key {', '.join(args['key'])}.")
    return {"diffs": diffs, "broken": failed, "omitted": len(omitted), **inliner.report()}


def _named(project: Project, models: list[str]) -> list[Any]:
    from dbtbox_worker.asif.tables import has_table

    project.become(
        "list", resource_types=("model", "seed", "snapshot"), **selection.flags_for(models)
    )
    nodes = list(filter(has_table, selection.select(project, project.task(ListTask), "model")))
    if not nodes:
        raise JobError(
            "no_match",
            "Only ephemeral models are selected, and they have no table to compare with.",
            "Add + to the selection, to compare the models that read them.",
        )
    return nodes


def _trust(
    tables: "Tables", fingerprints: dict[str, str], past: Project | None
) -> Callable[[Any], bool]:
    from dbtbox_worker.asif.code import Code
    from dbtbox_worker.asif.tables import Tables
    from dbtbox_worker.asif.trust import Trust

    trust = Trust(tables, fingerprints)
    if past is None:
        return trust.holds
    old = trust.code if past is tables.project else Code(Tables(past))

    def trusts(node: Any) -> bool:
        if node.unique_id in fingerprints:  # dbtbox's own record beats the caller's word
            return trust.holds(node)
        same = past.manifest.nodes.get(node.unique_id)
        unchanged = same is not None and old.whole(same) == trust.code.whole(node)
        return unchanged and _exists(tables.project, node)

    return trusts


def _exists(project: Project, node: Any) -> bool:
    with project.warehouse.connection():
        return project.adapter.get_relation(node.database, node.schema, node.alias) is not None


def _given_key(
    project: Project, node: Any, comparison: "Comparison", key: list[str], needed: bool
) -> list[str]:
    missing = [name for name in key if not comparison.find(name)]
    if not missing:
        return list(dict.fromkeys(filter(None, map(comparison.find, key))))
    problem = f"The key column {missing[0]!r} is not in both the old and the new {node.name}."
    if needed:
        raise JobError("invalid_params", problem, f"Both have: {', '.join(comparison.names)}.")
    project.events.warn(problem)
    return []


def _tested_key(project: Project, node: Any, comparison: "Comparison") -> list[str]:
    """Return the first key that a test or a constraint says is unique in the whole table."""
    keys = []
    for child in map(project.manifest.nodes.get, project.graph.graph.successors(node.unique_id)):
        test = getattr(child, "test_metadata", None)
        if test and child.attached_node == node.unique_id and not child.config.where:
            if test.name == "unique":
                keys.append([str(test.kwargs.get("column_name"))])
            elif test.name == "unique_combination_of_columns":
                keys.append(list(map(str, test.kwargs.get("combination_of_columns") or ())))
    keys.append(getattr(node, "primary_key", []))
    found = [[comparison.find(name) or "" for name in key] for key in keys]
    usable = [key for key in found if key and all(key)]
    return min(usable, key=lambda key: (len(key), comparison.names.index(key[0])), default=[])
