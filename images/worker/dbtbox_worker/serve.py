"""The request loop: any number of loads while the container waits, then one job's requests."""

import gc
import mmap
from pathlib import Path

from dbtbox_worker import environment, errors, speedups, warmup
from dbtbox_worker.dispatch import Dispatcher
from dbtbox_worker.events import Events
from dbtbox_worker.link import Json, Link
from dbtbox_worker.project import NoStateError
from dbtbox_worker.protocol import OPERATIONS


def serve(link: Link) -> None:
    """Answer requests until the host closes the stream."""
    speedups.after_import()
    events = Events(link)
    dispatcher = Dispatcher(link, events)
    stamp = Path(__file__).with_name("stamp")  # an image has one, and a checkout has none
    link.send({"type": "reply", "result": stamp.read_text() if stamp.exists() else None})  # ready
    while (request := link.receive()) is not None:
        reply: Json = {"type": "reply"}
        try:
            if OPERATIONS[request["op"]][0] != "Prepare":
                gc.freeze()  # what is loaded stays, so that only the job's own garbage is searched
                gc.enable()
            reply["result"] = dispatcher.answer(request["op"], request["args"])
        except Exception as exc:  # whatever project code raised is the job's answer
            reply["error"] = errors.describe(
                exc, events.last_statement, write=request["op"] == "execute"
            )
            reply["needs_state"] = bool(errors.find(exc, NoStateError))
        reply["deferred"] = dispatcher.deferred()
        reply["warnings"] = events.take_warnings()
        reply["missing_env"] = environment.missing()
        reply["memory"] = _own_memory()
        link.send(reply)
        if request["op"] == "warm" and "result" in reply:
            project = dispatcher.loader.project
            warmup.while_quiet(link, (*warmup.for_metrics(project), *warmup.for_inlining(project)))


def _own_memory() -> int:
    """Return the bytes that we hold, less the image's files, which all containers share."""
    with open("/proc/self/statm", "rb") as statm:
        _, resident, shared, *_ = map(int, statm.read().split())
    return (resident - shared) * mmap.PAGESIZE
