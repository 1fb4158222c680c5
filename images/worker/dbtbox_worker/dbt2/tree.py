"""The project as dbt 2.0 gets to see it: a folder of links to the snapshot, with a few changes.

It has no list of packages, which dbt would try to install and to lock. A READ_ONLY job's has a
slot among the analyses for a caller's SQL, since `--inline` fails on an ephemeral model. Its lean
tree also has no on-run-start or on-run-end hooks, which no option turns off.
"""

import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

_PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")
_FILE = "dbt_project.yml"
_HOOKS = ("on-run-start", "on-run-end")
INCREMENTAL = "DBTBOX_INCREMENTAL"  # the id of the model that is, if any
_TOLD = "dbtbox_is_incremental.sql"
_MACRO = (
    "{% macro is_incremental() %}"
    f"{{{{ return(execute and env_var('{INCREMENTAL}', '') == model.unique_id) }}}}"
    "{% endmacro %}"
)
SLOT = "dbtbox_inline"
EMPTY_SLOT = "{{ config(enabled=false) }}"

Changes = dict[Path, str | None]  # each file's text, or None to leave it out


class Tree:
    """`config` is the library's reading of the project."""

    def __init__(self, config: Any, at: Path, changes: Changes) -> None:
        self._real = real = _real(config)
        # The whole path is mirrored, since a project may name folders beside its own.
        self.root = at / real.relative_to("/")
        self._slot = at / _slot(config).relative_to("/")
        self.slot_path = os.path.relpath(self._slot, self.root)
        changed: Changes = dict.fromkeys(map(real.joinpath, _PACKAGE_LISTS))
        # dbt takes the folder that this file really is in for the project's.
        changed[real / _FILE] = (real / _FILE).read_text(encoding="utf-8-sig")
        _remove(at)
        # dbt follows a link to a folder of code, and none inside one.
        added = (path for path in changes if path.name != _FILE)
        copied = {up for path in added for up in path.parents if up not in (real, *real.parents)}
        _mirror(Path("/"), at, changed | changes, copied)

    @contextmanager
    def holding(self, sql: str) -> Iterator[None]:
        """Have SQL in the slot. dbt's cache is quick for an edited file, and not for a new one."""
        _write(self._slot, sql, when=time.time())
        try:
            yield
        finally:
            _write(self._slot, EMPTY_SLOT)

    def tidy(self, text: str) -> str:
        """Return a message with the project's own paths, and none for a caller's SQL."""
        for root in (os.path.relpath(self._real, self.root), self.root, self._real):
            text = text.replace(f"{root}/", "")
        return re.sub(rf"[^\s(]*{SLOT}\.sql", "sql", text)


def with_slot(config: Any) -> Changes:
    """Return the change that gives a tree its analysis for a caller's SQL."""
    return {_slot(config): EMPTY_SLOT}


def told(config: Any) -> Changes:
    """Return the change by which is_incremental() asks a variable, and not the warehouse."""
    return {_within(config, config.macro_paths, "macros", _TOLD): _MACRO}


def without_hooks(config: Any) -> Changes:
    """Return each dbt_project.yml that has hooks, with them blanked and all else as it is."""
    files = (Path(each.project_root, _FILE) for each in config.load_dependencies().values())
    found: Changes = {}
    for file in files:
        text = blanked = file.read_text(encoding="utf-8-sig")
        document = yaml.compose(text, yaml.SafeLoader) if "on-run-" in text else None
        entries = document.value if document else []
        for key, _ in entries:
            if key.value in _HOOKS:
                blanked = _blank(blanked, key, document)
        if blanked != text:
            found[file.absolute()] = blanked
    return found


def _real(config: Any) -> Path:
    return Path(config.project_root).absolute()


def _slot(config: Any) -> Path:
    return _within(config, config.analysis_paths, "analyses", f"{SLOT}.sql")


def _within(config: Any, folders: list[str], default: str, name: str) -> Path:
    return Path(os.path.normpath(_real(config) / next(iter(folders), default) / name))


def _remove(folder: Path) -> None:
    """A copy keeps the mode of the snapshot's folders, which may be read-only."""
    for parent, _, _ in os.walk(folder):
        os.chmod(parent, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _write(file: Path, text: str, when: float = 0) -> None:
    """dbt's cache goes by a file's time, so that is the same in every container."""
    draft = file.with_name(f".{threading.get_ident()}")
    draft.write_text(text, encoding="utf-8", errors="replace", newline="")
    os.utime(draft, (when, when))
    draft.replace(file)


def _blank(text: str, key: Any, document: Any) -> str:
    """Make an entry an empty list. The text keeps its length, so the other marks hold."""
    start = key.end_mark.index
    later = [each.start_mark for each, _ in document.value if each.start_mark.index > start]
    if document.flow_style:
        end, empty = later[0].index if later else document.end_mark.index - 1, ": [],"
    else:
        end, empty = later[0].index - later[0].column if later else len(text), ": []\n"
    if end - start < len(empty):
        return text  # too short to hold a hook
    return f"{text[:start]}{empty[:-1]:<{end - start - 1}}{empty[-1]}{text[end:]}"


def _mirror(source: Path, copy: Path, changed: Changes, copied: set[Path]) -> None:
    """Link to all in source but the files that are `changed` to a text, or with None left out.

    What is in a folder among the `copied` is copied.
    """
    copy.mkdir(parents=True)
    below = {
        source / path.relative_to(source).parts[0] for path in changed if source in path.parents
    }
    for entry in below.union(source.iterdir() if source.is_dir() else ()):
        if entry not in below and source in copied:
            (shutil.copytree if entry.is_dir() else shutil.copy2)(entry, copy / entry.name)
        elif entry not in below:
            (copy / entry.name).symlink_to(entry)
        elif entry not in changed:
            _mirror(entry, copy / entry.name, changed, copied)
        elif (text := changed[entry]) is not None:
            _write(copy / entry.name, text)
