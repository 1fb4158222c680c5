"""Work that a waiting container does so that its job won't have to."""

from contextlib import suppress

from dbt.task.compile import CompileTask

from dbtbox_worker import selection
from dbtbox_worker.project import Project


def warm(project: Project) -> None:
    """Take the path of a typical request once, with no warehouse and none of the project's SQL."""
    # Whatever fails here fails again for the job that needs it, and is reported then.
    with suppress(Exception):
        for command in ("list", "test", "compile", "show"):
            project.become(command)
        project.compile(project.inline("select {{ 1 }}"))
        project.warehouse.warm()
        project.become("compile", **selection.flags({"models": ["resource_type:seed"]}))
        selector = project.task(CompileTask).get_node_selector()
        selector.get_method("fqn", [])
        for node in project.manifest.nodes.values():
            if node.resource_type == "model":
                node.to_dict(omit_none=True)  # mashumaro writes its code at first use
                break
