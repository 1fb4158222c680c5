"""Exceptions, as the error objects of a result."""

import os
import re
import sys
import traceback
from typing import TypeVar

from dbt_common.exceptions import DbtBaseException

from dbtbox_worker.link import Json

E = TypeVar("E", bound=BaseException)

_MAX_MESSAGE = 4000
_MAX_STATEMENT = 300
_NO_FILE = " (from remote system.sql)"  # what dbt calls a caller's SQL
_FILE = re.compile(r"(?:\(|Error reading \S+: |\bin |\bat )([^\s()][^()\n]*?\.(?:sql|ya?ml|py|csv|md))\b")
_LINE = re.compile(r"^\s*(?:Syntax error near )?line (\d+)\s*$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*/\*.*?\*/\s*", re.DOTALL)

# What to do next, by a phrase in the warehouse's message: (pattern, code, hint).
_ADVICE = (
    (
        r"max_temp_directory_size|No space left on device",
        "limit_exceeded",
        "The job filled its scratch space. Narrow the query, or raise limits.scratch.",
    ),
    (
        r"Out of Memory Error",
        "limit_exceeded",
        "The job ran out of memory. Narrow the query, or raise limits.memory.",
    ),
    (
        r"read-only (mode|job|transaction|file system)",
        "dbt_error",
        "This job is read-only, and nothing was written. A person can make changes with "
        "`dbtbox build` or `dbtbox run-operation`.",
    ),
    (
        r"(Table|Schema) with name .* does not exist|(relation|schema) \S+ does not exist",
        "dbt_error",
        "If that table is a model or a seed, it has not been built: ask a person to run "
        "`dbtbox build`.",
    ),
    (
        r"transport '\w+' not allowed",
        "dbt_error",
        "Packages come only over HTTP. Use the repository's https:// address; for a private one, "
        "put a token in a variable that egress.package_secrets names.",
    ),
    (
        r"No files found that match the pattern",
        "dbt_error",
        "A job sees the project's CSV and Parquet files. Other data must be in a folder that "
        "the operator lists in data_dirs.",
    ),
)


class JobError(Exception):
    """A failure that already has its error code."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.hint = hint


def describe(exc: BaseException, statement: str = "") -> Json:
    """Describe exc. statement is the SQL that was running, if any."""
    if ours := find(exc, JobError):
        return {"code": ours.code, "message": str(ours), "hint": ours.hint}
    message = str(exc)
    if not isinstance(exc, DbtBaseException):
        message = f"{type(exc).__name__}: {message}"
        traceback.print_exception(exc, file=sys.stderr)
    error = from_message(message)
    if macro := _innermost_macro(exc):
        error["file"] = macro
    if statement := " ".join(_COMMENT.sub("", statement).split()):
        error["message"] += f"\nStatement: {statement[:_MAX_STATEMENT]}"
    return error


def from_message(message: str) -> Json:
    """Describe a failure of which dbt kept only the text."""
    message = message.replace(os.getcwd() + "/", "").replace(_NO_FILE, "").strip()[:_MAX_MESSAGE]
    error: Json = {"code": "dbt_error", "message": message}
    if file := _locate(message):
        error["file"] = file
        if line := _LINE.search(message):
            error["line"] = int(line[1])
    for pattern, code, hint in _ADVICE:
        if re.search(pattern, message, re.IGNORECASE):
            error.update(code=code, hint=hint)
            break
    return error


def find(exc: BaseException | None, kind: type[E]) -> E | None:
    """Find an exception of this kind among exc and its causes. dbt rewraps most."""
    while exc is not None and not isinstance(exc, kind):
        exc = exc.__cause__ or exc.__context__
    return exc


def _locate(message: str) -> str:
    """Return the first project file that message names."""
    for name in _FILE.findall(message):
        # For YAML syntax errors dbt leaves out the resource folder.
        for folder in ("", *sorted(os.listdir())):
            if os.path.isfile(path := os.path.join(folder, name)):
                return os.path.normpath(path)
    return ""


def _innermost_macro(exc: BaseException) -> str:
    """Return the file of the project's macro that was running. dbt names only the node."""
    found = ""
    for frame, _ in traceback.walk_tb(exc.__traceback__):
        macro = getattr(frame.f_locals.get("self"), "macro", None)
        path = getattr(macro, "original_file_path", "")
        if isinstance(path, str) and os.path.isfile(path):
            found = path
    return found
