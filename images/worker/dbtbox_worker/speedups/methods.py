"""Bake the `from_dict` and `to_dict` methods that mashumaro generates for dbt's classes.

Generating them takes longer than all else in a small project's load. A method is baked only if
it can be put back alone, from code and from references to classes, functions and modules.
"""

import dataclasses
import importlib
import io
import marshal
import pickle
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from dbtbox_worker.speedups import baked

_BUILDER = "mashumaro.core.meta.code.builder"  # a generated function's globals start as its own


def restore(cls: type, name: str) -> bool:
    """Give a class its baked method of this name, and report whether there is one."""
    key = f"{cls.__module__}.{cls.__qualname__}.{name}"
    named = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
    if not (named and baked.covers("method", key)):
        return False
    attributes = baked.recall("method", key, _Codec, lambda: _generate(cls, name))
    for attribute, value in attributes.items():
        setattr(cls, attribute, value)
    return bool(attributes)


def _generate(cls: type, name: str) -> dict[str, Any]:
    """Return the method and its helpers, or nothing if other classes would need new ones too."""
    try:
        if issubclass(cls, typing.Generic) or not all(
            map(_has_own_methods, typing.get_type_hints(cls).values())
        ):
            return {}
    except NameError:
        return {}
    before = dict(vars(cls))
    builder = sys.modules[_BUILDER].CodeBuilder(cls, allow_postponed_evaluation=False)
    builder.add_unpack_method() if "from_dict" in name else builder.add_pack_method()
    return {str(key): value for key, value in vars(cls).items() if before.get(key) is not value}


def _has_own_methods(kind: Any) -> bool:
    """mashumaro adds methods to a field's plain or generic dataclass as it meets the field."""
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if dataclasses.is_dataclass(origin):
        return not arguments and "__mashumaro_to_dict__" in vars(origin)
    return all(map(_has_own_methods, arguments))


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        from mashumaro.types import SerializationStrategy

        if isinstance(obj, types.ModuleType):
            return importlib.import_module, (obj.__name__,)
        if isinstance(obj, classmethod | staticmethod):
            return type(obj), (obj.__func__,)
        if isinstance(obj, types.FunctionType) and not obj.__closure__:
            parts = marshal.dumps(obj.__code__), obj.__defaults__, obj.__kwdefaults__
            if obj.__code__.co_filename == "<string>":
                return _function, (*parts, _BUILDER, _added_globals(obj))
            if obj.__name__ == "<lambda>":  # from a field's metadata
                return _function, (*parts, obj.__module__, {})
        if callable(obj) or isinstance(obj, SerializationStrategy):
            return NotImplemented
        raise pickle.PicklingError(f"a copy of {obj!r} may not do for it")


class _Codec:
    loads = staticmethod(pickle.loads)

    @staticmethod
    def dumps(value: Any) -> bytes:
        data = io.BytesIO()
        _Pickler(data).dump(value)
        return data.getvalue()


def _added_globals(function: types.FunctionType) -> dict[str, Any]:
    """Return those that it names, and the submodules, which it reaches through their package."""
    names, given = set(_names(function.__code__)), vars(sys.modules[_BUILDER])
    return {
        name: value
        for name, value in function.__globals__.items()
        if name.partition(".")[0] in names and (name not in given or given[name] is not value)
    }


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _function(code: bytes, defaults: Any, keywords: Any, module: str, added: dict[str, Any]) -> Any:
    scope = vars(importlib.import_module(module))
    function = types.FunctionType(marshal.loads(code), scope | added if added else scope)
    function.__defaults__, function.__kwdefaults__ = defaults, keywords
    return function
