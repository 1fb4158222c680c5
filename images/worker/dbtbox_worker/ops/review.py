"""Review the working tree against its base, for as long as the host allows."""

import contextvars
import threading
from concurrent.futures import Future, wait

from dbtbox_worker.project import Project
from dbtbox_worker.protocol import ReviewReply, ReviewRequest


def run(project: Project, args: ReviewRequest) -> ReviewReply:
    """Return the findings. If time runs out, the rest is unchecked.

    Not every driver can interrupt a query, so the review has a thread that can be left behind.
    The host stops the query when the job ends.
    """
    from dbtbox_worker.review.review import Review  # sqlglot is slow to import

    review, outcome = Review(project, args), Future[None]()

    def work() -> None:
        try:
            try:
                review.run()
            finally:
                project.warehouse.release()
            outcome.set_result(None)
        except BaseException as exc:
            outcome.set_exception(exc)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    if wait([outcome], timeout=args["seconds"]).done:
        outcome.result()
    found = review.findings.copy()
    if not found.is_complete:
        for unique_id in found.pending - found.breaks.keys() or [args["base"]["name"]]:
            found.doubt(unique_id, "the time ran out")
    return {
        "impact": found.impact,
        "breaks": [{"unique_id": i, "error": error} for i, error in found.breaks.items()],
        "diffs": list(found.diffs.values()),
        "unchecked": [{"unique_id": i, "reason": why} for i, why in found.unchecked.items()],
        "results": [found.results[i] for i in sorted(found.results)],
        "already_failing": sorted(found.already_failing),
        "same": sorted(found.same - found.diffs.keys() - found.unchecked.keys()),
        "metrics": list(found.metrics.values()),
        "exposures": sorted(found.exposures),
        "retyped": found.retyped,
        "parents": found.parents,
    }
