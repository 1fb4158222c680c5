"""Production's relations. A job has only their names, and reads them with its own login."""

from typing import TYPE_CHECKING, Any

from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import protocol
from dbtbox_worker.source_names import varies

if TYPE_CHECKING:
    from dbtbox_worker.project import Project


def _path(named: protocol.Relation) -> str:
    return f"{named['database']}.{named['schema']}.{named['identifier']}".lower()


class Production:
    """Its methods ask the warehouse as it is, so call them with nothing in between."""

    def __init__(self, project: "Project", described: protocol.Production) -> None:
        self.name = described["name"]
        self.favor = described["favor"]
        self.read: dict[str, str] = {}  # the relation that was read for each node
        self._project = project
        self._relations = described["relations"] or {}
        self._visible: dict[tuple[str, str], bool] = {}

    def table(self, node: Any) -> protocol.Relation | None:
        """Return a node's relation in production, if that has been built."""
        named = self._named(node)
        if named and self._sees(named["database"], named["schema"]) and self.find(named):
            return named
        return None

    def instead(self, node: Any, *, favor: bool = False) -> protocol.Relation | None:
        """Return the relation to read in place of the node's own, if any, and note it as read."""
        named, project = self._named(node), self._project
        if not named or named["sql"] == node.relation_name:
            return None
        favor = favor or (self.favor and node.unique_id not in project.selected)
        if (not favor and project.built(node)) or not self.table(node):
            return None
        self.read[node.unique_id] = named["sql"]
        return named

    def elsewhere(self, source: Any, filler: Any) -> str:
        """Return a source's relation if, unlike here, it is not the table of that seed or model."""
        theirs, filled = (self._relations.get(node.unique_id) for node in (source, filler))
        return theirs["sql"] if theirs and (not filled or _path(theirs) != _path(filled)) else ""

    def find(self, named: protocol.Relation) -> Any:
        """Return the adapter's own description of a relation, or None if there is none."""
        with self._project.warehouse.connection():
            parts = named["database"] or None, named["schema"], named["identifier"]
            return self._project.adapter.get_relation(*parts)

    def _named(self, node: Any) -> protocol.Relation | None:
        """A source is no build's work, so each part of its name that was edited holds at once."""
        named = self._relations.get(node.unique_id)
        if node.resource_type != "source":
            return named
        group = f"source.{node.package_name}.{node.source_name}."  # whose tables share a schema
        siblings = (each for i, each in self._relations.items() if i.startswith(group))
        if not (named := named or next(siblings, None)):
            return None
        parts = {"identifier": self._identifier(node)}
        if named["written_database"] != (node.unrendered_database or ""):
            parts["database"] = node.database or ""
        if named["written_schema"] != (node.unrendered_schema or ""):
            parts["schema"] = node.schema
        theirs = {part: str(named.get(part)) for part in ("database", "schema", "identifier")}
        if (parts := theirs | parts) == theirs:
            return named
        own = self._project.adapter.Relation.create_from(self._project.config, node)
        return {
            **named,
            "database": parts["database"],
            "schema": parts["schema"],
            "identifier": parts["identifier"],
            "sql": own.replace_path(**parts).render(),
        }

    def _identifier(self, source: Any) -> str:
        """Production has its own rendering of a template, unless that has since been edited."""
        written, named = self._written(source), self._relations.get(source.unique_id)
        if named and written and written == named["written_identifier"]:
            return named["identifier"]
        if not varies(written):
            return str(source.identifier)
        if named and not named["written_identifier"]:
            guess, how = named["identifier"], "and a saved manifest doesn't show an edit of it"
        else:
            guess, how = source.identifier, "and has been rendered only for this target"
        self._project.events.warn(
            f"{source.source_name}.{source.name} is looked for as {guess} in {self.name}, which "
            f"may be wrong: its identifier is a template, {how}."
        )
        return str(guess)

    def _written(self, source: Any) -> str:
        """The source may be the working tree's or a base's."""
        for version in (self._project, *self._project.bases.values()):
            if version.manifest.sources.get(source.unique_id) is source:
                return version.written_identifiers.get(source.unique_id, "")
        return ""

    def _sees(self, database: str, schema: str) -> bool:
        """Without this warning, every model in a schema that can't be seen would seem new."""
        if (database, schema) not in self._visible:
            project, cause = self._project, "it has no tables, or this target may not see them"
            if project.kind == "postgres" and database != project.config.credentials.database:
                found, cause = [], "Postgres can't read another database"
            else:
                if project.kind == "duckdb" and database != project.config.credentials.database:
                    cause = "it has no tables, or this target does not `attach` its file"
                try:
                    with project.warehouse.connection():
                        found = project.adapter.list_relations(database or None, schema)
                except DbtRuntimeError as exc:
                    found, cause = [], " ".join(str(exc.msg).split())
            if not found:
                project.events.warn(
                    f"Nothing is read from {database}.{schema} of {self.name}: {cause}."
                )
            self._visible[database, schema] = bool(found)
        return self._visible[database, schema]
