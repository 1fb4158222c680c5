"""dbt 2.0's manifest.json as one of the library's manifests, with what the worker counts on."""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

from dbt.adapters.factory import get_adapter, get_adapter_package_names
from dbt.artifacts.schemas.manifest import WritableManifest
from dbt.contracts.graph.manifest import Manifest
from dbt.parser.manifest import ManifestLoader

from dbtbox_worker.dbt2 import library, plain, tree
from dbtbox_worker.errors import JobError

_LEFT_OUT = "--placeholder--"  # dbt 2.0 may write it in place of a node's code
_CALLED = re.compile(r"""(\w+)\s*\(|dispatch\s*\(\s*(?:macro_name\s*=\s*)?['"](\w+)""")


@dataclass
class File:
    """As much of one of dbt 1.x's records of a file as the worker reads."""

    project_name: str
    original_file_path: str
    location: str  # from the working directory

    @property
    def path(self) -> Self:
        """dbt 1.x keeps the path in a record of its own."""
        return self

    @cached_property
    def dfy(self) -> Any:
        """The file's YAML, before it is rendered."""
        return library.read_yaml(self.location) if self.location.endswith(("yml", "yaml")) else {}


def read(path: Path, config: Any) -> Any:
    """Return the manifest of the project that config describes."""
    try:
        written = WritableManifest.from_dict(json.loads(path.read_bytes()))
    except (ValueError, LookupError) as exc:
        raise JobError(
            "dbt_error",
            f"dbtbox could not read the manifest of this dbt: {str(exc)[:1000]}",
            "Choose an earlier dbt with image.dbt_version.",
        ) from None
    manifest = Manifest.from_writable_manifest(written)
    manifest.disabled.pop(f"analysis.{config.project_name}.{tree.SLOT}", None)
    _add_files(manifest, config)
    complete(manifest, config)
    return manifest


def complete(manifest: Any, config: Any) -> None:
    """Give a manifest of dbt 2.0's the library's macros, its calls and its sources' files."""
    internal = get_adapter_package_names(config.credentials.type)
    projects = {name: config.load_dependencies()[name] for name in internal}
    own = {i: macro for i, macro in manifest.macros.items() if macro.package_name not in internal}
    manifest.macros = ManifestLoader(config, projects).create_macro_manifest().macros | own
    for source in filter(plain.is_external, manifest.sources.values()):
        source.relation_name = str(get_adapter(config).Relation.create_from(config, source))
    find_calls([*own.values(), *manifest.nodes.values()], manifest, config)


def find_calls(callers: list[Any], manifest: Any, config: Any) -> None:
    """dbt 2.0 records no call from a macro, and none into a package. This errs towards yes."""
    internal, named = get_adapter_package_names(config.credentials.type), defaultdict(list)
    for unique_id, macro in manifest.macros.items():
        if macro.package_name not in internal:
            for name in {macro.name, macro.name.partition("__")[2]}:
                named[name].append(unique_id)
    for each in callers:
        words = {a or b for a, b in _CALLED.findall(_template(each))}
        calls = {i for word in words for i in named.get(word, ())} - {each.unique_id}
        known = {i for i in each.depends_on.macros if i in manifest.macros}
        each.depends_on.macros = sorted(calls | known)


def _template(each: Any) -> str:
    if hasattr(each, "macro_sql"):
        return str(each.macro_sql)
    hooks = [*getattr(each.config, "pre_hook", ()), *getattr(each.config, "post_hook", ())]
    arguments = getattr(getattr(each, "test_metadata", None), "kwargs", "")
    return " ".join([each.raw_code, str(arguments), *(hook.sql for hook in hooks)])


def _add_files(manifest: Any, config: Any) -> None:
    roots = {name: each.project_root for name, each in config.load_dependencies().items()}
    for source in manifest.sources.values():
        source.patch_path = None
    for node in chain(manifest.nodes.values(), manifest.sources.values()):
        root = roots[node.package_name]
        installed = os.path.relpath(root, config.project_root)
        node.original_file_path = node.original_file_path.removeprefix(f"{installed}/")
        if getattr(node, "raw_code", "") == _LEFT_OUT:
            node.raw_code = Path(root, node.original_file_path).read_text(encoding="utf-8")
        if node.resource_type == "seed":
            node.root_path = root
        for file_id in filter(None, (node.file_id, node.patch_path)):
            package, _, path = file_id.partition("://")
            if file_id not in manifest.files and package in roots:
                location = os.path.relpath(os.path.join(roots[package], path))
                manifest.files[file_id] = File(package, path, location)
