"""Results of pure functions, worked out while the image was built.

The file is part of the read-only image, and no project had a hand in it. Whatever it lacks is
worked out as usual.
"""

import dataclasses
import functools
import marshal
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

FILE = Path(sys.prefix, "dbtbox-baked.bin")

# Each value stays encoded until it is wanted, and each use gets a copy of its own.
_entries: dict[tuple[str, str], bytes] = marshal.loads(FILE.read_bytes()) if FILE.exists() else {}
_recording = False


def record() -> None:
    """Keep each result from now on, for `save`."""
    global _recording
    _recording = True


def save() -> None:
    """Write what was recorded."""
    FILE.write_bytes(marshal.dumps(_entries))


def _recall(kind: str, key: str, codec: Any, work_out: Callable[[], T]) -> T:
    if (data := _entries.get((kind, key))) is not None:
        found: T = codec.loads(data)
        return found
    value = work_out()
    if _recording:
        _entries[kind, key] = codec.dumps(value)
    return value


def reuse_generated_code() -> None:
    """Skip compiling the source that dataclasses and mashumaro generate at every start."""
    from mashumaro.core.meta.code import builder

    def run(source: str, *scopes: Any) -> None:
        code = _recall(
            "code", source, marshal, lambda: compile(source, "<string>", "exec", dont_inherit=True)
        )
        exec(code, *scopes)

    for module in (dataclasses, builder):
        vars(module)["exec"] = run


def reuse_schemas() -> None:
    """Skip deriving the JSON schemas that dbt validates with."""
    from dbt_common.dataclass_schema import dbtClassMixin

    stock = dbtClassMixin.json_schema.__func__

    def json_schema(cls: type) -> Any:
        if "<locals>" in cls.__qualname__:  # its name doesn't identify it
            return stock(cls)
        return _recall("schema", f"{cls.__module__}.{cls.__qualname__}", pickle, lambda: stock(cls))

    cached: Any = functools.cache(json_schema)
    dbtClassMixin.json_schema = classmethod(cached)


def reuse_templates() -> None:
    """Skip parsing and compiling dbt's own macros."""
    import jinja2
    from dbt_common.clients.jinja import MacroFuzzEnvironment

    stock_parse, stock_compile = MacroFuzzEnvironment._parse, MacroFuzzEnvironment.compile

    def parse(env: Any, source: str, name: str | None, filename: str | None) -> Any:
        if not _recording and ("tree", source) not in _entries:
            return stock_parse(env, source, name, filename)
        tree = _recall(
            "tree",
            source,
            pickle,
            lambda: stock_parse(env, source, None, None).set_environment(None),
        )
        return tree.set_environment(env)

    def compile_template(env: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        plain = type(env) is MacroFuzzEnvironment and env.undefined is jinja2.Undefined
        if args or kwargs or not plain or not isinstance(source, str):
            return stock_compile(env, source, *args, **kwargs)
        return _recall("template", source, marshal, lambda: stock_compile(env, source))

    MacroFuzzEnvironment._parse, MacroFuzzEnvironment.compile = parse, compile_template
