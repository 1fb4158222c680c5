"""What a review has found so far."""

import copy
import re
from dataclasses import dataclass, field

from dbtbox_worker.protocol import (
    Failure,
    ImpactReply,
    ModelDiff,
    MovedMetric,
    NodeResult,
    RemovedColumn,
)

_LEADING_WORDS = re.compile(r"[A-Za-z ]*")


@dataclass
class Findings:
    """One thread adds to it, and another may take a copy at any time. The keys are nodes' ids."""

    impact: ImpactReply | None = None
    parents: dict[str, list[str]] = field(default_factory=dict)
    pending: set[str] = field(default_factory=set)  # reached, and not yet settled
    breaks: dict[str, Failure] = field(default_factory=dict)
    diffs: dict[str, ModelDiff] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    results: dict[str, NodeResult] = field(default_factory=dict)
    already_failing: set[str] = field(default_factory=set)
    same: set[str] = field(default_factory=set)  # compared at least once, with no difference
    metrics: dict[str, MovedMetric] = field(default_factory=dict)
    exposures: set[str] = field(default_factory=set)
    retyped: list[RemovedColumn] = field(default_factory=list)
    is_complete: bool = False  # all that could change the verdict is here

    def doubt(self, unique_id: str, reason: str) -> None:
        """Record that something could not be checked. The first reason stands."""
        self.unchecked.setdefault(unique_id, reason)

    def copy(self) -> "Findings":
        """Return the findings as they are now."""
        return Findings(**{name: copy.copy(value) for name, value in vars(self).items()})


def cause(failure: Failure) -> str:
    """Return a failure's own words, without dbt's heading and the excerpt of the SQL."""
    heading, *rest = (line.strip() for line in failure["message"].splitlines() or [""])
    return next(filter(None, rest), heading) if re.search(r"\bError\b", heading) else heading


def without_values(failure: Failure, how: str) -> Failure:
    """Return a failure that the data caused, less the values that the warehouse quotes."""
    kind = _LEADING_WORDS.findall(cause(failure))[0].strip()
    return {**failure, "message": f"{how}: {kind}. `samples` shows more."}
