"""Spare jsonschema the data that plainly fits its schema. Validating is 40% of dbt's parse.

The check here can only say yes. Whatever it doubts goes to jsonschema, which words each error.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

_Check = Callable[[Any], bool]

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "integer": (int,),
    "null": (type(None),),
    "number": (int, float),
    "object": (dict,),
    "string": (str,),
}
_ANNOTATIONS = {"default", "description", "format", "title"}  # dbt has no format checked
_OF_OBJECTS = {"additionalProperties", "properties", "propertyNames", "required"}


def pass_plain_cases() -> None:
    """Put the check in front of the validation of dbt's classes."""
    from dbt_common.dataclass_schema import dbtClassMixin

    stock = dbtClassMixin.validate.__func__
    check_of = functools.cache(lambda cls: check_for(cls.json_schema()))

    def validate(cls: Any, data: Any) -> None:
        if not check_of(cls)(data):
            stock(cls, data)

    dbtClassMixin.validate = classmethod(validate)


def check_for(schema: Any) -> _Check:
    """Return a check that is true only of data that is valid by draft 7 of JSON Schema."""
    if not isinstance(schema, dict):
        return lambda _: schema is True
    checks = [_keyword(key, schema[key]) for key in schema.keys() - _ANNOTATIONS - _OF_OBJECTS]
    if schema.keys() & _OF_OBJECTS:
        checks.append(_object(schema))
    return functools.reduce(_both, checks) if checks else lambda _: True


def _both(first: _Check, second: _Check) -> _Check:
    return lambda data: first(data) and second(data)


def _keyword(key: str, value: Any) -> _Check:
    match key, value:
        case "type", str() if value in _TYPES:
            kinds = _TYPES[value]
            if value == "string":  # dbt's enumerations are strings too
                return lambda data: isinstance(data, str)
            return lambda data: type(data) in kinds
        case "anyOf", list():
            either = [check_for(each) for each in value]
            return functools.reduce(lambda a, b: lambda data: a(data) or b(data), either)
        case "items", dict():
            item = check_for(value)
            return lambda data: type(data) is list and all(map(item, data))
        case "const", _:
            return _keyword("enum", [value])
        case "enum", list():
            words = [each for each in value if isinstance(each, str) or each is None]
            return lambda data: (isinstance(data, str) or data is None) and data in words
        case "pattern", str():
            return lambda data: isinstance(data, str) and bool(re.search(value, data))
    return lambda _: False


def _object(schema: dict[str, Any]) -> _Check:
    required = set(schema.get("required", ()))
    name_fits = check_for(schema.get("propertyNames", True))
    properties, others = schema.get("properties", {}), schema.get("additionalProperties", True)
    checks: dict[str | None, _Check] = {}  # made at first use: most properties are never given

    def check(data: Any) -> bool:
        if type(data) is not dict or not data.keys() >= required:
            return False
        for name, value in data.items():
            key = name if name in properties else None
            if key not in checks:
                checks[key] = check_for(properties.get(key, others))
            if not (checks[key](value) and name_fits(name)):
                return False
        return True

    return check
