"""Count what the project holds."""

from collections import Counter

from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Nothing, ParseReply


def run(project: Project, _: Nothing) -> ParseReply:
    """Return the number of enabled resources of each type."""
    project.settings.check("parse")
    manifest = project.manifest
    counts = Counter(node.resource_type.value for node in manifest.nodes.values())
    counts.update(
        source=len(manifest.sources),
        exposure=len(manifest.exposures),
        metric=len(manifest.metrics),
        semantic_model=len(manifest.semantic_models),
        saved_query=len(manifest.saved_queries),
        unit_test=len(manifest.unit_tests),
        macro=sum(m.package_name == project.config.project_name for m in manifest.macros.values()),
    )
    return {"project": project.config.project_name, "counts": +counts}
