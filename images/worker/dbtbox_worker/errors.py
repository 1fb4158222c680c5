"""Exceptions, as the error objects of a result."""

import os
import re
import sys
import traceback
from typing import TypeVar

from dbt_common.exceptions import DbtBaseException

from dbtbox_worker import artifacts, encoding
from dbtbox_worker.protocol import Failure

E = TypeVar("E", bound=BaseException)

_MAX_MESSAGE = 4000
_MAX_FOR_A_PERSON = 64_000
_MAX_STATEMENT = 300
_NO_FILE = " (from remote system.sql)"  # what dbt calls a caller's SQL
_UNDECODED = "'utf-8' codec can't decode"
_FILE = re.compile(r"(?:\(|\bin |\bat )([^\s()][^()\n]*?\.(?:sql|ya?ml|py|csv|md))\b")
# Jinja's, which quotes the line after its number; YAML's; and Python's.
_LINE = re.compile(
    r"(?:^\s*|Syntax error near |\.py, )line (\d+)\)?$(?:\n +(?!-+$)(.+))?", re.MULTILINE
)
_PLACE = re.compile(r"(?:\(in |--> )([^()\n]+?):(\d+):\d+")  # dbt 2.0's
# dbt's functions that parse one file, and the names of their argument for it.
_BEING_PARSED = {"parse_file": ("block", "file_block"), "yaml_from_file": ("source_file",)}
_COMMENT = re.compile(r"^\s*/\*.*?\*/\s*", re.DOTALL)

VERSION_HINT = (
    "The operator can set image.dbt_version to a version that the project allows, and run "
    "`dbtbox image build`."
)

_DISK_FULL = r"max_temp_directory_size|No space left on device"
_MEMORY_FULL = r"Out of Memory Error"
_READ_ONLY = r"read-only (mode|job|transaction|file system)"
_NOT_BUILT = r"(Table|Schema) with name .* does not exist|(relation|schema) \S+ does not exist"

_OURS = re.compile(
    rf"{_READ_ONLY}|dbtbox (refused|stopped|could not)|READ_ONLY job|No files found that match"
    r"|Failed to download extension|\.duckdb_extension\" not found"
    r"|permission denied|insufficient.(privileges|permissions)|access denied|not authorized"
    r"|Env var required but not provided",
    re.IGNORECASE,
)

# What to do next, by a phrase in the warehouse's message: (pattern, code, hint).
_ADVICE = (
    (
        _DISK_FULL,
        "limit_exceeded",
        "The job filled its scratch space. Narrow the query, or raise limits.scratch.",
    ),
    (
        _MEMORY_FULL,
        "limit_exceeded",
        "The job ran out of memory. Narrow the query, or raise limits.memory.",
    ),
    (
        r"READ_ONLY job: it can't be parsed",
        "dbt_error",
        "Check the syntax; the place is in the compiled SQL. Valid SQL that dbtbox's parser "
        "doesn't know can run with a read_target.",
    ),
    (
        r"READ_ONLY job: it is not a plain SELECT",
        "dbt_error",
        "If it is meant as a query, check its spelling. A person can make changes with "
        "`dbtbox build` or `dbtbox run-operation`.",
    ),
    (
        r"postgres\.allow_functions",
        "dbt_error",
        "Nothing was run. Do without the function, or ask a person to vouch for it in the "
        "setting postgres.allow_functions.",
    ),
    (
        _READ_ONLY,
        "dbt_error",
        "This job is read-only, and nothing was written. A person can make changes with "
        "`dbtbox build` or `dbtbox run-operation`.",
    ),
    (
        _NOT_BUILT,
        "dbt_error",
        "If that table is a model or a seed, it has not been built: preview it with as_if_built, "
        "or ask a person to run `dbtbox build`.",
    ),
    (
        r"semantic layer requires a time spine",
        "dbt_error",
        "Add a model with one row for each day, in a date column such as date_day. In its YAML, "
        "give the model `time_spine: {standard_granularity_column: date_day}` and that column "
        "`granularity: day`.",
    ),
    (r"This version of dbt is not supported with", "dbt_error", VERSION_HINT),
    (r'Run "dbt deps" to install', "dbt_error", "Ask a person to run `dbtbox deps`."),
    (
        r"transport '\w+' not allowed",
        "dbt_error",
        "Packages come only over HTTP. Use the repository's https:// address; for a private one, "
        "put a token in a variable that egress.package_secrets names.",
    ),
    (
        r'Failed to download extension|\.duckdb_extension" not found|exists in the \w+ extension',
        "dbt_error",
        "A job can't download a DuckDB extension. The operator can add it to "
        "image.duckdb_extensions, a community extension as community/NAME.",
    ),
    (
        r"Unable to import module|No module named",
        "dbt_error",
        "The operator can add its package to image.packages. A module of your own belongs in a "
        "folder of the profile's module_paths.",
    ),
    (
        r'Cannot open file ".*": Permission denied|Permission denied: ',
        "dbt_error",
        "A data file that dbtbox has to copy reaches a job only if a quoted path or pattern names "
        "it. A build writes files only in output_dirs.",
    ),
    (
        r"No files found that match the pattern",
        "dbt_error",
        "A job sees the project's CSV and Parquet files. Other data must be in a folder that "
        "the operator lists in data_dirs or output_dirs.",
    ),
)

# What differs for an EXECUTION job, which has other limits and a person to read it.
_EXECUTION_ADVICE = (
    (
        _DISK_FULL,
        "limit_exceeded",
        "Free some of the state folder's disk, or raise limits.scratch.",
    ),
    (
        _MEMORY_FULL,
        "limit_exceeded",
        "The job ran out of memory. Use fewer --threads, or raise limits.execution_memory.",
    ),
    (
        r"read-only file system|Failed to create directory|non-existent directory"
        r'|Cannot open file ".*": (No such file|it would vanish)',
        "dbt_error",
        "A build writes files only in folders that the operator lists in output_dirs, or in those "
        "that exist below them. The project's own folder can't be one: set external_root or "
        "location to another.",
    ),
    (
        r"in storage versions? (prior to|before)",
        "dbt_error",
        "dbtbox makes a DuckDB file in an old format, for other programs' sake, and never raises "
        "it. Put storage_compatibility_version: latest in the profile's config_options, and build "
        "a new file.",
    ),
    (_READ_ONLY, "dbt_error", "The target's own settings or role make it read-only."),
    (
        _NOT_BUILT,
        "dbt_error",
        "If that table is a model or a seed, build it too: `dbtbox build -s +name` takes a "
        "model's parents.",
    ),
)


class JobError(Exception):
    """A failure that already has its error code."""

    def __init__(self, code: str, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.hint = hint


class UnansweredError(JobError):
    """A query could not be put to the warehouse."""


def describe(exc: BaseException, statement: str = "", *, write: bool = False) -> Failure:
    """Describe exc. statement is the SQL that was running, if any; write is for EXECUTION jobs."""
    if ours := find(exc, JobError):
        return {"code": ours.code, "message": str(ours), "hint": ours.hint}
    undecoded = find(exc, UnicodeDecodeError)
    if undecoded and (path := encoding.file_being_read(undecoded)):
        return from_message(str(undecoded), os.path.relpath(path), write=write)
    message = str(exc)
    if not isinstance(exc, DbtBaseException):
        message = f"{type(exc).__name__}: {message}"
        traceback.print_exception(exc, file=sys.stderr)
    error = from_message(message, _innermost_file(exc), write=write)
    if statement := " ".join(_COMMENT.sub("", statement).split()):
        error["message"] += f"\nStatement: {statement[:_MAX_STATEMENT]}"
    return error


def from_message(message: str, file: str = "", *, write: bool = False) -> Failure:
    """Describe a failure of which dbt kept only the text, and perhaps the file."""
    message = artifacts.name_in(message)
    message = message.replace(os.getcwd() + "/", "").replace(_NO_FILE, "").strip()
    message = message[: _MAX_FOR_A_PERSON if write else _MAX_MESSAGE]
    error: Failure = {"code": "dbt_error", "message": message}
    places = [(path, int(n)) for path, n in _PLACE.findall(message) if os.path.isfile(path)]
    if places and not file:
        file, error["line"] = places[-1]
    if file := file or _locate(message):
        error["file"] = file
        if flaw := encoding.wide(file) or (_UNDECODED in message and encoding.bad_byte(file)):
            return {**error, "message": flaw.message(file), "line": flaw.line}
        if at := _LINE.search(message):
            error["line"] = line = _line_in(file, int(at[1]), at[2] or "")
            error["message"] = f"{message[: at.start(1)]}{line}{message[at.end(1) :]}"
    for pattern, code, hint in _EXECUTION_ADVICE + _ADVICE if write else _ADVICE:
        if re.search(pattern, message, re.IGNORECASE):
            error["code"], error["hint"] = code, hint
            break
    return error


def is_ours(failure: Failure) -> bool:
    """Report whether a failure comes of the sandbox or the login, and not of the code."""
    return failure["code"] != "dbt_error" or bool(_OURS.search(failure["message"]))


def find(exc: BaseException | None, kind: type[E]) -> E | None:
    """Find an exception of this kind among exc and its causes. dbt rewraps most."""
    while exc is not None and not isinstance(exc, kind):
        exc = exc.__cause__ or exc.__context__
    return exc


def _locate(message: str) -> str:
    """Return the first project file that message names."""
    return next((os.path.normpath(n) for n in _FILE.findall(message) if os.path.isfile(n)), "")


def _innermost_file(exc: BaseException) -> str:
    """Return the project's file that was being read, or whose macro was running.

    dbt names only the node that called a macro, no file for a macro's syntax, and a YAML file
    without its resource folder.
    """
    found = ""
    for frame, _ in traceback.walk_tb(exc.__traceback__):
        path = getattr(getattr(frame.f_locals.get("self"), "macro", None), "original_file_path", "")
        for name in _BEING_PARSED.get(frame.f_code.co_name, ()):
            if source := frame.f_locals.get(name):
                path = os.path.relpath(source.path.full_path)
        if isinstance(path, str) and os.path.isfile(path):
            found = path
    return found


def _line_in(file: str, counted: int, quoted: str) -> int:
    """Return a line's number in its file. dbt counts from the first text, or within a block."""
    with open(file, encoding="utf-8", errors="replace") as source:
        lines = source.readlines()
    least = counted + next((i for i, line in enumerate(lines) if line.strip()), 0)
    return next((n for n, line in enumerate(lines, 1) if n >= least and quoted in line), least)
