"""What a project says of a column, or of the one that it is a copy of."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from dbt.clients.jinja import get_rendered
from dbt.context.docs import generate_runtime_docs_context
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker.drafts.copies import Copies
from dbtbox_worker.lineage_source import LineageSource
from dbtbox_worker.project import Project
from dbtbox_worker.protocol import Description
from dbtbox_worker.sql.shape import Ref


class Descriptions:
    """Finds descriptions for the YAML of one node."""

    def __init__(self, project: Project, node: Any, fingerprints: dict[str, str]) -> None:
        source = LineageSource(project, fingerprints)
        self._manifest = project.manifest
        self._node = node
        self._copies = Copies(source, source.dialect)
        self._context = generate_runtime_docs_context(
            project.config, node, project.manifest, project.config.project_name
        )
        self._nearest = cache(self._find)

    def of_node(self) -> Description:
        """Return the node's own description."""
        return self._as_written(self._node, self._node.description, [])

    def of_column(self, name: str) -> Description | None:
        """Return the nearest description of a column."""
        try:
            return self._nearest(Ref(self._node.unique_id, name))
        except RecursionError:
            return None

    def _find(self, ref: Ref) -> Description | None:
        node = self._manifest.expect(ref.unique_id)
        documented = {name.strip('"`'): column for name, column in node.columns.items()}
        folded = {name.lower(): column for name, column in documented.items()}
        column = documented.get(ref.column) or folded.get(ref.column.lower())
        if column and column.description.strip():
            return self._as_written(node, column.description, [column.name])
        # The branches of a union must agree.
        found = [self._nearest(original) for original in self._copies.originals(ref)]
        texts = {each and each["text"] for each in found}
        return found[0] if len(texts) == 1 else None

    def _as_written(self, node: Any, text: str, below: list[str]) -> Description:
        """dbt keeps only the rendered text with a node, and the template with its file."""
        file = self._manifest.files.get(node.patch_path or node.file_id)
        entries = getattr(file, "dfy", {}).get(f"{node.resource_type}s")
        for written in _written(entries, [node.name, *below]):
            if written != text and self._rendered(written) == text:
                return {"text": text, "template": written}
        return {"text": text, "template": ""}

    def _rendered(self, template: str) -> str | None:
        try:
            return str(get_rendered(template, self._context))
        except DbtRuntimeError:  # it may need a var of its own package
            return None


def _written(yaml: Any, names: list[str]) -> Iterator[str]:
    """Yield the descriptions of the entries that these names lead to, at whatever depths."""
    if isinstance(yaml, list):
        for entry in yaml:
            yield from _written(entry, names)
    elif isinstance(yaml, dict):
        if yaml.get("name") == names[0]:
            if names[1:]:
                yield from _written(list(yaml.values()), names[1:])
            elif isinstance(description := yaml.get("description"), str):
                yield description
        yield from _written(yaml.get("tables"), names)  # of a source
        if "v" in yaml:  # one version of a model
            yield from _written(yaml.get("columns"), names)
