"""Real dbt builds. dbt is imported once, and each command runs in a fork of this process."""

import gc
import os
import pickle
import shutil
import signal
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from dbt.cli.main import dbtRunner
from dbt_common.clients.jinja import template_cache
from dbt_common.tests import enable_test_caching

from proof.warehouses import Table, Warehouse

T = TypeVar("T")

PATIENCE = 300  # seconds, after which a fork that hangs is ended


@dataclass(frozen=True)
class Node:
    """A model, a seed or a snapshot."""

    name: str
    path: str
    materialized: str
    relation: str | None  # less its database, which differs in a copy
    parents: list[str]


@dataclass(frozen=True)
class Build:
    nodes: dict[str, Node]
    statuses: dict[str, str]  # as `dbt build` gave them
    messages: dict[str, str]
    tables: dict[str, Table | None]  # of each node that builds, even below a test that fails

    @property
    def failed(self) -> set[str]:
        return {node for node, status in self.statuses.items() if status in ("error", "fail")}


@dataclass(frozen=True)
class Builds:
    """The two ways to build one tree on a copy of production."""

    plain: Build
    full: Build


def and_below(nodes: dict[str, Node], tops: set[str]) -> set[str]:
    below = tops | {name for name, node in nodes.items() if tops.intersection(node.parents)}
    return tops if below == tops else and_below(nodes, below)


def forked(work: Callable[[], T]) -> T:
    """Does the work in a child, so that neither dbt's state nor DuckDB's threads outlast it."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(reader)
            gc.disable()
            signal.alarm(PATIENCE)
            with open(writer, "wb") as pipe:
                pickle.dump(work(), pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        result: T = pickle.load(answer)
    os.waitpid(child, 0)
    return result


class Dbt:
    def __init__(self, root: Path, project: Path, warehouse: Warehouse) -> None:
        self.root, self.project, self.warehouse = root, project, warehouse
        profile = yaml.safe_load((project / "dbt_project.yml").read_text())["profile"]
        for copy in (False, True):
            output = {**warehouse.output(copy=copy), "threads": 1 if copy else 4}
            outputs = {target: {**output, "schema": target} for target in ("dev", "prod")}
            self._profiles(copy).mkdir(exist_ok=True)
            text = yaml.safe_dump({profile: {"target": "dev", "outputs": outputs}})
            (self._profiles(copy) / "profiles.yml").write_text(text)

        self._warm_up(profile)

    def _warm_up(self, profile: str) -> None:
        """Fills dbt's own caches of templates, which are keyed by their text, for every fork.

        The project has no nodes, as parsing one starts threads for which a fork would wait forever.
        """
        empty = self.root / "empty"
        empty.mkdir()
        packages = str(self.project / "dbt_packages")
        config = {"name": "empty", "profile": profile, "packages-install-path": packages}
        (empty / "dbt_project.yml").write_text(yaml.safe_dump(config))
        if (self.project / "packages.yml").exists():
            shutil.copy(self.project / "packages.yml", empty)
        enable_test_caching()
        parse = self._invoke(["parse"], copy=True, project=empty)
        if not parse.success:
            raise parse.exception
        for macro in parse.result.macros.values():
            template_cache.get_node_template(macro)

    def in_production(self, *args: str) -> None:
        """Runs a command, which must succeed, on the warehouse itself."""

        def errors() -> list[str]:
            run = self._invoke(list(args), copy=False)
            if run.exception:
                return [str(run.exception)]
            return [result.message for result in run.result if result.status == "error"]

        if found := forked(errors):
            raise RuntimeError(f"dbt {' '.join(args)}: {found}")

    def build_copies(self) -> Builds | str:
        """Builds the working tree both ways, or says why it doesn't parse."""

        def parse() -> Any:
            parsed = self._invoke(["parse"], copy=True)
            return parsed.result if parsed.success else str(parsed.exception)

        manifest = forked(parse)
        if isinstance(manifest, str):
            return manifest
        builds = Builds(self._build(manifest), self._build(manifest, "--full-refresh"))
        return builds.full.messages.get("") or builds

    def _build(self, manifest: Any, *flags: str) -> Build:
        nodes = {
            name: Node(
                node.name,
                node.original_file_path,
                node.config.materialized,
                None if node.is_ephemeral else f'"{node.schema}"."{node.alias}"',
                node.depends_on_nodes,
            )
            for name, node in manifest.nodes.items()
            if node.resource_type in ("model", "seed", "snapshot")
        }

        def run(*args: str) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
            ran = self._invoke([*args, *flags], copy=True, manifest=manifest)
            if ran.exception:  # such as a cycle
                return {}, {"": str(ran.exception)}, {}
            statuses = {r.node.unique_id: str(r.status) for r in ran.result}
            queries = {}
            for name, node in nodes.items():
                if node.relation and statuses.get(name) == "success":
                    queries[name] = f"select * from {node.relation}"
                elif not node.relation and (code := manifest.nodes[name].compiled_code):
                    queries[name] = f"select * from ({code}\n) as ephemeral"
            return statuses, {r.node.unique_id: r.message for r in ran.result}, queries

        self.warehouse.renew_copy()
        statuses, messages, queries = forked(lambda: run("build"))
        # A test that fails makes dbt skip the models below it, whose data is wanted too.
        unbuilt = and_below(nodes, {n for n in nodes if statuses.get(n) == "error"})
        skipped = [nodes[n].name for n in nodes.keys() - unbuilt if statuses.get(n) == "skipped"]
        if skipped:
            queries |= forked(lambda: run("run", "--select", *skipped))[2]
        tables = forked(lambda: self.warehouse.read(queries))
        return Build(nodes, statuses, messages, tables)

    def _profiles(self, copy: bool) -> Path:
        return self.root / "copy" if copy else self.root

    def _invoke(
        self, args: list[str], *, copy: bool, manifest: Any = None, project: Path | None = None
    ) -> Any:
        options = {
            "--project-dir": project or self.project,
            "--profiles-dir": self._profiles(copy),
            "--target": "prod",
            "--target-path": self.root / "copy" / "target",
            "--log-path": self.root / "copy" / "logs",
            "--log-level": "none",
            "--log-level-file": "none",
        }
        return dbtRunner(manifest=manifest).invoke(
            [
                *args,
                *(f"{name}={value}" for name, value in options.items()),
                *("--no-partial-parse", "--no-write-json", "--no-send-anonymous-usage-stats"),
            ]
        )
