"""The container's entry point."""

import gc

from dbtbox_worker import supervisor


def main() -> None:
    """Split into PID 1 and the worker, which alone imports dbt."""
    read_fd, write_fd = supervisor.split()
    # Importing dbt and parsing make millions of objects that all stay alive. Collecting
    # during either only costs time; `serve` switches it back on for the job.
    gc.disable()
    from dbtbox_worker import speedups

    speedups.before_import()
    from dbtbox_worker import serve
    from dbtbox_worker.link import Link

    serve.serve(Link(read_fd, write_fd))


main()
