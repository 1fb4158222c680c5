"""The columns that identify a model's rows, by what the project says of it."""

from typing import Any

from dbtbox_worker.asif.diff import Comparison
from dbtbox_worker.asif.tables import unique_key
from dbtbox_worker.project import Project


def declared_key(project: Project, node: Any, comparison: Comparison) -> list[str]:
    """Return the shortest key that a test, a constraint or `unique_key` gives the whole table."""
    keys = []
    for child in map(project.manifest.nodes.get, project.graph.graph.successors(node.unique_id)):
        test = getattr(child, "test_metadata", None)
        if test and child.attached_node == node.unique_id and not child.config.where:
            if test.name == "unique":
                keys.append([str(test.kwargs.get("column_name"))])
            elif test.name == "unique_combination_of_columns":
                keys.append(list(map(str, test.kwargs.get("combination_of_columns") or ())))
    keys.append(getattr(node, "primary_key", []))
    for candidates in (keys, [unique_key(node)]):
        found = [[comparison.find(name) or "" for name in key] for key in candidates]
        if usable := [key for key in found if key and all(key)]:
            return min(usable, key=lambda key: (len(key), comparison.names.index(key[0])))
    return []
