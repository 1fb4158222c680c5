"""What lies beside the working tree: production's relations, and the state to compare with."""

from pathlib import Path
from types import SimpleNamespace

from dbtbox_worker.production import Production
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Nothing, Relation, RelationsReply, SurroundRequest


def run(project: Project, args: SurroundRequest) -> Nothing:
    """Keep both for the job's later requests."""
    if production := args["production"]:
        project.production = Production(project, production)
    if state := args["state"]:
        from dbtbox_worker.asif import base

        if state["manifest"]:  # its folder may have results too
            with base.reading(state):
                project.compare_with(Path(state["manifest"]).parent)
        else:
            past = base.load(project, state)
            project.state = SimpleNamespace(
                project=past, manifest=past.manifest, results=None, sources=None
            )
    return {}


def relations(project: Project, _: Nothing) -> RelationsReply:
    """Return where this target puts each node."""
    found: dict[str, Relation] = {
        node.unique_id: {
            "database": node.database or "",
            "schema": node.schema,
            "identifier": node.identifier,
            "sql": node.relation_name,
            "written_database": getattr(node, "unrendered_database", None) or "",
            "written_schema": getattr(node, "unrendered_schema", None) or "",
            "written_identifier": project.written_identifiers.get(node.unique_id, ""),
        }
        for node in (*project.manifest.nodes.values(), *project.manifest.sources.values())
        if node.relation_name and node.resource_type != "test"
    }
    return {"relations": found}
