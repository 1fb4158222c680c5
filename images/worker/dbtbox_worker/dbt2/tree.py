"""The project as dbt 2.0 gets to see it: a folder of links to the snapshot, with a few changes.

It has no list of packages, which dbt would try to install and to lock. It has a place among the
analyses for a caller's SQL, since `--inline` fails on an ephemeral model. And one kind of tree has
no on-run-start or on-run-end hooks, which no option turns off.
"""

import os
import re
import shutil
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
_INLINE = "dbtbox_inline"


class Tree:
    """`config` is the library's reading of the project."""

    def __init__(self, config: Any, at: Path, *, hooks: bool, told: bool = False) -> None:
        """With `told`, is_incremental() asks the variable INCREMENTAL, and not the warehouse."""
        self._real = real = Path(config.project_root).absolute()
        # The whole path is mirrored, since a project may name folders beside its own.
        self.root = at / real.relative_to("/")
        inline = Path(os.path.normpath(real / (config.analysis_paths or ["analyses"])[0] / _INLINE))
        self._inline = at / inline.relative_to("/")
        changed: dict[Path, str | None] = dict.fromkeys(
            [inline, *map(real.joinpath, _PACKAGE_LISTS)]
        )
        # dbt takes the folder that this file really is in for the project's.
        changed[real / _FILE] = (real / _FILE).read_text(encoding="utf-8-sig")
        if told:
            changed[
                Path(os.path.normpath(real / (config.macro_paths or ["macros"])[0] / _TOLD))
            ] = _MACRO
        if not hooks:
            changed |= without_hooks(config)
        shutil.rmtree(at, ignore_errors=True)
        _mirror(Path("/"), at, changed)
        self._inline.mkdir()

    @contextmanager
    def holding(self, name: str, sql: str) -> Iterator[None]:
        """Have an analysis of this name in the tree."""
        file = self._inline / f"{name}.sql"
        file.write_text(sql, encoding="utf-8", errors="replace", newline="")
        try:
            yield
        finally:
            file.unlink()

    def tidy(self, text: str) -> str:
        """Return a message with the project's own paths, and none for a caller's SQL."""
        for root in (os.path.relpath(self._real, self.root), self.root, self._real):
            text = text.replace(f"{root}/", "")
        return re.sub(rf"[^\s(]*{_INLINE}/\w+\.sql", "sql", text)


def without_hooks(config: Any) -> dict[Path, str]:
    """Return each dbt_project.yml that has hooks, with them blanked and all else as it is."""
    files = (Path(each.project_root, _FILE) for each in config.load_dependencies().values())
    found = {}
    for file in files:
        text = blanked = file.read_text(encoding="utf-8-sig")
        document = yaml.compose(text, yaml.SafeLoader) if "on-run-" in text else None
        entries = document.value if document else []
        for key, _ in entries:
            if key.value in _HOOKS:
                blanked = _blank(blanked, key, entries)
        if blanked != text:
            found[file.absolute()] = blanked
    return found


def _blank(text: str, key: Any, entries: list[Any]) -> str:
    """Make an entry an empty list. The text keeps its length, so the other marks hold."""
    start = key.end_mark.index
    later = (each.start_mark.index for each, _ in entries if each.start_mark.index > start)
    end = min(later, default=len(text))
    if end - start < len(": []\n"):
        return text  # too short to hold a hook
    return f"{text[:start]}{': []':<{end - start - 1}}\n{text[end:]}"


def _mirror(source: Path, copy: Path, changed: dict[Path, str | None]) -> None:
    """Link to all in source but the files that are `changed` to a text, or with None left out."""
    copy.mkdir(parents=True)
    below = {
        source / path.relative_to(source).parts[0] for path in changed if source in path.parents
    }
    for entry in below.union(source.iterdir() if source.is_dir() else ()):
        if entry not in below:
            (copy / entry.name).symlink_to(entry)
        elif entry not in changed:
            _mirror(entry, copy / entry.name, changed)
        elif (text := changed[entry]) is not None:
            (copy / entry.name).write_text(text, encoding="utf-8")
            os.utime(copy / entry.name, (0, 0))  # dbt's cache goes by the time
