"""The worker answers what the host declares, and keeps a Lookup's promises."""

import shutil
from unittest import mock

import pytest
from dbt.compilation import Compiler
from workshop import EXAMPLE

from dbtbox_worker import dispatch, errors, protocol
from dbtbox_worker.warehouse import UnavailableError

LOOKUPS = [op for op, (kind, _) in protocol.OPERATIONS.items() if kind == "Lookup"]


@pytest.fixture(scope="module")
def example(new_worker):
    """The whole of it, with its metrics."""
    worker = new_worker()
    shutil.copytree(EXAMPLE / "models/metrics", worker.dir / "models/metrics")
    return worker.load()


def test_each_declared_operation_has_a_handler_and_no_other_has(example):
    assert example.dispatcher.handlers.keys() == protocol.OPERATIONS.keys()


def test_null_is_a_zero_value_unless_it_is_a_pointers():
    sent = {"models": None, "fingerprints": None, "base": {"changed": None}, "limit": 3}
    base = {"name": "", "manifest": "", "dir": "", "partial": False, "changed": []}
    want = {"fingerprints": {}, "models": [], "key": [], "base": base, "vouch": False, "limit": 3}
    want |= {"against_base": False, "where": "", "tolerance": None}
    assert dispatch._filled(protocol.DiffRequest, sent).items() >= want.items()
    assert dispatch._filled(protocol.DiffRequest, sent | {"base": None})["base"] is None


@pytest.mark.parametrize("op", LOOKUPS)
def test_a_lookup_compiles_nothing_and_asks_for_no_service(example, op):
    with mock.patch.object(Compiler, "_compile_code") as compile_code:
        assert any(example.ask(op, models=["+rides+"], metrics=["revenue"], verbose=True).values())
    assert (compile_code.call_count, example.link.dialled) == (0, [])


def test_the_impact_of_no_models_is_none(example):
    assert not any(example.ask("impact").values())


def test_a_refusal_of_the_warehouse_ends_with_its_request(new_worker):
    worker = new_worker().holding({"models/m.sql": "select 1"}).load()
    worker.link.grants = False
    with pytest.raises(Exception, match="warehouse connection") as raised:
        worker.ask("show", models=["m"], limit=1)
    assert errors.find(raised.value, UnavailableError)
    worker.link.grants = True
    assert worker.ask("show", models=["m"], limit=1)["rows"] == [[1]]
