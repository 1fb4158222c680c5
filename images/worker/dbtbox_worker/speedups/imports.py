"""Put off the imports of dbt's that few jobs need, which are half of its time to start.

dbt's own modules get a stand-in, which imports the module when it is first used. `sys.modules`
never holds one, so an adapter or a Python model that imports the module gets the real thing.
"""

import builtins
import dataclasses
import importlib
import inspect
import sys
import types
from typing import Any

_IMPORTERS = ("dbt.", "dbt_common.", "snowplow_tracker.")
_SEMANTIC = {
    "call_parameter_sets": "JinjaCallParameterSets",
    "parsing.where_filter.jinja_object_parser": "JinjaObjectParser QueryItemLocation",
    "references": "DimensionReference EntityReference LinkableElementReference MeasureReference "
    "MetricReference SemanticModelReference TimeDimensionReference",
}
# Each module, with the names that dbt takes from it as it loads. It only annotates with those,
# calls them or reads their attributes. Any other name imports the module.
_DEFERRED = {
    "agate": "",
    "daff": "TableDiff",
    "dbt.contracts.graph.semantic_manifest": "SemanticManifest",
    "dbt.utils.artifact_upload": "add_artifact_produced upload_artifacts",
    "metricflow.converters.osi_to_msi": "OSIToMSIConverter",
    "networkx": "DiGraph",
    "requests": "Session get post",
    **{f"dbt_semantic_interfaces.{module}": names for module, names in _SEMANTIC.items()},
    **{f"metricflow_semantic_interfaces.{module}": names for module, names in _SEMANTIC.items()},
}
_wanted: dict[str, None] = {}


class _Later:
    """A stand-in for a module, or for a name in it."""

    def __init__(self, module: str, name: str = "") -> None:
        self.__module, self.__name = module, name

    def __real(self) -> Any:
        module = importlib.import_module(self.__module)
        return getattr(module, self.__name) if self.__name else module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `typing` probes an annotation
            raise AttributeError(name)
        return getattr(self.__real(), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__real()(*args, **kwargs)


def import_dbt() -> None:
    """Import dbt's command line and the tasks of a usual job."""
    stock = builtins.__import__

    def defer(name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0) -> Any:
        if (
            name in _DEFERRED
            and name not in sys.modules
            and (names or "." not in name)
            and not level
            and (scope or {}).get("__name__", "").startswith(_IMPORTERS)
        ):
            _wanted[name] = None
            module = _Later(name)
            vars(module).update({each: _Later(name, each) for each in _DEFERRED[name].split()})
            return module
        return stock(name, scope, None, names, level)

    # dataclasses works out each class's signature, only to have a docstring for it.
    unsigned = types.SimpleNamespace(**vars(inspect) | {"signature": lambda *_, **__: ""})
    vars(builtins)["__import__"], vars(dataclasses)["inspect"] = defer, unsigned
    try:
        for module in ("cli.main", "task.compile", "task.freshness", "task.list", "task.test"):
            importlib.import_module(f"dbt.{module}")
    finally:
        vars(builtins)["__import__"], vars(dataclasses)["inspect"] = stock, inspect


def postponed() -> list[str]:
    """Name the modules that dbt has a stand-in for, and that nothing has imported since."""
    return [name for name in _wanted if name not in sys.modules]
