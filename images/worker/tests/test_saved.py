"""A saved manifest's nodes are unpacked as they are read, and otherwise act as a dictionary's."""

import copy
import pickle
import random
from unittest import mock

import pytest

from dbtbox_worker import saved


@pytest.mark.parametrize("seed", range(20))
def test_random_steps_give_what_a_dictionary_does(seed):
    dice = random.Random(seed)
    plain = {str(n): [n] for n in range(9)}
    with mock.patch.object(saved, "_BATCH", 4):
        packed = saved._Packed(pickle.loads(pickle.dumps(saved._pack(plain))))
    steps = [
        lambda entries, key: entries.get(key, []).append("changed"),
        lambda entries, key: entries.update({key: ["new"]}),
        lambda entries, key: entries.pop(key, None),
        lambda entries, key: (key in entries, len(entries), list(entries)),
    ]
    for _ in range(6):
        step, key = dice.choice(steps), str(dice.randrange(11))
        assert step(packed, key) == step(plain, key)
    assert list(copy.deepcopy(packed).items()) == list(packed.items()) == list(plain.items())


def test_an_inline_query_unpacks_only_what_it_refers_to(example, tmp_path):
    with mock.patch.object(saved, "_BATCH", 1):
        (tmp_path / "saved").write_bytes(saved.encode(example.loader.project.manifest))
    example.load(start_from=str(tmp_path / "saved"))
    sql = "select '{{ ref('rides').identifier }}'"
    assert example.ask("show", sql=sql, limit=1, max_bytes=99)["rows"] == [["rides"]]
    entries = example.loader.project.manifest.nodes._entries
    assert [i for i, node in entries.items() if type(node) is not bytes] == [
        "model.bikeshare.rides"
    ]


def test_a_manifest_that_is_cut_short_is_not_read(example, tmp_path):
    (tmp_path / "saved").write_bytes(saved.encode(example.loader.project.manifest)[:-1])
    assert saved.read(str(tmp_path / "saved")) is None
