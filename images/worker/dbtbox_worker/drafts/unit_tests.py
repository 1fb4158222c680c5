"""The inputs and overrides without which dbt would refuse a model's unit test."""

import re
from functools import cache
from itertools import count
from typing import Any

from dbtbox_worker.drafts.reads import Input, columns_read
from dbtbox_worker.errors import JobError
from dbtbox_worker.lineage_source import LineageSource
from dbtbox_worker.ops import columns
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Column, Fixture, UnitTest
from dbtbox_worker.sql.catalog import CompileError

# What Postgres's catalogue says in place of a type. dbt would cast to it.
_NOT_TYPES = ("ARRAY", "USER-DEFINED")


class UnitTests:
    """Drafts the unit tests of one model."""

    def __init__(self, project: Project, model: Any, fingerprints: dict[str, str]) -> None:
        self._project = project
        self._model = model
        self._fingerprints = fingerprints
        self._source = LineageSource(project, fingerprints)
        self._columns = cache(self._find_columns)

    def draft(self) -> list[UnitTest]:
        """Return a test of a full refresh, and one of an incremental run if the SQL has one."""
        model = self._model
        if model.language != "sql" or model.package_name != self._project.config.project_name:
            raise JobError(
                "invalid_params",
                f"{model.unique_id} is not one of this project's own SQL models.",
                "dbt runs a project's unit tests only on those.",
            )
        asks = "macro.dbt.is_incremental" in model.depends_on.macros
        is_incremental = model.config.materialized == "incremental"
        full = self._sql(incremental=False)
        tests = [self._test(full, incremental=False if asks or is_incremental else None)]
        if is_incremental and (later := self._sql(incremental=True)) != full:
            tests.append(self._test(later, incremental=True))
        for parent in self._source.parents(model.unique_id):
            if self._source.inspects(model.unique_id, parent):
                self._project.events.warn(
                    f"The template of {model.name} asks the warehouse about {parent}, which has "
                    "no table in a unit test. Give that macro's result under overrides.macros."
                )
        return tests

    def _sql(self, *, incremental: bool) -> str:
        try:
            return self._source.compile(self._model, incremental=incremental)
        except CompileError as exc:
            raise JobError(
                "dbt_error",
                f"{self._model.unique_id} does not compile: {exc}",
                "Mend it, or build it if its template queries its own table.",
            ) from exc

    def _test(self, sql: str, *, incremental: bool | None) -> UnitTest:
        own, source = self._model.unique_id, self._source
        ids = source.parents(own)
        if incremental or re.search(rf"{re.escape(source.relation(own))}(?!\w)", sql):
            ids.append(own)
        nodes = [self._project.manifest.expect(each) for each in ids]
        _refuse_collisions(nodes)
        inputs = {i: Input(source.relation(i), [c["name"] for c in self._columns(i)]) for i in ids}
        read = columns_read(sql, source.dialect, inputs)
        return {
            "name": self._name("_incremental" if incremental else ""),
            "incremental": incremental,
            "given": [self._fixture(node, read[node.unique_id]) for node in nodes],
            "expect": [c for c in self._columns(own) if self._can_quote(c["name"])],
        }

    def _name(self, suffix: str) -> str:
        model = self._model
        version = f"_v{model.version}" if model.is_versioned else ""
        stem = re.sub(r"\W", "_", f"test_{model.name}{version}{suffix}")
        taken = {test.name for test in self._project.manifest.unit_tests.values()}
        names = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
        return next(name for name in names if name not in taken)

    def _fixture(self, node: Any, read: list[str]) -> Fixture:
        every = self._columns(node.unique_id)
        # A row needs a column, even if it is only counted.
        wanted = [column for column in every if column["name"] in read] or every[:1]
        if node.unique_id == self._model.unique_id:  # a build tests a model before it makes it
            return {"input": "this", "columns": wanted, "as_sql": True}
        as_sql = node.is_ephemeral_model or not self._dbt_can_type(node, wanted)
        return {"input": _call(node, self._model), "columns": wanted, "as_sql": as_sql}

    def _dbt_can_type(self, node: Any, wanted: list[Column]) -> bool:
        """Report whether dbt's get_fixture_sql can make rows from the warehouse's catalogue."""
        relation = self._project.built(node)
        if relation is None:
            return False
        with self._project.warehouse.connection():
            listed = self._project.adapter.get_columns_in_relation(relation)
        return {c["name"].lower() for c in wanted} <= {c.name.lower() for c in listed} and all(
            self._can_quote(c.name) and c.dtype not in _NOT_TYPES for c in listed
        )

    def _can_quote(self, name: str) -> bool:
        """dbt doesn't escape a quote in a column's name."""
        return self._project.adapter.quote("x")[0] not in name

    def _find_columns(self, unique_id: str) -> list[Column]:
        found = columns.run(
            self._project,
            {
                "node": unique_id,
                "spelt": True,
                "prefer_code": True,
                "fingerprints": self._fingerprints,
                "deployed": None,
            },
        )
        best = found["code"] or found["table"]
        if not best:
            raise JobError(
                "dbt_error",
                f"The warehouse has no columns for {unique_id}. {found['problem']}",
                "Its table must exist, and the target's role must be able to read it.",
            )
        if not best[0]["type"]:
            self._project.events.warn(
                f"The warehouse could not describe {unique_id}, so its columns were read from "
                "its code: they have no types, and some may be missing."
            )
        return best


def _call(node: Any, reader: Any) -> str:
    if node.resource_type == "source":
        return f"source({node.source_name!r}, {node.name!r})"
    package = f"{node.package_name!r}, " if node.package_name != reader.package_name else ""
    version = getattr(node, "version", None)
    return f"ref({package}{node.name!r}{'' if version is None else f', v={_version(version)}'})"


def _version(version: str | float) -> str:
    return str(version) if isinstance(version, int) else repr(str(version))


def _refuse_collisions(nodes: list[Any]) -> None:
    """dbt keeps an input under its name, less any version, and names its CTE for its alias."""
    seen: dict[tuple[str, ...], str] = {}
    for node in (node for node in nodes if node.resource_type != "source"):
        for key in ((node.package_name, node.name), (node.identifier.lower(),)):
            if (other := seen.setdefault(key, node.unique_id)) != node.unique_id:
                raise JobError(
                    "invalid_params",
                    f"A unit test would need both {other} and {node.unique_id}, and dbt can't "
                    "tell two inputs of one name or alias apart.",
                    "Read one of them through a model of another name.",
                )
