"""Which field of a value is being followed, as a trace passes through structs."""

from __future__ import annotations

from dataclasses import dataclass, replace

# Field names, outermost first. Arrays add none: an element stands for its array.
Path = tuple[str, ...]

# Stands in a path for a field whose name can't be told.
SOME_FIELD = "\0"

# A recursive CTE can lengthen a path without end.
_MAX_DEPTH = 6


@dataclass(frozen=True)
class Route:
    """The way back from an output: the field `reads` of the value here fills its field `fills`.

    A `computed` value has lost its layout on the way. A `wide` route may not be taken at all.
    """

    reads: Path = ()
    fills: Path = ()
    computed: bool = False
    wide: bool = False

    def selecting(self, name: str) -> Route:
        """Step from a field to the struct that it is taken from."""
        return replace(self, reads=_bounded((name, *self.reads)))

    def entering(self, name: str) -> Route:
        """Step from a struct to a field that it is built with."""
        if self.reads:
            return replace(self, reads=(), wide=True)._filling(SOME_FIELD)
        return self._filling(SOME_FIELD if self.computed else name)

    def computing(self, inputs: int) -> Route:
        """Step from a function's result to one of its inputs."""
        route = replace(self, reads=(SOME_FIELD,) if self.reads else (), computed=True)
        if inputs == 1:
            return route
        return replace(route, wide=self.wide or bool(self.reads))._filling(SOME_FIELD)

    def choosing(self) -> Route:
        """Step from a value to a condition that picks it, which bears on every field."""
        return replace(self, reads=(), computed=True)

    def carry(self, held: Path) -> Route | None:
        """Return the route of what lies in the field `held`, or None if that is not read."""
        for read, name in zip(self.reads, held, strict=False):
            if SOME_FIELD in (read, name):
                return replace(self, wide=True)._filling(SOME_FIELD)
            if read.lower() != name.lower():
                return None
        rest = held[len(self.reads) :]
        return self._filling(*((SOME_FIELD,) if rest and self.computed else rest))

    def _filling(self, *names: str) -> Route:
        return replace(self, fills=_bounded((*self.fills, *names)))


def _bounded(path: Path) -> Path:
    if SOME_FIELD in path:
        path = path[: path.index(SOME_FIELD) + 1]
    return path if len(path) <= _MAX_DEPTH else (*path[:_MAX_DEPTH], SOME_FIELD)
