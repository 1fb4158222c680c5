"""Hashes of the code that fills a node's table.

They err towards change. dbt doesn't see every macro, var and variable that a template reads, so
each hash covers all of them.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from dbt.adapters.factory import get_adapter_package_names

from dbtbox_worker import unit_tests
from dbtbox_worker.asif.tables import Tables, is_ephemeral
from dbtbox_worker.project import Project

_VERSION = 1
# What can give other rows from the same code and the same parents.
_UNSTEADY_SQL = re.compile(
    r"\b(current_(date|time|timestamp|localtime\w*|user)|localtime(stamp)?|(table|using\s+)sample)\b"
    r"|\b(now|today|age|random\w*|\w*uuid\w*|nextval|\w+_timestamp(?<!to_timestamp)|get_current_\w+"
    r"|read_\w+|\w+_scan)\s*\("
    r"|\b(from|join)\s+('|\"?\w+\"?\.)",  # a file, or a table that is no ref or source
    re.IGNORECASE,
)
_UNSTEADY_JINJA = re.compile(r"\b(run_started_at|invocation_\w+|modules\.datetime|graph\s*[.\[])")
_NOT_A_TABLE = re.compile(r"\b(extract\s*\(\s*\S+|distinct)\s+from\b", re.IGNORECASE)


def digest(*parts: Any) -> str:
    """Hash values that JSON can hold, and the text of any others."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def seed_path(project: Project, node: Any) -> str:
    """Return a seed's file. Its own root_path may be from a parse in another folder."""
    root = project.config.load_dependencies()[node.package_name].project_root
    return str(os.path.join(root, node.original_file_path))


def seed_digest(project: Project, node: Any) -> str:
    """Hash a seed's file. dbt's checksum leaves out large files, and whitespace."""
    with open(seed_path(project, node), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def project_vars(project: Project) -> dict[str, Any]:
    """Return the vars that the project and its packages declare, by package."""
    packages = project.config.load_dependencies()
    return {name: packages[name].vars.to_dict() for name in sorted(packages)}


def templates(project: Project, node: Any) -> Iterator[str]:
    """Yield a node's own template, and each macro of the project's that it is known to call."""
    yield getattr(node, "raw_code", "")
    pending, seen = list(getattr(getattr(node, "depends_on", None), "macros", ())), set()
    internal = get_adapter_package_names(project.config.credentials.type)
    while pending:
        macro = project.manifest.macros.get(unique_id := pending.pop())
        if macro and unique_id not in seen:
            seen.add(unique_id)
            pending += macro.depends_on.macros
            if macro.package_name not in internal:
                yield macro.macro_sql


class Code:
    """One version of a project's code."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._project = tables.project
        self._own: dict[str, str] = {}
        self._whole: dict[str, str] = {}

    def own(self, node: Any) -> str:
        """Hash a node without its parents."""
        if node.unique_id not in self._own:
            parts = [node.unique_id, node.relation_name]
            if node.resource_type != "source":
                columns = [(c.name, c.data_type, c.quote, c.meta) for c in node.columns.values()]
                parts += [self._shared, node.raw_code, node.config.to_dict(), columns]
            if node.resource_type == "seed":
                parts.append(seed_digest(self._project, node))
            self._own[node.unique_id] = digest(*parts)
        return self._own[node.unique_id]

    def whole(self, node: Any) -> str:
        """Hash a node with all of its ancestors."""
        for each in self._tables.upwards(node, self._whole.__contains__):
            parents = [self._whole.get(p.unique_id) for p in self._tables.parents(each)]
            self._whole[each.unique_id] = digest(self.own(each), parents)
        return self._whole[node.unique_id]

    def is_steady(self, node: Any) -> bool:
        """Report whether a compiled node's rows seem to depend on its parents' alone."""
        sql = _NOT_A_TABLE.sub("", getattr(node, "compiled_code", None) or "")
        pending, seen = [node], set[str]()
        while pending:
            current = pending.pop()
            if any(map(_UNSTEADY_JINJA.search, templates(self._project, current))):
                return False
            for parent in map(self._project.manifest.expect, set(current.depends_on_nodes) - seen):
                seen.add(parent.unique_id)
                if is_ephemeral(parent):
                    pending.append(parent)
                elif parent.relation_name:
                    sql = sql.replace(parent.relation_name, "parent")
        return node.config.materialized == "view" or not _UNSTEADY_SQL.search(sql)

    @cached_property
    def _shared(self) -> str:
        config, macros = self._project.config, self._project.manifest.macros
        return digest(
            _VERSION,
            self._project.dbt_version,
            [(i, macros[i].macro_sql) for i in sorted(macros) if i != unit_tests.MATERIALIZATION],
            [project_vars(self._project), config.cli_vars, config.dispatch, config.flags],
            [config.target_name, config.credentials.schema, config.quoting],
            getattr(config.credentials, "settings", None),
            sorted(self._project.variables.items()),
        )
