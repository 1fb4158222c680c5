"""The tables of a schema, whether or not the project knows of them."""

from dbtbox_worker import relations
from dbtbox_worker.errors import JobError
from dbtbox_worker.ops import columns
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import TablesReply, TablesRequest

_MAX_TABLES = 100
_MAX_NAMED = 30


def run(project: Project, args: TablesRequest) -> TablesReply:
    """Return the schema's tables with their columns: those named in `tables`, or all."""
    project.become("compile")
    adapter, schema = project.adapter, args["schema"]
    database = args["database"] or project.config.credentials.database
    with project.warehouse.connection():
        where = adapter.Relation.create(database=database, schema=schema)
        found = sorted(adapter.list_relations_without_caching(where), key=lambda r: r.identifier)
    if not found:
        raise JobError(
            "no_match",
            f"The warehouse has no tables in {database}.{schema}.",
            "Check the schema's name, and that the target's role may read it.",
        )
    names = ", ".join(relation.identifier for relation in found[:_MAX_NAMED])
    if wanted := {name.lower() for name in args["tables"]}:
        found = [relation for relation in found if relation.identifier.lower() in wanted]
        if missing := wanted - {relation.identifier.lower() for relation in found}:
            raise JobError(
                "no_match",
                f"{schema} has no table {min(missing)!r}.",
                f"Its tables include {names}.",
            )
    if len(found) > _MAX_TABLES:
        raise JobError(
            "limit_exceeded",
            f"That is {len(found)} tables, and the limit is {_MAX_TABLES}.",
            f"Name some in `tables`. They include {names}.",
        )
    return {
        "schema": found[0].schema,
        "tables": [
            {
                "name": relation.identifier,
                "sql": columns.spell(project, relation.identifier),
                "columns": columns.listed(
                    project, relations.table_columns(project, relation), spelt=True
                ),
            }
            for relation in found
        ],
    }
