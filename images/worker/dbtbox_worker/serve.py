"""The request loop: any number of loads while the container waits, then one job's requests."""

import gc
import resource

from dbtbox_worker import environment, errors, ops, speedups
from dbtbox_worker.events import Events
from dbtbox_worker.link import Json, Link
from dbtbox_worker.loader import Loader


def serve(link: Link) -> None:
    """Answer requests until the host closes the stream."""
    speedups.after_import()
    events = Events(link)
    loader = Loader(link, events)
    link.send({"type": "reply"})  # ready
    while (request := link.receive()) is not None:
        reply: Json = {"type": "reply"}
        try:
            reply["result"] = _answer(link, events, loader, request["op"], request["args"] or {})
        except Exception as exc:  # whatever project code raised is the job's answer
            reply["error"] = errors.describe(
                exc, events.last_statement, write=request["op"] == "execute"
            )
        reply["warnings"] = events.take_warnings()
        reply["missing_env"] = environment.missing()
        reply["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        link.send(reply)


def _answer(link: Link, events: Events, loader: Loader, op: str, args: Json) -> Json:
    if prepare := {"load": loader.load, "save": loader.save, "warm": loader.warm}.get(op):
        return prepare(args)
    gc.freeze()  # what is loaded stays, so that only the job's own garbage is searched
    gc.enable()
    if op == "deps":
        from dbtbox_worker import deps

        return deps.install(link, events, args)
    project = loader.project
    try:
        return ops.OPS[op](project, args)
    finally:
        project.warehouse.release()
