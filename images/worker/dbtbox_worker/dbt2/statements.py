"""The answers to the statements of one run of dbt 2.0."""

from contextlib import nullcontext
from typing import Any

from dbt_common.exceptions import CompilationError

from dbtbox_worker import errors
from dbtbox_worker.asif import interception
from dbtbox_worker.dbt2 import arrow, limits, lookups
from dbtbox_worker.dbt2.log import Problem
from dbtbox_worker.dbt2.mends import mended
from dbtbox_worker.project import Project


def _text(exc: BaseException) -> str:
    """Return the driver's own words, without those of dbt's wrapper or of Arrow's."""
    return str(getattr(exc, "msg", None) or getattr(exc, "message", exc)).strip()


class Statements:
    """Gives no warehouse. It is for a run that should need none."""

    side_by_side = False

    def __init__(self) -> None:
        self.asked = False
        self.variables: dict[str, str] = {}  # for dbt's environment
        self.fault: BaseException | None = None  # one that ends the request, whatever dbt does
        self.cause: BaseException | None = None  # the warehouse's last refusal

    def answer(self, sql: str) -> bytes:
        """Return the answer as the relay driver reads it."""
        self.asked = True
        try:
            return arrow.rows(self._run(sql))
        except lookups.NotListedError as exc:
            return arrow.refusal(str(exc))
        except Exception as exc:  # each driver has its own
            if errors.find(exc, errors.JobError):
                self.fault = self.fault or exc
            self.cause = exc
            return arrow.refusal(_text(exc))

    def failure(self, problems: list[Problem]) -> Exception:
        """Return dbt's errors as one exception, with the warehouse's words if they lack them."""
        texts = list(dict.fromkeys(problem.text for problem in problems))
        if self.cause and (said := _text(self.cause)).partition("\n")[0] not in "".join(texts):
            texts.append(said)
        error: Exception = CompilationError("\n".join(texts) or "dbt gave no result and no reason.")
        error.__cause__ = self.cause
        return error

    def disconnect(self) -> None:
        """Hear that the calling thread's connection has closed."""

    def _run(self, _: str) -> Any:
        raise ConnectionRefusedError("this command has no warehouse")


class Reading(Statements):
    """A template's or a unit test's. They read the tables that the calling thread has chosen."""

    def __init__(self, project: Project, incremental: bool | None = None) -> None:
        """`incremental`, unless it is None, says whether the node being compiled has a table."""
        super().__init__()
        self._project = project
        self._lookups = lookups.Lookups(project, incremental)

    def _run(self, sql: str) -> Any:
        if self._project.settings.has("--no-introspect"):  # dbt 2.0 asks all the same
            raise errors.JobError(
                "dbt_error", "A template queries the warehouse, and --no-introspect forbids that."
            )
        try:
            found, described = self._lookups.answer(sql), self._lookups.rewritten(sql)
        except lookups.NotListedError:
            raise
        except Exception as exc:
            self.fault = self.fault or exc
            raise
        if found is not None:
            return found
        limits.QUERIES.check(self._project.kind)
        self._project.events.last_statement = sql  # for the error, if it fails
        with interception.through(None) if described else nullcontext():
            table = self._project.warehouse.arrow(described or mended(sql, self._project.kind))
        self._project.events.last_statement = ""
        return table


class Building(Statements):
    """An EXECUTION command's. Each of dbt's connections has one of the adapter's."""

    side_by_side = True

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project

    def disconnect(self) -> None:
        """Close the adapter's connection too."""
        self._project.adapter.release_connection()
        self._project.adapter.connections.clear_thread_connection()  # a thread's id is reused

    def _run(self, sql: str) -> Any:
        limits.BUILDS.check(self._project.adapter.type())
        if self._project.events.debug:
            self._project.events.say(sql, printed=True)
        self._project.warehouse.commit_each_statement()
        return self._project.warehouse.arrow(mended(sql, self._project.kind))
