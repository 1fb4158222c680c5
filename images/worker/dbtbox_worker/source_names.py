"""A source's name as its YAML has it, before that is rendered for a target."""

import re
from collections.abc import Iterator
from typing import Any


def is_template(written: str | None) -> bool:
    """Report whether a part of a name is rendered."""
    return "{" in (written or "")


def varies(written: str) -> bool:
    """Report whether a part of a name may be rendered in another way where it is deployed."""
    return is_template(written) and bool(re.search(r"\b(target|env_var)\b", written))


def written_identifiers(manifest: Any) -> dict[str, str]:
    """Return each source's identifier, by its id. dbt keeps only its database and its schema.

    A saved manifest has no YAML, and so gives none.
    """
    declared = {
        (package, source, table["name"]): table for package, source, table in _tables(manifest)
    }
    found = {}
    for unique_id, node in manifest.sources.items():
        for source in (node.source_name, ""):
            if table := declared.get((node.package_name, source, node.name)):
                found[unique_id] = str(table.get("identifier") or node.name)
                break
    return found


def _tables(manifest: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield each table with its package and its source, which is "" if that is a template."""
    entries = [
        (file.project_name, source)
        for file in manifest.files.values()
        for source in getattr(file, "dfy", {}).get("sources") or ()
    ]
    for package, source in sorted(entries, key=lambda entry: "overrides" in entry[1]):
        name = "" if is_template(source["name"]) else source["name"]
        for table in source.get("tables") or ():
            if "overrides" not in source or "identifier" in table:
                yield source.get("overrides", package), name, table
