"""The form in which a manifest waits in the host's cache for another container.

It is a pickle, which loads in a third of the time of dbt's own form. That gives a hostile parse
no new power: either form lets it plant macros, which are code that the reader runs.
"""

import dataclasses
import pickle
from typing import Any

from dbt.contracts.graph.manifest import Manifest


def encode(manifest: Any) -> bytes:
    """Return what dbt would save of a manifest: none of its indexes, views or patches."""
    parts = {
        field.name: getattr(manifest, field.name)
        for field in dataclasses.fields(manifest)
        if not field.name.startswith("_") and field.name not in ("flat_graph", "source_patches")
    }
    return pickle.dumps(parts, pickle.HIGHEST_PROTOCOL)


def decode(data: bytes) -> Any:
    """Return a manifest of what `encode` made. It has no flat graph until a Project adopts it."""
    return Manifest(**pickle.loads(data))


def read(path: str) -> Any:
    """Return the manifest in a file, or None if it can't be read."""
    try:
        with open(path, "rb") as file:
            return decode(file.read())
    except Exception:  # as in dbt: any fault in a cache means a clean parse
        return None
