"""Node selection, which stays dbt's own, and the error for a selection that matches nothing."""

import difflib
import re
from typing import Any

from dbtbox_worker.errors import JobError
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Selection

_OPERATORS = re.compile(r"^@?(\d*\+)?([a-z_.]+:)?|\+\d*$")


def flags(args: Selection) -> dict[str, Any]:
    """Return a request's selection as dbt's flags."""
    return {
        "select": tuple(args["models"]),
        "exclude": tuple(args["exclude"]),
        "selector": args["selector"] or None,
    }


def flags_for(models: list[str]) -> dict[str, Any]:
    """Return dbt's flags for a selection that has only these terms."""
    return flags({"models": models, "exclude": [], "selector": ""})


def select(project: Project, task: Any, what: str = "node") -> list[Any]:
    """Return the nodes that a task selects, by id. Selecting none is an error."""
    check_selector(project)
    ids = task.get_node_selector().get_selected(task.get_selection_spec())
    if not ids:
        raise no_match(project, what)
    return [lookup(project, unique_id) for unique_id in sorted(ids)]


def latest_if_bare(project: Project, nodes: list[Any]) -> list[Any]:
    """Where one node is wanted, a model's bare name means its latest version, as in ref()."""
    terms = list(project.config.args.select or ())
    latest = [node for node in nodes if getattr(node, "is_latest_version", False)]
    if len(terms) == len(latest) == 1 and re.split("[.:]", terms[0])[-1] == latest[0].name:
        model = latest[0].unique_id.rpartition(f".v{latest[0].version}")[0]
        if all(node.unique_id.startswith(f"{model}.v") for node in nodes):
            return latest
    return nodes


def spelt(node: Any) -> str:
    """Return the shortest term that tells a node from the other versions of its model."""
    return (
        f"{node.name}.v{node.version}" if getattr(node, "is_versioned", False) else str(node.name)
    )


def lookup(project: Project, unique_id: str) -> Any:
    """Return a node of any type."""
    return project.manifest.exposures.get(unique_id) or project.manifest.expect(unique_id)


def check_selector(project: Project) -> None:
    """Refuse a named selector that doesn't exist: it is often a model's name."""
    name, known = project.config.args.selector, sorted(project.config.selectors)
    if name and name not in known:
        raise JobError(
            "invalid_params",
            f"selectors.yml has no selector named {name!r} (it has: {', '.join(known) or 'none'}).",
            "To select by name, tag or path, use `models` instead of `selector`.",
        )


def no_match(project: Project, what: str) -> JobError:
    """Return the error for the current selection, with names that are near to it."""
    args = project.config.args
    terms = list(args.select or ())
    asked = " ".join(terms) or args.selector
    manifest = project.manifest
    nodes = [*manifest.nodes.values(), *manifest.sources.values(), *manifest.exposures.values()]
    names = {node.name for node in nodes if node.resource_type not in ("test", "operation")}
    names.update(tag for node in nodes for tag in node.tags)
    words = [_OPERATORS.sub("", part) for term in terms[:5] for part in term.split(",")[:5]]
    near = [
        name
        for word in words
        if word not in names
        for name in difflib.get_close_matches(word.lower(), names)
    ]
    return JobError(
        "no_match",
        f"The selection {asked!r} matches no {what}." if asked else f"No {what} is selected.",
        f"Near names: {', '.join(dict.fromkeys(near))}." if near else "dbt_ls lists the nodes.",
    )
