"""Results of pure functions, worked out while the image was built.

The file is part of the read-only image, and no project had a hand in it. Whatever it lacks is
worked out as usual.
"""

import functools
import hashlib
import itertools
import marshal
import mmap
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

FILE = os.path.join(sys.prefix, "dbtbox-baked.bin")

_Entries = dict[bytes, bytes | memoryview]


def _read() -> _Entries:
    """The file has each value's key and length, and then the values. Few of them are read."""
    if not os.path.exists(FILE):
        return {}
    with open(FILE, "rb") as file:
        lengths, start = marshal.loads(marshal.load(file)), file.tell()
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    ends = itertools.pairwise(itertools.accumulate(lengths.values(), initial=start))
    return {key: data[start:end] for key, (start, end) in zip(lengths, ends, strict=True)}


# Each value stays encoded until it is wanted, and each use gets a copy of its own.
_entries = _read()
_recording = False


def record() -> None:
    """Start afresh, and keep each result from now on, for `save`."""
    global _recording
    _recording = True
    _entries.clear()


def save() -> None:
    """Write what was recorded."""
    with open(FILE, "wb") as file:
        marshal.dump(marshal.dumps({key: len(data) for key, data in _entries.items()}), file)
        file.writelines(_entries.values())


def _digest(kind: str, key: str) -> bytes:
    return hashlib.sha256(f"{kind} {key}".encode(errors="surrogatepass")).digest()


def recall(kind: str, key: str, codec: Any, work_out: Callable[[], T]) -> T:
    """Return the baked value, or else work it out. `codec` is a module such as pickle."""
    if (data := _entries.get(digest := _digest(kind, key))) is not None:
        found: T = codec.loads(data)
        return found
    value = work_out()
    if _recording:
        with suppress(pickle.PicklingError):
            _entries[digest] = codec.dumps(value)
    return value


def covers(kind: str, key: str) -> bool:
    """Report whether a value is baked, or is to be."""
    return _recording or _digest(kind, key) in _entries


def reuse_patterns() -> None:
    """Skip translating the regular expressions that dbt's libraries compile as they load."""
    compiler: Any = vars(re)["_compiler"]
    stock = compiler.compile

    def translate(pattern: str, flags: int) -> tuple[Any, ...]:
        tree = compiler._parser.parse(pattern, flags)
        code = [int(word) for word in compiler._code(tree, flags)]
        numbers = tree.state.groupdict
        names = {number: name for name, number in numbers.items()}
        in_order = tuple(map(names.get, range(tree.state.groups)))
        return int(flags | tree.state.flags), code, tree.state.groups - 1, numbers, in_order

    def compile_pattern(pattern: Any, flags: int = 0) -> Any:
        if type(pattern) is not str or not covers("pattern", key := f"{flags:d} {pattern}"):
            return stock(pattern, flags)
        program = recall("pattern", key, marshal, lambda: translate(pattern, flags))
        return compiler._sre.compile(pattern, *program)

    compiler.compile = compile_pattern


def reuse_generated_code() -> None:
    """Skip compiling the source that dataclasses and mashumaro generate at every start."""
    import dataclasses

    def run(source: str, *scopes: Any) -> None:
        code = recall(
            "code", source, marshal, lambda: compile(source, "<string>", "exec", dont_inherit=True)
        )
        exec(code, *scopes)

    vars(dataclasses)["exec"] = run
    from mashumaro.core.meta.code import builder  # it has dataclasses of its own

    vars(builder)["exec"] = run


def reuse_schemas() -> None:
    """Skip deriving the JSON schemas that dbt validates with."""
    from dbt_common.dataclass_schema import dbtClassMixin

    stock = dbtClassMixin.json_schema.__func__

    def json_schema(cls: type) -> Any:
        if "<locals>" in cls.__qualname__:  # its name doesn't identify it
            return stock(cls)
        return recall("schema", f"{cls.__module__}.{cls.__qualname__}", pickle, lambda: stock(cls))

    cached: Any = functools.cache(json_schema)
    dbtClassMixin.json_schema = classmethod(cached)


def reuse_templates() -> None:
    """Skip parsing and compiling dbt's own macros."""
    import jinja2
    from dbt_common.clients.jinja import MacroFuzzEnvironment

    stock_parse, stock_compile = MacroFuzzEnvironment._parse, MacroFuzzEnvironment.compile

    def parse(env: Any, source: str, name: str | None, filename: str | None) -> Any:
        if not covers("tree", source):
            return stock_parse(env, source, name, filename)
        tree = recall(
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
        return recall("template", source, marshal, lambda: stock_compile(env, source))

    MacroFuzzEnvironment._parse, MacroFuzzEnvironment.compile = parse, compile_template
