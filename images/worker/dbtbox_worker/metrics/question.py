"""What MetricFlow is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


@dataclass(frozen=True)
class Question:
    """A query of metrics, with names as MetricFlow spells them."""

    metrics: Sequence[str]
    group_by: Sequence[str] = ()
    where: Sequence[str] = ()
    order_by: Sequence[str] = ()
    limit: int | None = None
    start: datetime | None = None
    end: datetime | None = None


class Plan(NamedTuple):
    """The SQL that answers a question."""

    sql: str
    period: tuple[datetime, datetime] | None  # MetricFlow widens the question's to whole grains
