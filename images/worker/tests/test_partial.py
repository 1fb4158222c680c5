"""A parse that starts from an earlier manifest gives what a clean parse does, on real dbt."""

import json
import os
import random
import re
from pathlib import Path
from unittest import mock

import pytest
import tills
from dbt_common.clients import jinja
from dbt_common.exceptions import DbtRuntimeError

from dbtbox_worker import partial, saved
from dbtbox_worker.speedups import baked

TEMPLATE = Path(__file__).with_name("every_resource.txt").read_text().split("\n--- ", 1)[1]
CHOICE = re.compile(r"<(?:(\w+)~)?([^<>]*)>")
# `make test-partial` tries more.
SEEDS = range(*map(int, os.environ.get("DBTBOX_TEST_SEEDS", "0:1").split(":")))
STEPS = 10


def key(choice):
    return choice[1] or choice.start()


OPTIONS = {key(choice): choice[2].split("|") for choice in CHOICE.finditer(TEMPLATE)}


def render(chosen):
    text = CHOICE.sub(lambda c: c[2].split("|")[chosen.get(key(c), 0)].lstrip("!"), TEMPLATE)
    files = dict(part.split("\n", 1) for part in text.split("\n--- "))
    return {name: text for name, text in files.items() if not name.startswith("#")}


def choose(dice):
    """Return the choices for a random project that parses."""
    return {
        name: dice.choice([i for i, text in enumerate(options) if text[:1] != "!"])
        for name, options in OPTIONS.items()
        if dice.random() < 0.2
    }


def differing(old, new):
    return sorted({name for name, _ in old.items() ^ new.items()})


def facts(manifest):
    """Return all that a manifest says of each resource, less times and the order of sets."""

    def plain(value, name=""):
        if isinstance(value, dict):
            return {
                k: plain(v, k) for k, v in value.items() if k not in ("created_at", "root_path")
            }
        if isinstance(value, list):
            items = [plain(item) for item in value]
            unordered = name in ("nodes", "macros", "tags") or name.endswith("_map")
            return sorted(items, key=json.dumps) if unordered else items
        return value

    whole = manifest.writable_manifest().to_dict()
    ours = {i: macro for i, macro in whole["macros"].items() if i.startswith("macro.shop.")}
    whole |= {"macros": ours, "metadata": {}}
    return {
        f"{part}: {i}": json.dumps(plain(entry, part), sort_keys=True, indent=0, default=str)
        for part, entries in whole.items()
        for i, entry in (entries or {}).items()
    }


@pytest.fixture(scope="module", autouse=True)
def _dbts_own_macros_parsed_once():
    """As in the image. They are most of a small project's parse."""
    environment = jinja.MacroFuzzEnvironment
    with (
        mock.patch.multiple(environment, _parse=environment._parse, compile=environment.compile),
        mock.patch.multiple(baked, _recording=True, _entries={}),
    ):
        baked.reuse_templates()
        yield


class Editing:
    """A project that a worker follows, from its memory or from the last manifest that it saved."""

    def __init__(self, new_worker, files):
        self.warm, self.cold = new_worker(), new_worker()
        self.saved = self.warm.dir.parent / "saved"
        self._keep(files, self.warm.holding(files).load().loader.project.manifest)

    def edit(self, files):
        """Check an edit, and keep it unless it breaks the project. Return whether it was quick."""
        changed = differing(self.files, files)
        edit = {name: (self.files.get(name), files.get(name)) for name in changed}
        with mock.patch.object(partial, "_starting_from", wraps=partial._starting_from) as starts:
            got = outcome(self.warm.holding(files), start_from=self.start, changed=changed)
        quick = starts.call_args != mock.call(None)
        if quick:
            assert not mismatches(got, outcome(self.cold.holding(files))), edit
        if isinstance(got, Exception):
            self.start = str(self.saved)
        else:
            self._keep(files, got)
        return quick

    def _keep(self, files, manifest):
        self.files, self.start = files, "memory"
        self.saved.write_bytes(saved.encode(manifest))


def outcome(worker, **request):
    try:
        return worker.load(**request).loader.project.manifest
    except (DbtRuntimeError, RuntimeError) as exc:  # a cycle is the latter
        return exc


def mismatches(got, want):
    if isinstance(got, Exception) or isinstance(want, Exception):
        return type(got) is not type(want) and (str(got)[:300], str(want)[:300])
    got, want = facts(got), facts(want)
    return {
        i: set(got.get(i, "").splitlines()) ^ set(want.get(i, "").splitlines())
        for i in differing(got, want)
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_give_what_a_clean_parse_does(new_worker, seed):
    dice = random.Random(seed)
    chosen = choose(dice)
    project = Editing(new_worker, render(chosen))
    for _ in range(STEPS):
        edited = dict(chosen)
        for name in dice.sample(list(OPTIONS), dice.choice([1, 1, 2, 3])):
            others = set(range(len(OPTIONS[name]))) - {chosen.get(name, 0)}
            edited[name] = dice.choice(sorted(others))
        project.edit(files := render(edited))
        if project.files is files:
            chosen = edited


@pytest.fixture(scope="module")
def project(new_worker):
    """Edits add up, so each starts from a manifest that the last has left in memory."""
    return Editing(new_worker, render({}))


def edited(files, *edits):
    """Return files after edits, each of a path, a text in it and what replaces that, or None."""
    files = dict(files)
    for path, old, new in edits:
        assert old in files.get(path, "")
        files[path] = new and files.get(path, "").replace(old, new, 1)
    return {path: text for path, text in files.items() if text is not None}


@pytest.mark.parametrize(
    "edits",
    [
        [("models/base.sql", "select 1", "select 2")],
        [("models/people_v2.sql", "select 1", "select 2"), ("models/top.sql", "mid", "base")],
        [("models/visits.sql", "config(", "config(materialized='table', ")],
        [("models/top.sql", "select", "{% if %}")],
        [("seeds/rates.csv", "1.5", "9.5")],
        [("models/models.yml", "unique, not_null", "not_null")],
        [("models/novel.sql", "", "select * from {{ ref('top') }}")],
        [("models/novel.yml", "", "models: [{name: novel, description: New.}]")],
        [("models/loose.sql", "", None)],
    ],
    ids=lambda edits: edits[0][0],
)
def test_a_common_edit_needs_no_clean_parse(project, edits):
    assert project.edit(edited(project.files, *edits))


# With the guards of `partial` taken out, dbt gets each of these wrong.
@pytest.mark.parametrize(
    "edits",
    [
        [  # dbt-core 15785
            ("models/history.yml", "unique_key: id", "unique_key: id, alias: past"),
            ("models/sources.yml", "schema: main", "schema: landing"),
        ],
        [("tests/check.sql", "select 1", "select 2")],
        [("models/twin.sql", "select 1", "select 2"), ("models/moved/twin.sql", "3", "4")],
        [("models/spare.sql", "", "select 1 as id")],
        [("models/visits.sql", "config(", "config(alias='calls', ")],
    ],
    ids=lambda edits: edits[0][0],
)
def test_an_edit_that_dbt_gets_wrong_is_parsed_cleanly(new_worker, edits):
    project = Editing(new_worker, render({"twin": 1}))
    assert not project.edit(edited(project.files, *edits))


def test_a_base_is_parsed_with_the_same_care(new_worker):
    past = render({})
    now = edited(
        past,
        ("models/history.yml", "key: id", "key: id, alias: past"),
        ("models/sources.yml", "description: a", "description: b"),
    )
    base = {
        "dir": str(new_worker().holding(past).dir),
        "partial": True,
        "changed": differing(past, now),
    }
    changed = new_worker().holding(now).load().ask("impact_since", base=base)["changed"]
    assert "snapshot.shop.history" in [node["unique_id"] for node in changed]


@pytest.mark.parametrize("yaml", tills.YAMLS)
def test_edits_below_a_semantic_layer_give_what_a_clean_parse_does(new_worker, yaml):
    files = {f"models/{name}.sql": sql for name, sql in tills.MODELS.items()}
    files |= {"models/common.yml": tills.COMMON, "models/metrics.yml": tills.YAMLS[yaml]}
    project = Editing(new_worker, files)
    edits = [
        ("models/orders.sql", "select id", "select 0 + id as id"),
        ("models/days.sql", "02-04", "02-05"),
        ("models/common.yml", "- name: days\n", "- name: days\n    description: Days.\n"),
    ]
    if yaml == "newer":
        edits += [
            ("models/metrics.yml", "- name: orders\n", "- name: orders\n    description: A.\n")
        ]
    for edit in edits:
        project.edit(files := edited(files, edit))
        assert project.files is files  # it parsed
