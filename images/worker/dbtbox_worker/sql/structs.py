"""How the dialects build a struct, take a field from one, and hand one on unchanged."""

from enum import Enum, auto

from sqlglot import exp

from .routes import SOME_FIELD
from .shape import Column, Field, Lookup, Origin, Struct, offers


class Role(Enum):
    """What a part of an expression is to its value."""

    VALUE = auto()
    CONDITION = auto()
    INPUT = auto()


# Expressions that yield some of their arguments as they are, or arrays or elements of them.
_PASSING: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((exp.Alias, exp.Paren, exp.Window, exp.Filter, exp.Order), ("this",)),
    **dict.fromkeys((exp.IgnoreNulls, exp.Limit, exp.WithinGroup, exp.Explode), ("this",)),
    **dict.fromkeys((exp.AnyValue, exp.ArrayAgg, exp.ArgMax, exp.ArgMin), ("this",)),
    **dict.fromkeys((exp.First, exp.Last, exp.FirstValue, exp.LastValue), ("this",)),
    **dict.fromkeys((exp.Lag, exp.Lead), ("this", "default")),
    **dict.fromkeys((exp.Array, exp.Distinct, exp.Unnest), ("expressions",)),
    exp.Case: ("ifs", "default"),
    exp.Coalesce: ("this", "expressions"),
    exp.If: ("true", "false"),
}


def role(parent: exp.Expr, child: exp.Expr) -> Role:
    """Return what an argument is to the expression that takes it."""
    if passed := _PASSING.get(type(parent)):
        return Role.VALUE if child.arg_key in passed else Role.CONDITION
    if isinstance(parent, exp.Cast) and parent.to.is_type("variant", "json", "super"):
        return Role.VALUE
    return Role.INPUT


def access(node: exp.Expr) -> list[str] | None:
    """Return the fields that `node` takes from `node.this`, or None if it is no such thing."""
    key = node.args.get("expression")
    if isinstance(node, exp.Dot):
        return [key.name] if isinstance(key, exp.Identifier) else None
    if isinstance(node, exp.JSONExtract | exp.JSONExtractScalar):
        if not isinstance(key, exp.JSONPath) or node.expressions:
            return None
        return [
            step.this
            if isinstance(step, exp.JSONPathKey) and isinstance(step.this, str)
            else SOME_FIELD
            for step in key.expressions
            if not (isinstance(step, exp.JSONPathRoot) or isinstance(step.this, int))
        ]
    if isinstance(node, exp.Bracket) and len(node.expressions) == 1:
        key = node.expressions[0]
    elif not isinstance(node, exp.StructExtract | exp.GetExtract):
        return None
    if not isinstance(key, exp.Literal):
        return None
    if key.is_string:
        return [key.name]
    return [SOME_FIELD] if isinstance(node, exp.StructExtract) else []


def members(node: exp.Expr) -> list[tuple[str, exp.Expr]] | None:
    """Return the names and values that `node` builds a struct of, if it names them all."""
    items = node.expressions
    if isinstance(node, exp.Anonymous) and node.name.lower() == "object":  # Redshift's
        pairs = list(zip(items[::2], items[1::2], strict=False))
    elif isinstance(node, exp.Struct | exp.JSONObject):
        pairs = [
            (item.this, item.args.get("expression", item))
            for item in items
            if isinstance(item, exp.PropertyEQ | exp.JSONKeyValue | exp.Column)
        ]
        if len(pairs) != len(items):
            return None
    else:
        return None
    if not all(isinstance(key, exp.Identifier | exp.Literal) for key, _ in pairs):
        return None
    return [(key.name, value) for key, value in pairs]


def picks_in_lambda(node: exp.Expr) -> bool:
    """Report whether `node` is a call such as `transform(items, x -> x.price)`."""
    return any(
        isinstance(child, exp.Lambda) and any(map(access, child.walk()))
        for child in node.iter_expressions()
    )


def field_of(origins: list[Origin], path: list[str]) -> list[Origin]:
    """Return a nested field of a value."""
    for name in path:
        origins = [Field(name, origins)] if origins else []
    return origins


def field_names(origins: list[Origin]) -> list[str] | None:
    """Return the fields of a value, if it is plainly one struct that this query builds."""
    match origins:
        case [Struct(fields)]:
            names = [field.name for field in fields if isinstance(field, Column)]
            return names if len(names) == len(fields) else None
        case [Column(origins=inner)]:
            return field_names(inner)
        case [Lookup(name, scopes)]:
            offered = ([part for part in scope if offers(part, name)] for scope in scopes)
            return field_names([*next(filter(None, offered), [])])
    return None
