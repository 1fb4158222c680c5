"""The form in which a manifest waits in the host's cache for another container.

It is a pickle, which loads much sooner than dbt's own form. That gives a hostile parse
no new power: either form lets it plant macros, which are code that the reader runs.
"""

import dataclasses
import pickle
import threading
from collections.abc import Callable, ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from typing import Any

from dbt.contracts.graph.manifest import Manifest, RefableLookup

_PACKED = ("nodes", "files")  # nearly all of a large manifest. An inline query reads few of them
_BATCH = 100


class _Packed(MutableMapping[str, Any]):
    """A dictionary whose values stay pickled, in batches, until they are read."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self._entries = entries  # each is a value, or the bytes of its batch
        self._lock = threading.Lock()
        self._whole = False

    def __getitem__(self, key: str) -> Any:
        if type(self._entries[key]) is bytes:
            with self._lock:
                if type(batch := self._entries[key]) is bytes:
                    for name, value in pickle.loads(batch).items():
                        if self._entries.get(name) is batch:  # not replaced or deleted since
                            self._entries[name] = value
        return self._entries[key]

    def __setitem__(self, key: str, value: Any) -> None:
        with self._lock:
            self._entries[key] = value

    def __delitem__(self, key: str) -> None:
        with self._lock:
            del self._entries[key]

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._unpacked(),)

    def items(self) -> ItemsView[str, Any]:
        return self._unpacked().items()

    def values(self) -> ValuesView[Any]:
        return self._unpacked().values()

    def _unpacked(self) -> dict[str, Any]:
        if not self._whole:
            for key in list(self._entries):
                self.get(key)
            self._whole = True
        return self._entries


def _pack(mapping: Mapping[str, Any]) -> dict[str, bytes]:
    items, packed = list(mapping.items()), dict[str, bytes]()
    for start in range(0, len(items), _BATCH):
        batch = dict(items[start : start + _BATCH])
        packed |= dict.fromkeys(batch, pickle.dumps(batch, pickle.HIGHEST_PROTOCOL))
    return packed


def encode(manifest: Any) -> bytes:
    """Return what dbt would save of a manifest, and the index that `ref` reads."""
    parts = {
        field.name: getattr(manifest, field.name)
        for field in dataclasses.fields(manifest)
        if not field.name.startswith("_") and field.name not in ("flat_graph", "source_patches")
    }
    parts |= {name: _pack(parts[name]) for name in _PACKED}
    parts["_ref_lookup"] = RefableLookup(manifest)
    return pickle.dumps(parts, pickle.HIGHEST_PROTOCOL)


def decode(data: bytes) -> Any:
    """Return a manifest of what `encode` made. It has no flat graph until a Project adopts it."""
    parts = pickle.loads(data)
    return Manifest(**parts | {name: _Packed(parts[name]) for name in _PACKED})


def read(path: str, decoder: Callable[[bytes], Any] = decode) -> Any:
    """Return the manifest in a file, or None if it can't be read."""
    try:
        with open(path, "rb") as file:
            return decoder(file.read())
    except Exception:  # as in dbt: any fault in a cache means a clean parse
        return None
