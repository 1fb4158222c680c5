"""Templates that hold only plain refs and sources, which need no run of dbt to render."""

import re
from collections.abc import Iterator
from typing import Any

_NAME = r"""\s*(?:'(\w+)'|"(\w+)")\s*"""
_CALL = re.compile(rf"\{{\{{\s*(ref|source)\({_NAME}(?:,{_NAME})?\)\s*\}}\}}")
_CONFIG = re.compile(r"\{\{\s*config\([^(){}]*\)\s*\}\}")
_NOT_PLAIN = re.compile(r"\{[{%#]|\r")
_BUILT_IN = ("ref", "source", "config")


def is_possible(manifest: Any) -> bool:
    """Report whether the project leaves those functions as they are."""
    return not any(macro.name in _BUILT_IN for macro in manifest.macros.values())


def is_external(node: Any) -> bool:
    """Report whether a node is a source that DuckDB reads from a file, and not by its name."""
    if node.resource_type != "source":
        return False
    places = (node.meta, node.source_meta, node.config.get("meta"), node.config)
    return any(each and each.get("external_location") for each in places)


def render(node: Any, manifest: Any, project_name: str) -> str | None:
    """Return a node's SQL, or None if it takes dbt to tell."""
    # A model has been parsed, so its config is known to be sound. A caller's SQL has not.
    text = _CONFIG.sub("", node.raw_code) if node.unique_id in manifest.nodes else node.raw_code
    if _NOT_PLAIN.search(_CALL.sub(" ", text)) or "{{{" in text:
        return None
    names = []
    for parent in parents(text, node, manifest, project_name):
        if (
            not getattr(parent, "relation_name", None)
            or parent.is_ephemeral_model
            or is_external(parent)
        ):
            return None
        if node.unique_id not in manifest.nodes and _is_guarded(parent, project_name):
            return None
        names.append(parent.relation_name)
    names.reverse()
    return _CALL.sub(lambda _: names.pop(), text)


def parents(text: str, node: Any, manifest: Any, project_name: str) -> Iterator[Any]:
    """Yield what each plain ref and source names, or None if that is no enabled node."""
    for call in _CALL.finditer(text):
        *first, last = filter(None, call.groups()[1:])
        if call[1] == "ref":
            package = first[0] if first else None
            found = manifest.resolve_ref(node, last, package, None, project_name, node.package_name)
        else:
            found = first and manifest.resolve_source(*first, last, project_name, node.package_name)
        yield found if hasattr(found, "unique_id") else None


def _is_guarded(parent: Any, project_name: str) -> bool:
    access = getattr(parent, "access", "public")
    return bool(access == "private" or (access != "public" and parent.package_name != project_name))
