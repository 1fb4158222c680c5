"""Work that a waiting container does so that its job won't have to."""

import importlib
from contextlib import suppress

from dbt_common.clients.jinja import template_cache

from dbtbox_worker.link import Link
from dbtbox_worker.project import Project
from dbtbox_worker.speedups import imports

_MAX_TEMPLATES = 50
_QUIET_SECONDS = 0.5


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


def while_quiet(link: Link) -> None:
    """Import what only some requests need, such as a parse after an edit, until one comes."""
    pause = _QUIET_SECONDS
    for module in imports.postponed():
        if link.has_message(within=pause):
            return
        pause = 0
        with suppress(Exception):
            importlib.import_module(module)
