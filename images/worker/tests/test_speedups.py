"""The speed-ups change no answer of stock dbt's, jsonschema's, mashumaro's or re's."""

import dataclasses
import json
import os
import pickle
import random
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import jsonschema
import pytest
import sped_up
from dbt_common.dataclass_schema import dbtClassMixin
from test_partial import SEEDS

from dbtbox_worker import warmup
from dbtbox_worker.speedups import baked, imports, methods, validation


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """What a process with every speed-up imports at its start, and its answers for each seed."""
    folder = tmp_path_factory.mktemp("quick")
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "DO_NOT_TRACK": "1"}
    for mode in ("bake", "ask"):
        words = [sys.executable, sped_up.__file__, mode, folder / "baked", folder, *map(str, SEEDS)]
        done = subprocess.run(words, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_project_gives_stock_dbts_answers(quick, new_worker, seed):
    stock = json.loads(json.dumps(sped_up.answers(new_worker(), seed)))
    assert quick["answers"][SEEDS.index(seed)] == stock
    assert stock["show"]["rows"][0][0] == "top_x"


def test_the_start_imports_nothing_that_few_jobs_need(quick):
    assert not {"agate", "networkx", "pydantic", "requests", "sqlglot"} & {*quick["loaded"]}


@pytest.mark.parametrize(
    ("messages", "left"), [([False, False], 0), ([False, True], 1), ([True], 2)]
)
def test_a_waiting_container_imports_the_rest_until_a_request_comes(messages, left):
    link = mock.Mock(**{"has_message.side_effect": messages})
    wanted = dict.fromkeys(["colorsys", "sched"])
    with mock.patch.object(imports, "_wanted", wanted), mock.patch.dict(sys.modules):
        for name in wanted:
            sys.modules.pop(name, None)
        warmup.while_quiet(link)
        assert len(imports.postponed()) == left


SCALARS = [None, True, False, 0, 1, 1.0, 1.5, "", "a", "b", "ab"]


def some_data(dice, depth=2):
    items = [some_data(dice, depth - 1) for _ in range(dice.randrange(3) if depth else 0)]
    keyed = {dice.choice(["a", "b", "c", 1, None]): item for item in items}
    return dice.choice([*dice.sample(SCALARS, 3), items, tuple(items), keyed, keyed])


def some_schema(dice, depth=2):
    def inner():
        return some_schema(dice, depth - 1) if depth else dice.random() < 0.7

    keywords = {
        "additionalProperties": inner,
        "anyOf": lambda: [inner(), inner()],
        "const": lambda: dice.choice(SCALARS),
        "default": lambda: 1,
        "enum": lambda: dice.sample(SCALARS, 4),
        "items": inner,
        "minimum": lambda: 1,
        "pattern": lambda: "^a",
        "properties": lambda: {"a": inner(), "b": inner()},
        "propertyNames": inner,
        "required": lambda: ["a"],
        "type": lambda: dice.choice(list(validation._TYPES)),
    }
    return {key: keywords[key]() for key in dice.sample(list(keywords), dice.choice([1, 1, 2]))}


def test_the_quick_check_passes_only_what_jsonschema_does():
    dice, passed = random.Random(0), 0
    for _ in range(1500):
        schema = some_schema(dice)
        check, stock = validation.check_for(schema), jsonschema.Draft7Validator(schema)
        for data in filter(check, [some_data(dice) for _ in range(10)]):
            assert stock.is_valid(data), (schema, data)
            passed += 1
    assert passed > 1500


def test_the_quick_check_passes_the_examples_nodes(example):
    for node in example.loader.project.manifest.nodes.values():
        assert validation.check_for(node.json_schema())(node.to_dict(omit_none=True)), node.name


@pytest.mark.parametrize("flags", [0, re.IGNORECASE, re.ASCII | re.DOTALL])
@pytest.mark.parametrize("pattern", [r"(a)(?P<b>[^\W\d]+)(c)?", r"(?x) é+ | (?<=a) .", ""])
def test_a_baked_pattern_is_the_one_that_re_compiles(pattern, flags):
    compiler = re._compiler
    stock = compiler.compile(pattern, flags)
    with (
        mock.patch.object(compiler, "compile", compiler.compile),
        mock.patch.multiple(baked, _recording=True, _entries={}),
    ):
        baked.reuse_patterns()
        compiler.compile(pattern, flags)
        assert len(baked._entries) == 1
        again = compiler.compile(pattern, flags)
    assert (again, again.groups, again.groupindex) == (stock, stock.groups, stock.groupindex)
    found = [[match.lastgroup for match in each.finditer("ab aÉ")] for each in (again, stock)]
    assert found[0] == found[1]


@dataclasses.dataclass
class Plain:
    n: int


@dataclasses.dataclass
class Holder(dbtClassMixin):
    plain: list[Plain] | None


def test_a_method_that_needs_another_classs_is_not_baked():
    with mock.patch.multiple(baked, _recording=True, _entries={}):
        assert not methods.restore(Holder, "__mashumaro_from_dict__")


def test_a_method_that_holds_a_sentinel_is_not_baked():
    with pytest.raises(pickle.PicklingError):
        methods._Codec.dumps({"marker": dataclasses.MISSING})
