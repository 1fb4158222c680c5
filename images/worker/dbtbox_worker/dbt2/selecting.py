"""Selection by dbt 2.0's `ls`, for the library's tasks. `args` are the flags of a task."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dbtbox_worker.dbt2 import library, runs
from dbtbox_worker.dbt2.statements import Statements
from dbtbox_worker.project import Project

_SIMPLE = re.compile(r"\+?\w+\+?")
_ON_STATE = re.compile(r"\b(state|result|source_status)\b['\"]?\s*[:,}]")


def names_only_models(manifest: Any, args: Any) -> bool:
    """Report whether each term is the whole name of models, which the library selects alike."""
    terms = set(args.select or ())
    if not terms or args.exclude or args.selector or args.INDIRECT_SELECTION != "empty":
        return False
    named = [node for node in manifest.nodes.values() if not terms.isdisjoint(node.fqn)]
    others = (*manifest.sources.values(), *manifest.unit_tests.values())
    return (
        {node.name for node in named} == terms
        and all(node.resource_type == "model" for node in named)
        and all(other.name not in terms for other in others)
    )


def ls(
    project: Project,
    of_files: runs.Runs,
    args: Any,
    output: str,
    state: Callable[[], Path],
) -> dict[str, str]:
    """Return each selected node's line, by its id. `state` gives the folder to compare with."""
    select, exclude = args.select or (), args.exclude or ()
    argv = ["list", "--no-write-json", f"--output={output}"]
    argv += [f"--output-keys={key}" for key in getattr(args, "output_keys", None) or ()]
    argv += [f"--select={term}" for term in select] + [f"--exclude={term}" for term in exclude]
    argv += [f"--selector={args.selector}"] if args.selector else []
    if args.INDIRECT_SELECTION != "eager" or project.settings.has("--indirect-selection"):
        argv.append(f"--indirect-selection={args.INDIRECT_SELECTION}")
    selectors = _selectors(project, args.selector) if args.selector or not select else []
    if _ON_STATE.search(f"{select} {exclude} {selectors}"):
        argv.append(f"--state={getattr(args, 'state', None) or state()}")
    # From its cache dbt selects in another way, which is wrong for `state:` at least.
    simple = not selectors and output == "name" and all(map(_SIMPLE.fullmatch, (*select, *exclude)))
    with of_files.read_only(argv, Statements(), "--partial-parse" if simple else "") as ran:
        if not ran.ok:
            raise ran.failure()
    return {i: line for i, line in ran.log.listed if i in project.graph.graph}


def _selectors(project: Project, name: str | None) -> list[Any]:
    """Return the definitions that a named selector, or else the default one, may go by."""
    file = os.path.join(project.config.project_root, "selectors.yml")
    listed = library.read_yaml(file).get("selectors") or []  # the manifest doesn't mark the default
    chosen = [each for each in listed if (each["name"] == name if name else each.get("default"))]
    definitions = [each["definition"] for each in chosen]
    return (
        [each["definition"] for each in listed] if "selector" in str(definitions) else definitions
    )
