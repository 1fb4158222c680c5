"""Work that a waiting container does so that its job won't have to."""

import importlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from dbt_common.clients.jinja import template_cache

from dbtbox_worker.link import Link
from dbtbox_worker.metrics import engine
from dbtbox_worker.metrics.question import Question
from dbtbox_worker.project import Project
from dbtbox_worker.speedups import imports

_MAX_TEMPLATES = 50
_MAX_QUIET_TEMPLATES = 300
_QUIET_SECONDS = 0.5
# An adapter calls these itself, so no model is known to depend on them.
_INTROSPECTION = ("macro.dbt.get_columns_in_relation", "macro.dbt.list_relations_without_caching")
_METRICFLOW = (
    "dbt.contracts.graph.semantic_manifest",
    "metricflow_semantics.model.semantic_manifest_lookup",
    "metricflow.dataflow.builder.dataflow_plan_builder",
    "metricflow.engine.metricflow_engine",
)

Step = Callable[[], object]


def warm(project: Project) -> None:
    """Take the path of a typical request once, with no warehouse and no model's SQL."""
    # Whatever fails here fails again for the job that needs it, and is reported then.
    with suppress(Exception):
        manifest = project.manifest
        for command in ("list", "test", "compile", "show"):
            project.become(command)
        project.compile(project.inline("select {{ 1 }}"))
        project.warehouse.warm()
        _ = manifest.ref_lookup, manifest.source_lookup, project.graph  # built at first use

        models = [node for node in manifest.nodes.values() if node.resource_type == "model"]
        for model in models[:1]:  # mashumaro writes a class's code at first use
            model.to_dict(omit_none=True)
            str(project.adapter.Relation.create_from(project.config, model))
        used = {macro: None for model in models for macro in model.depends_on.macros}
        for macro in list(used)[:_MAX_TEMPLATES]:
            template_cache.get_node_template(manifest.macros[macro])


def while_quiet(link: Link, more: Iterable[Step] = ()) -> None:
    """Prepare for what only some requests need, such as a parse after an edit, until one comes."""
    pause = _QUIET_SECONDS
    steps: list[Step] = [partial(importlib.import_module, name) for name in imports.postponed()]
    for step in (*steps, *more):
        if link.has_message(within=pause):
            return
        pause = 0
        with suppress(Exception):
            step()


def for_inlining(project: Project) -> Iterator[Step]:
    """Yield what an answer as if built would begin with. No step depends on a table or a model."""
    for module in ("dbtbox_worker.asif.forecast", "dbt_common.clients.agate_helper"):
        yield partial(importlib.import_module, module)
    yield partial(_load_dialect, project)
    macros = project.manifest.macros
    models = (node for node in project.manifest.nodes.values() if node.resource_type == "model")
    wanted = {macro: None for model in models for macro in model.depends_on.macros}
    pending = deque([*_INTROSPECTION, *wanted])
    seen: set[str] = set()
    while pending and len(seen) < _MAX_QUIET_TEMPLATES:
        if (unique_id := pending.popleft()) in macros and unique_id not in seen:
            seen.add(unique_id)
            pending += macros[unique_id].depends_on.macros
            yield partial(template_cache.get_node_template, macros[unique_id])


def for_metrics(project: Project) -> Iterator[Step]:
    """Yield what a query of metrics would begin with, in steps that no request waits long for."""
    if metric := next(iter(project.manifest.metrics.values()), None):
        yield from (partial(importlib.import_module, module) for module in _METRICFLOW)
        yield partial(engine.of, project)
        yield lambda: engine.of(project).plan(Question([metric.name], ["metric_time"]))


def _load_dialect(project: Project) -> None:
    from dbtbox_worker.asif.tables import Tables

    Tables(project).reader.key("a.b")
