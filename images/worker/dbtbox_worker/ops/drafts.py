"""What the host needs to draft a model's YAML or its unit tests."""

from dbtbox_worker.project import Project
from dbtbox_worker.protocol import (
    DescriptionsReply,
    DescriptionsRequest,
    UnitTestsReply,
    UnitTestsRequest,
)


def descriptions(project: Project, args: DescriptionsRequest) -> DescriptionsReply:
    """Return the descriptions of a node and its columns, with those that come from upstream."""
    from dbtbox_worker.drafts.descriptions import Descriptions  # sqlglot is slow to import

    found = Descriptions(project, project.manifest.expect(args["node"]), args["fingerprints"])
    return {
        "node": found.of_node(),
        "columns": {name: text for name in args["columns"] if (text := found.of_column(name))},
    }


def unit_tests(project: Project, args: UnitTestsRequest) -> UnitTestsReply:
    """Return a model's unit tests, without values."""
    from dbtbox_worker.drafts.unit_tests import UnitTests  # sqlglot is slow to import

    model = project.manifest.expect(args["node"])
    tests = UnitTests(project, model, args["fingerprints"]).draft()
    return {"tests": tests, "version": model.version}
