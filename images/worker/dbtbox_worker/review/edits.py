"""What an edit changes that no query can show."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dbt.adapters.factory import get_adapter_package_names

from dbtbox_worker.asif import base, changes, code, gaps
from dbtbox_worker.asif.forecast import production_table
from dbtbox_worker.asif.next_run import is_incremental
from dbtbox_worker.asif.reach import Reach, called, names_in, text_of
from dbtbox_worker.asif.tables import has_table
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Base
from dbtbox_worker.source_names import is_template, varies

# Configs that give the same rows whatever their value.
_INERT = frozenset(
    {
        "access",
        "docs",
        "enabled",
        "freshness",
        "group",
        "meta",
        "persist_docs",
        "tags",
    }
)
# Configs whose effect the queries have. The names of a relation are compared as a whole.
_FORESEEN = frozenset(
    {"alias", "database", "schema", "materialized", "contract", "indexes", "full_refresh"}
    | {"column_types", "delimiter", "quote_columns"}
    | {"incremental_strategy", "on_schema_change", "unique_key"}
)
_ON_TARGET = re.compile(
    r"(?s)\{[{%](?:(?![}%]\}).)*?\b(?:el)?if\b(?:(?![}%]\}).)*?\btarget\s*(?!\.type\b)[.\[]|\bset\b[^%]*\btarget\.name"
)
_NAMING = re.compile(r"generate_(alias|database|schema)_name\w*")
_PACKAGES = ("packages.yml", "package-lock.yml", "dependencies.yml")
_DATA = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".xlsx")


def recipe(node: Any) -> Any:
    """Return all but its SQL that decides whether a node builds, and with which rows."""
    config = {key: value for key, value in node.config.to_dict().items() if key not in _INERT}
    if not getattr(getattr(node, "contract", None), "enforced", False):
        return config
    columns = [(c.name, c.data_type, c.quote, c.constraints) for c in node.columns.values()]
    return [config, columns, node.constraints]


def _name_parts(project: Project, unique_id: str) -> dict[str, tuple[str, str]]:
    """Return each part of a source's name, as it is written and as it was rendered."""
    source = project.manifest.sources[unique_id]
    return {
        "database": (source.unrendered_database or "", source.database),
        "schema": (source.unrendered_schema or "", source.schema),
        "identifier": (project.written_identifiers.get(unique_id, ""), source.identifier),
    }


class Edits:
    """The reasons that it gives are those of `unchecked`."""

    def __init__(self, project: Project, past: Project) -> None:
        self._project = project
        self._past = past
        self._reach = Reach(project, past)
        self._target = f"and only the target {project.config.target_name} was rendered"
        self._on_target = f"it depends on the target, {self._target}"

    def of_project(self, named: Base) -> Iterator[tuple[str, str]]:
        """Yield the files and macros whose edit may matter to any node, each with the reason."""
        project, past = self._project, self._past
        known = {
            file.path.original_file_path
            for p in (project, past)
            for file in p.manifest.files.values()
        }
        for path in named["changed"]:
            if path in _PACKAGES:
                yield path, "the base was read with the packages that are installed now"
            elif path not in known and posixpath.splitext(path)[1].lower() in _DATA:
                yield path, "a model that reads this file was given today's on both sides"
        if not base.has_files(project, past):
            for unique_id in changes.var_readers(project):
                yield unique_id, "a saved manifest doesn't say what its vars were"
        elif (project.config.flags, project.config.quoting) != (
            past.config.flags,
            past.config.quoting,
        ):
            yield "dbt_project.yml", "its flags or its quoting changed, which only a build applies"
        for macro in self._reach.macros:
            old = past.manifest.macros.get(macro.unique_id, macro)
            if _NAMING.fullmatch(macro.name):
                yield macro.unique_id, f"it names relations, {self._target}"
            elif self._branches(macro.macro_sql + old.macro_sql):
                yield macro.unique_id, self._on_target
        for unique_id in project.manifest.sources:
            if reason := self._misplaced(unique_id):
                yield unique_id, reason

    def _misplaced(self, unique_id: str) -> str:
        """Say why production may read another table for a source than this review did, or ""."""
        project, past = self._project, self._past
        now = _name_parts(project, unique_id)
        then = _name_parts(past, unique_id) if unique_id in past.manifest.sources else {}
        for part, (written, rendered) in now.items():
            was_written, was_rendered = then.get(part, (written, rendered))
            if part == "identifier" and then and not was_written:
                if varies(written):
                    return "its identifier is a template, and a saved manifest doesn't show an edit"
                continue
            edited = written != was_written or (
                rendered != was_rendered and base.has_files(project, past)
            )
            if project.production:
                unrendered = varies(written) if part == "identifier" else is_template(written)
                doubtful = unrendered and (edited or (part == "identifier" and not then))
            else:
                doubtful = edited and (varies(written) or varies(was_written))
            if doubtful:
                return f"its {part} is a template, {self._target}"
        return ""

    def rebuilt(self) -> Iterator[str]:
        """Yield the nodes that an edit of macros or vars may reach where no compiling shows it."""
        reach = self._reach
        for node in self._project.manifest.nodes.values() if reach.is_edited else ():
            hooks, text = gaps.hooks(node) if has_table(node) else (), text_of(node)
            if (
                reach.builds(node)
                or any(map(reach.calls_edited, hooks))
                or (self._branches(text) and reach.renders(text))
            ):
                yield node.unique_id

    def blinds(self, node: Any, old: Any) -> str:
        """Say why a node's rows can't be foreseen at all, or return ""."""
        if node.resource_type == "function":
            return "it is a function, which only a build can replace"
        if node.resource_type == "operation":
            return "it is a hook, which only a build runs"
        if not has_table(node):
            return ""
        if self._reach.builds(node):
            return "its materialization calls a macro that changed"
        hooks = gaps.hooks(node)
        if hooks != (gaps.hooks(old) if old else []) or any(map(self._reach.renders, hooks)):
            return "its hooks or its sql_header changed, which only a build runs"
        if gaps.is_custom(node) and (
            not old or (node.config, node.columns) != (old.config, old.columns)
        ):
            return f"its materialization, {node.config.materialized}, is not one that dbtbox knows"
        return ""

    def doubts(self, node: Any, old: Any, *, moved: bool) -> Iterator[str]:
        """Yield what a build may do besides giving a node its rows. `moved` is of its inputs."""
        text = text_of(node)
        reached = old is None or self._reach.renders(text) or (moved and self._project.production)
        if reached and self._branches(text):
            yield self._on_target
        if old is None:
            return
        written, was = getattr(node, "unrendered_config", {}), getattr(old, "unrendered_config", {})
        edited = [
            str(config.get(k))
            for k in written | was
            if written.get(k) != was.get(k)
            for config in (written, was)
        ]
        if text != text_of(old):
            edited += [text, text_of(old)]
        if any(map(self._branches, edited)):
            yield self._on_target
        if not has_table(old):
            return
        renamed = (
            base.has_files(self._project, self._past) and node.relation_name != old.relation_name
        )
        if renamed or not has_table(node):
            yield "its old table would be left behind, and may still be read from outside"
        ends = is_incremental(old) and not is_incremental(node)
        if ends and not production_table(self._project, old):  # else the next run shows it
            yield "it is no longer incremental, so rows that only its table has would be lost"
        now, then = node.config.to_dict(), old.config.to_dict()
        known = _INERT | _FORESEEN
        if other := sorted(k for k in now | then if k not in known and now.get(k) != then.get(k)):
            yield f"its config changed ({', '.join(other)}), which only a build applies"

    def same_seed(self, node: Any, old: Any) -> bool:
        """Report whether a seed's file is the base's."""
        if not base.has_files(self._project, self._past):
            return bool(node.checksum == old.checksum and node.checksum.name != "path")
        return code.seed_digest(self._project, node) == code.seed_digest(self._past, old)

    def _branches(self, text: str) -> bool:
        """Report whether a template may give other SQL on another target, names aside."""
        return bool(_ON_TARGET.search(text) or self._branching & names_in(text))

    @cached_property
    def _branching(self) -> set[str]:
        internal = get_adapter_package_names(self._project.config.credentials.type)
        return self._reach.spread(
            {
                called(macro)
                for macro in self._project.manifest.macros.values()
                if macro.package_name not in internal and not _NAMING.fullmatch(called(macro))
                if _ON_TARGET.search(macro.macro_sql)
            }
        )
