"""What differs from a base, and what is downstream of that."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from dbt.exceptions import ContractBreakingChangeError
from dbt.graph.selector_methods import StateSelectorMethod

from dbtbox_worker.asif import base, code
from dbtbox_worker.asif.reach import Reach, text_of
from dbtbox_worker.asif.tables import Tables
from dbtbox_worker.metrics import meaning
from dbtbox_worker.project import Project

_VAR = re.compile(r"\bvar\s*[(.]")
# dbt's tests for change, most telling first. The last one covers the others.
_REASONS = {
    "new": "new",
    "modified.body": "body",
    "modified.configs": "config",
    "modified.macros": "macro",
    "modified.relation": "relation",
    "modified": "definition",
}


def changed(project: Project, past: Project) -> dict[str, str]:
    """Return the reason for each node that dbt's state:modified selects, or that it overlooks."""
    if past is project:
        return {}
    reasons = dict.fromkeys(_everything(past.manifest) - _everything(project.manifest), "removed")
    # dbt takes a metric for the same whatever becomes of its parameters and its filter.
    redefined = dict.fromkeys(meaning.redefined(project.manifest, past.manifest), "definition")
    reasons = {**redefined, **_modified(project, past), **reasons}
    if not base.has_files(project, past):
        return {i: reason for i, reason in reasons.items() if not _only_moved(project, past, i)}
    reads_var = _changed_vars(project, past)
    for unique_id, node in project.manifest.nodes.items():
        if unique_id in reasons:
            continue
        if node.resource_type == "seed":
            old = past.manifest.nodes[unique_id]
            if code.seed_digest(project, node) != code.seed_digest(past, old):
                reasons[unique_id] = "body"
        elif reads_var and any(map(reads_var.search, code.templates(project, node))):
            reasons[unique_id] = "var"
    return dict.fromkeys(_recompiled(project, past, reasons), "compiled") | reasons


def doubted(tables: Tables, past: Project) -> set[str]:
    """Return the nodes whose tables may differ from those that a build of the base has left."""
    project = tables.project
    start = set(changed(project, past))
    if not base.has_files(project, past):
        start |= var_readers(project)
    return set(distances(tables, start))


def var_readers(project: Project) -> set[str]:
    """Return the models that read a var. A saved manifest doesn't say what its value was."""
    models = (node for node in project.manifest.nodes.values() if node.resource_type == "model")
    return {m.unique_id for m in models if any(map(_VAR.search, code.templates(project, m)))}


def distances(tables: Tables, start: Iterable[str]) -> dict[str, int]:
    """Return how many steps each node is from the nearest of start, those included."""
    graph = tables.project.graph.graph
    sources = defaultdict(list)
    for unique_id in tables.project.manifest.sources:
        sources[tables.node(unique_id).unique_id].append(unique_id)
    found = {unique_id: 0 for unique_id in start if unique_id in graph}
    queue = list(found)
    for unique_id in queue:
        for child in [*graph.successors(unique_id), *sources[unique_id]]:
            if child not in found:
                found[child] = found[unique_id] + 1
                queue.append(child)
    return found


def _everything(manifest: Any) -> set[str]:
    functions = getattr(manifest, "functions", ())
    return {
        *manifest.nodes,
        *manifest.sources,
        *manifest.exposures,
        *manifest.unit_tests,
        *manifest.semantic_models,
        *manifest.metrics,
        *manifest.saved_queries,
        *functions,
    }


def _only_moved(project: Project, past: Project, unique_id: str) -> bool:
    """To dbt, a source whose schema follows the target differs in another target's manifest."""
    now, then = project.manifest.sources.get(unique_id), past.manifest.sources.get(unique_id)
    fields = ("unrendered_database", "unrendered_schema", "identifier", "unrendered_config")
    return bool(now and then and (now.unrendered_schema or now.schema == then.schema)) and all(
        getattr(now, field) == getattr(then, field) for field in fields
    )


def _recompiled(project: Project, past: Project, known: Container[str]) -> Iterator[str]:
    """Yield the other nodes whose SQL has changed, or which can't be compiled to tell."""
    reach = Reach(project, past)
    for unique_id, node in project.manifest.nodes.items():
        if unique_id in known or not hasattr(node, "compiled_code"):
            continue
        old = past.manifest.nodes[unique_id]
        if node.relation_name != old.relation_name:
            yield unique_id
        elif reach.renders(text_of(node)):
            now = _renderings(project, node)
            if now is None or now != _renderings(past, old):
                yield unique_id


def _renderings(project: Project, node: Any) -> list[str] | None:
    """Return a node's SQL with is_incremental() false and true."""
    if node.resource_type == "operation":
        return None  # rendering one runs it
    runs = {False, node.config.materialized == "incremental"}
    try:
        return [project.render(node, incremental=incremental) for incremental in runs]
    except Exception:  # a template can raise anything
        return None


def _modified(project: Project, past: Project) -> dict[str, str]:
    state: Any = SimpleNamespace(manifest=past.manifest)
    method = StateSelectorMethod(project.manifest, state, [])
    ids, reasons, broken = set(project.graph.nodes()), dict[str, str](), {}
    for test, reason in _REASONS.items():
        while True:
            try:
                reasons = {**dict.fromkeys(method.search(ids, test), reason), **reasons}
                break
            except ContractBreakingChangeError as error:
                # dbt would stop here, and this is the change whose impact matters most.
                project.events.warn(str(error))
                node: Any = error.node
                broken[node.unique_id] = past.manifest.nodes.pop(node.unique_id)
    past.manifest.nodes.update(broken)
    return {**reasons, **dict.fromkeys(broken, "contract")}


def _changed_vars(project: Project, past: Project) -> re.Pattern[str] | None:
    """Return a pattern for the quoted name of a var whose declared value has changed."""
    packages = set(project.config.load_dependencies())

    def flatten(declared: dict[str, Any], scope: tuple[str, ...]) -> set[tuple[str, ...]]:
        found = set()
        for name, value in declared.items():
            if name in packages and isinstance(value, dict):
                found |= flatten(value, (*scope, name))
            elif name not in project.config.args.VARS:
                found.add((name, repr(value), *scope))
        return found

    differing = flatten(code.project_vars(project), ()) ^ flatten(code.project_vars(past), ())
    names = "|".join(re.escape(str(name)) for name, *_ in differing)
    return re.compile(f"['\"]({names})['\"]") if names else None
