"""The profiles.yml that dbt reads in the container."""

import json
import os
import re
from typing import Any

from dbtbox_worker.link import Json

# Beside its tags, Jinja changes line ends, and drops the last one.
_CHANGED_BY_JINJA = re.compile(r"\{[{%#]|\r|\n\Z")


def write(folder: str, name: str, target: str, fields: Json) -> None:
    """Write a profile with one target."""
    os.makedirs(folder, exist_ok=True)
    profile = {"target": target, "outputs": {target: fields}}
    with open(os.path.join(folder, "profiles.yml"), "w", encoding="utf-8") as file:
        json.dump({name: _literal(profile)}, file, ensure_ascii=False)


def credentials(kind: Any, fields: Json) -> Any:
    """Return a profile entry as an adapter's class of credentials."""
    own = kind.translate_aliases({k: v for k, v in fields.items() if k not in ("type", "threads")})
    kind.validate(own)
    return kind.from_dict(own)


def _literal(value: Any) -> Any:
    """Keep dbt from rendering, a second time, values that the host has rendered."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, str) and _CHANGED_BY_JINJA.search(value):
        return "{{ " + json.dumps(value, ensure_ascii=False) + " }}"
    return value
