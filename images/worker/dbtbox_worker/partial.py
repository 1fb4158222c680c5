"""Parsing only what has changed, where that gives the manifest that a clean parse would.

dbt's partial parser leaves stale nodes after many kinds of edit. So it gets only the kinds that
are listed here, which tests/test_partial.py compares with clean parses. All else is parsed anew.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from dbt.contracts.files import FileHash
from dbt.parser import manifest as parsing
from dbt.parser.partial import PartialParsing

from dbtbox_worker.events import Events

# dbt's types of file that hold one node each.
_CODE = ("model", "seed", "analysis", "singular_test")
# What may change in a model's entry in a YAML file, and in each of its columns.
_MODEL_KEYS = {"description", "columns", "data_tests", "tests"}
_COLUMN_KEYS = {"name", "description", "data_type", "data_tests", "tests"}


class _UnprovenError(Exception):
    """The change is not of a listed kind."""


def parse(run: Callable[[], Any], start: Any, changed: list[str], events: Events) -> Any:
    """Return the manifest that `run` parses, from the manifest `start` if there is one.

    `changed` lists the files that differ from those of `start`, which is used up.
    """
    if start:
        warnings = events.warnings()
        _mark(start, changed)
        before = _outlines(start)
        idle = [node for node in start.nodes.values() if not node.config.enabled]
        try:
            with _starting_from(start):
                manifest = run()
            if manifest is not start or _agree(before, _outlines(manifest), changed):
                _put_back(manifest, idle)
                return manifest
        except Exception as exc:  # the partial parser has errors of its own too
            if changed == [getattr(getattr(exc, "node", None), "original_file_path", None)]:
                raise  # the one edited file is at fault
        events.restore_warnings(warnings)
    with _starting_from(None):
        return run()


def _mark(manifest: Any, changed: list[str]) -> None:
    """Make the manifest as dbt would read it from its file, with each change plain to see."""
    paths = {os.path.abspath(path) for path in changed}
    for file in manifest.files.values():
        if file.parse_file_type == "schema":
            file.pp_dict = None  # what the last parse had to do, and would do again
        # dbt would miss an edit of whitespace only, and one that keeps a YAML file's mtime.
        if os.path.normpath(file.path.full_path) in paths:
            file.checksum = FileHash.from_contents("dbtbox: changed")
            file.path.modification_time = -1.0


@contextmanager
def _starting_from(manifest: Any) -> Iterator[None]:
    """Hand dbt this manifest (None for a clean parse) instead of its file."""

    def read(loader: Any) -> Any:
        return manifest if manifest and loader.is_partial_parsable(manifest)[0] else None

    cls = parsing.ManifestLoader
    stock = cls.read_manifest_for_partial_parse, cls.write_manifest_for_partial_parse
    cls.read_manifest_for_partial_parse, cls.write_manifest_for_partial_parse = read, lambda _: None
    parsing.PartialParsing = _checked
    try:
        yield
    finally:
        cls.read_manifest_for_partial_parse, cls.write_manifest_for_partial_parse = stock
        parsing.PartialParsing = PartialParsing


def _checked(old: Any, files: dict[str, Any]) -> Any:
    """Return dbt's partial parser, if each change that it finds is of a listed kind."""
    parser = PartialParsing(old, files)
    diff = parser.file_diff
    added = [i for i in diff["added"] if files[i].parse_file_type == "schema"]
    yaml = [*added, *diff["changed_schema_files"], *diff["deleted_schema_files"]]
    code = [files.get(i) or old.files[i] for i in {*diff["added"], *diff["deleted"]} - {*added}]
    if not (
        all(_is_only_definition(old, old.files[i]) for i in diff["changed"])
        and all(_structure(old.files.get(i)) == _structure(files.get(i)) for i in yaml)
        and (not yaml or _documents_each_once(files))
        and (not code or _stand_alone(old, code))
    ):
        raise _UnprovenError
    return parser


def _is_only_definition(old: Any, file: Any) -> bool:
    """Report whether a file holds one node, which no other file defines as disabled or enabled."""
    return file.parse_file_type in _CODE and all(
        (i in old.nodes) + len(old.disabled.get(i, ())) == 1 for i in file.nodes
    )


def _stand_alone(old: Any, files: list[Any]) -> bool:
    """Report whether files hold one node each, with a name that nothing else had or used."""
    ids = {file.file_id for file in files}
    known = [repr(getattr(file, "dfy", "")) for file in old.files.values()]
    for node in chain(old.nodes.values(), *old.disabled.values()):
        if node.file_id not in ids:
            known += [node.name, *(ref.name for ref in vars(node).get("refs", ()))]
    words = set(re.findall(r"\w+", " ".join(known)))
    for file in files:
        name = os.path.splitext(os.path.basename(file.path.relative_path))[0]
        if file.parse_file_type not in _CODE or not re.fullmatch(r"\w+", name):
            return False
        if {name, re.sub(r"_v\w+$", "", name)} & words:
            return False
    return True


def _structure(file: Any) -> dict[str, Any]:
    """Return all that a YAML file says besides its models' descriptions, columns and tests."""
    said = {"version": 2, "models": [], **(file.dfy if file else {})}
    models = []
    for model in said["models"]:
        rest = {key: value for key, value in model.items() if key not in _MODEL_KEYS}
        columns = [column for column in model.get("columns") or () if column.keys() - _COLUMN_KEYS]
        if columns or rest.keys() != {"name"}:
            models.append((rest, columns))
    return said | {"models": models}


def _documents_each_once(files: dict[str, Any]) -> bool:
    """A second entry for a model is an error that only a clean parse is sure to find."""
    documents = (getattr(file, "dfy", {}) for file in files.values())
    names = [model["name"] for document in documents for model in document.get("models", ())]
    return len(names) == len(set(names))


def _put_back(manifest: Any, idle: list[Any]) -> None:
    """A clean parse keeps the tests of a disabled node in `nodes`. A partial one moves them."""
    for node in idle:
        twins = manifest.disabled.get(node.unique_id, [])
        if len(twins) == 1 and twins[0] is node:
            manifest.nodes[node.unique_id] = manifest.disabled.pop(node.unique_id)[0]
    if idle:
        manifest.rebuild_disabled_lookup()
        manifest.build_flat_graph()


def _outlines(manifest: Any) -> dict[tuple[str, str], Any]:
    """Return what other nodes take from each node when they are parsed, by its file and id."""
    return {
        (node.original_file_path, node.unique_id): (
            node.config.enabled,
            getattr(node, "relation_name", None),
            getattr(node, "group", None),
            getattr(node, "access", None),
            node.resource_type == "test" and node.patch_path,  # which dbt drops
        )
        for node in chain(manifest.nodes.values(), *manifest.disabled.values())
        if not hasattr(node, "test_metadata")
    }


def _agree(before: dict[Any, Any], after: dict[Any, Any], changed: list[str]) -> bool:
    """dbt doesn't parse a node's readers again, so its outline must be as they saw it."""
    return all(before[key] == after[key] for key in before.keys() & after.keys()) and all(
        path in changed for path, _ in before.keys() ^ after.keys()
    )
