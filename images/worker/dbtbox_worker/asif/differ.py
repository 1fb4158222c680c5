"""One request for diffs: what each model is compared with, and what is said of the result."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.asif import base, chance, changes, checks, gaps, inputs
from dbtbox_worker.asif.blame import blame
from dbtbox_worker.asif.diff import Comparison, Options, rows_differ
from dbtbox_worker.asif.forecast import Forecast, built_table
from dbtbox_worker.asif.inliner import Inliner
from dbtbox_worker.asif.keys import declared_key
from dbtbox_worker.asif.tables import Tables, has_table
from dbtbox_worker.errors import JobError
from dbtbox_worker.protocol import BrokenModel, DiffReply, DiffRequest, ModelDiff
from dbtbox_worker.relations import query_columns


class Differ:
    """It serves one call of `compare`."""

    def __init__(self, tables: Tables, args: DiffRequest) -> None:
        self._project = project = tables.project
        self._tables = tables
        self._args = args
        past = (
            base.load(project, args["base"]) if args["vouch"] or args["against_base"] else project
        )
        # Both sides must read the same tables, so neither reads one that the edit reaches.
        edited = (
            changes.distances(tables, changes.changed(project, past))
            if args["against_base"]
            else ()
        )
        built = inputs.for_comparing(project, args)
        self._forecast = Forecast(
            tables, inputs.policy(tables, built, past if args["vouch"] else None, edited)
        )
        self._new = self._forecast.next if args["next_run"] else self._forecast.fresh
        self._unused = {"key": bool(args["key"]), "where": bool(args["where"])}
        self._ignored: set[str] = set()

    def compare(self, nodes: list[Any]) -> DiffReply:
        """Return each node's diff, and each model on the way that would not build."""
        diffs, broken = list[ModelDiff](), list[BrokenModel]()
        with self._new.active(), self._new.direct():
            for node in nodes:
                try:
                    if reason := gaps.why_not_inlined(node):
                        self._new.name_gap(node, f"{reason}, so it was not compared")
                    else:
                        diffs.append(self._diff(node, alone=len(nodes) == 1))
                except DbtRuntimeError as exc:
                    broken.append({"unique_id": node.unique_id, "error": self._explain(node, exc)})
                finally:
                    self._project.events.finished(node.name)
            broken += self._forecast.broken(self._new, {model["unique_id"] for model in broken})
        if diffs:
            self._check_options_were_used()
        return {"diffs": diffs, "broken": broken, "omitted": 0, **self._new.report()}

    def _explain(self, node: Any, exc: DbtRuntimeError) -> Any:
        """A contract that is not met makes the query fail too, in words that are less plain."""
        with suppress(DbtRuntimeError):
            try:
                checks.check(self._new, node)
            except checks.CheckError as plainer:
                exc = plainer
        return blame(self._new, node, exc)

    def _diff(self, node: Any, *, alone: bool) -> ModelDiff:
        project, args, after = self._project, self._args, self._new.query(node)
        table = None if args["against_base"] else built_table(project, node)
        before = self._at_base(node) if args["against_base"] else table and f"select * from {table}"
        where = self._where(node, [after, before or after], alone=alone)
        comparison = Comparison(
            project, before, after, Options(where, args["ignore_columns"], args["tolerance"])
        )
        self._ignored |= comparison.ignored
        key = self._given_key(node, comparison, alone=alone) or declared_key(
            project, node, comparison
        )
        diff = comparison.run(node.unique_id, key)
        if args["next_run"]:
            diff["next_run"] = True
        if table:
            diff["table"] = table
        chance.is_chance(self._tables, comparison, diff)
        if table and rows_differ(diff) and not args["next_run"] and "not_deterministic" not in diff:
            self._warn_of_drift(node, comparison)
        return diff

    @cached_property
    def _old(self) -> Inliner:
        past = Tables(base.load(self._project, self._args["base"]))
        if self._args["against_base"]:
            forecast = Forecast(past, self._new.policy)
        else:  # a table of the working tree's is none of the base's
            edited = changes.distances(self._tables, changes.changed(self._project, past.project))
            policy = self._new.policy
            forecast = Forecast(
                past, lambda n: inputs.Read.INLINE if n.unique_id in edited else policy(n)
            )
        return forecast.next if self._args["next_run"] else forecast.fresh

    def _at_base(self, node: Any) -> str | None:
        """Return a query for a node's rows by the base's code, or None if it has no table there."""
        old = self._old.project.manifest.nodes.get(node.unique_id)
        if old is None or not has_table(old) or gaps.why_not_inlined(old):
            return None
        try:
            query_columns(self._project, sql := self._old.query(old))
        except DbtRuntimeError as exc:
            query_columns(self._project, self._new.query(node))
            cause = blame(self._old, old, exc)["message"]
            self._project.events.warn(
                f"{node.name} counts as new, since it fails at the base: {cause}"
            )
            return None
        return sql

    def _warn_of_drift(self, node: Any, comparison: Comparison) -> None:
        """Tell whether the table differs even from what the code before the edit gives now."""
        project, named = self._project, self._args["base"]
        cause = "its sources have changed since it was built, or other code built it"
        if named is None:
            ancestors = self._tables.upwards(node, lambda _: False)
            if any(each.resource_type == "source" for each in ancestors):
                project.events.warn(f"{node.name} may differ by drift too, if {cause}.")
            return
        warnings = project.events.warnings()
        try:
            old = self._at_base(node)
            drift = old and Comparison(project, comparison.before, old, comparison.options)
            found = drift and rows_differ(drift.run(node.unique_id, []))
        except (DbtRuntimeError, JobError):  # the diff stands without the base
            found = False
        project.events.restore_warnings(warnings)
        if found:
            project.events.warn(
                f"{node.name} has drift: its table also differs from what {named['name']} gives "
                f"now, so {cause}. With against: base, only the edit counts."
            )

    def _where(self, node: Any, sides: list[str], *, alone: bool) -> str:
        if where := self._args["where"]:
            for sql in sides:
                query_columns(self._project, sql)  # a fault here is the model's
                try:
                    if self._tables.reader.escapes_brackets(where):
                        raise DbtRuntimeError("it is not one condition")
                    query_columns(
                        self._project, f"select * from (\n{sql}\n) as t where (\n{where}\n)"
                    )
                except DbtRuntimeError as exc:
                    cause = str(exc.msg).strip().partition("\n")[0]
                    self._misfit(f"where does not fit {node.name}: {cause}.", "", alone=alone)
                    return ""
            self._unused["where"] = False
        return where

    def _given_key(self, node: Any, comparison: Comparison, *, alone: bool) -> list[str]:
        key = self._args["key"]
        if missing := [name for name in key if not comparison.find(name)]:
            problem = (
                f"The key column {missing[0]!r} is not in both the old and the new {node.name}."
            )
            self._misfit(problem, f"Both have: {', '.join(comparison.names)}.", alone=alone)
            return []
        self._unused["key"] = False
        return list(dict.fromkeys(filter(None, map(comparison.find, key))))

    def _misfit(self, problem: str, hint: str, *, alone: bool) -> None:
        if alone:
            raise JobError("invalid_params", problem, hint) from None
        self._project.events.warn(f"{problem} It was compared without that.")

    def _check_options_were_used(self) -> None:
        args = self._args
        if self._unused["key"]:
            raise JobError("invalid_params", f"No model has the key {', '.join(args['key'])}.")
        if self._unused["where"]:
            raise JobError("invalid_params", "where fits none of the models; the warnings say why.")
        if unknown := [
            n for n in args["ignore_columns"] if n.strip('"`').lower() not in self._ignored
        ]:
            raise JobError("invalid_params", f"No model has the column {unknown[0]!r} to ignore.")
