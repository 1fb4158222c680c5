"""MetricFlow's refusals, cut down to what the asker can act on.

Its exceptions have only text: numbered errors, with tracebacks, the reprs of its own objects and
the path of its search.
"""

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dbtbox_worker.errors import JobError

FILTER_HINT = (
    "A condition names its fields in templates: {{ Dimension('entity__name') }}, "
    "{{ TimeDimension('metric_time', 'day') }}, {{ Entity('name') }} or "
    "{{ Metric('name', group_by=['entity']) }}."
)
_GROUPS_HINT = "dbt_metrics, given the metrics, lists what they can be grouped and filtered by."
_ORDER_HINT = "order_by names items of metrics or group_by, spelt as they are there."
_NEEDS_TIME = re.compile(r"metric '(\w+)' that (?:specifies a time offset|does not accumulate)")
_NO_GROUP = re.compile(r"does not match any of the available group-by-items for \w*(\(.*?\))")
_HEADING = re.compile(r"(?m)^ +(Message|Suggestions|Query Input|Issue Location|Filter Path):$")
_EXCEPTION = re.compile(r"(?m)^ +[\w.]*(?:Error|Exception): (.+)")
_NEAREST = 3
_MAX_MESSAGE = 600


class NoTotalError(JobError):
    """A metric that looks back in time was asked for without a time."""

    def __init__(self, metric: str) -> None:
        super().__init__(
            "invalid_params",
            f"{metric} looks back in time, so it has a value for each period and no total.",
            "Add metric_time to group_by, with a grain if you like: metric_time__month.",
        )


@contextmanager
def explained() -> Iterator[None]:
    """Raise a JobError in place of one of MetricFlow's."""
    from metricflow_semantics.errors.error_classes import InformativeUserError, MetricFlowException

    try:
        yield
    except InformativeUserError as error:
        if needs_time := _NEEDS_TIME.search(text := str(error)):
            raise NoTotalError(needs_time[1]) from None
        said = dict(map(_condensed, re.split(r"(?m)^Error #\d+:$", text)[1:] or [text]))
        hint = " ".join(dict.fromkeys(filter(None, said.values())))
        raise JobError("invalid_params", "\n".join(said), hint) from None
    except MetricFlowException as error:
        message = f"MetricFlow can't use the project's semantic layer: {_line(str(error))}"
        raise JobError("dbt_error", message) from None


def unknown(kind: str, name: str, known: Collection[str]) -> JobError:
    """Return the error for a metric or a saved query that the project lacks."""
    if not known:
        return JobError("no_match", f"The project defines no {kind}.")
    near = difflib.get_close_matches(name.lower(), known, _NEAREST)
    near += sorted(each for each in known if name.lower() in each and each not in near)
    hint = f"Did you mean {', '.join(near[: 2 * _NEAREST])}? " if near else ""
    return JobError("no_match", f"No {kind} is named {name!r}.", hint + "dbt_metrics lists them.")


def _condensed(error: str) -> tuple[str, str]:
    """Return one error's message and hint."""
    before, *parts = _HEADING.split(error)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    message = sections.get("Message", before)
    if "Error parsing where filter" in message:
        condition, _, trace = message.partition("Got exception:")
        cause = next(iter(_EXCEPTION.findall(trace)), "")
        return _line(f"{condition.rstrip()}. {cause}"), FILTER_HINT
    if owner := _NO_GROUP.search(_line(message)):
        given = sections.get("Filter Path", "").partition("Object Builder Input:")[2]
        given = _line(given or sections.get("Query Input", ""))
        near = re.findall(r"\"(\w+\(.*?\))\"|'(\w+)'", sections.get("Suggestions", ""))
        names = ", ".join("".join(each) for each in near[:_NEAREST])
        subject = ", ".join(re.findall(r"\w+", owner[1])) or "the query"
        return (
            f"{given} is not a dimension or an entity that {subject} can reach.",
            (f"Did you mean {names}? " if names else "") + _GROUPS_HINT,
        )
    if "order-by item" in message:
        return _line(message), _ORDER_HINT
    return _line(message), _GROUPS_HINT if "known formats" in message else ""


def _line(text: str) -> str:
    return " ".join(text.split())[:_MAX_MESSAGE]
