"""Which of Snowflake's statements only read. What can't be parsed is refused."""

import logging
import re
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each statement that we refuse

_DIALECT = Dialect.get_or_raise("snowflake")
_FLAGS = re.IGNORECASE | re.DOTALL

# These are looked for in strings too, since some functions take a name or a query as a string.
_NAMES = {
    r"system\$(?!typeof\b)\w*": "can act on the account",
    r"\b(get)?nextval\b": "moves a sequence on",
    r"\bto_query\b": "runs SQL that can't be checked",
    r"\b(last_query_id|result_scan)\b": "could read another job's rows",
    r"\b(get_presigned_url|build_scoped_file_url)\b": "makes a signed address",
}
_QUOTED = r'"[^"]+"'
# What dbt sends around a model or a test. No job may change the session that all jobs share.
_SESSION = re.compile(
    rf"begin|commit|rollback|use\s+warehouse\s+(\w+|{_QUOTED})"
    r"|alter\s+session\s+(unset\s+query_tag|set\s+query_tag\s*=\s*'[^'\\]*')",
    _FLAGS,
)
# With no bracket or operator, a SHOW or a DESCRIBE can't hold a call or lead to a second statement.
_LISTING = re.compile(rf"(show|desc|describe)\s(?:[\w\s.$]|{_QUOTED}|'[^'\\]*')+", _FLAGS)
_WRITING = (exp.DDL, exp.DML, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock)


class RefusedError(Exception):
    """A statement is not sent."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"dbtbox refused this statement in a READ_ONLY job: {reason}.")


class Kind(Enum):
    """What an allowed statement is."""

    QUERY = auto()
    LISTING = auto()  # SHOW or DESCRIBE
    SESSION = auto()  # answered without being sent


class Statement(NamedTuple):
    """An allowed statement. Its comments are blanked, so none can end elsewhere for Snowflake."""

    kind: Kind
    sql: str


def check(sql: str) -> Statement:
    """Return the one statement of sql, or raise RefusedError."""
    try:
        return _check(sql)
    except RefusedError:
        raise
    except Exception as exc:  # besides its own errors, the parser has faults and a depth limit
        place: dict[str, int] = next(iter(getattr(exc, "errors", ())), {})
        near = f" near line {place['line']}, column {place['col']}" if place.get("line") else ""
        raise RefusedError(f"it can't be parsed{near}") from exc


def _check(sql: str) -> Statement:
    tokens = _DIALECT.tokenize(sql)
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise RefusedError("it is empty")
    if any(token.token_type in (TokenType.SEMICOLON, TokenType.DARROW) for token in tokens):
        raise RefusedError("it is more than one statement")
    sql = _without_comments(sql, tokens)
    if _SESSION.fullmatch(sql.strip()):
        return Statement(Kind.SESSION, sql)
    if _LISTING.fullmatch(sql.strip()):
        return Statement(Kind.LISTING, sql)

    for pattern, why in _NAMES.items():
        if found := re.search(pattern, sql, _FLAGS):
            raise RefusedError(f"{found[0][:100]} {why}")
    tokens = _DIALECT.tokenize(sql)
    if _calls_by_identifier(tokens):
        raise RefusedError("identifier(...)(...) calls a function that can't be checked")
    (tree,) = _DIALECT.parser().parse(tokens, sql)
    if not isinstance(tree, exp.Query) or tree.find(*_WRITING):
        raise RefusedError("it is not a plain SELECT, SHOW or DESCRIBE")
    return Statement(Kind.QUERY, sql)


def _without_comments(sql: str, tokens: list[Token]) -> str:
    """Keep each token at its line and column, for the warehouse's errors."""
    pieces, done = [], 0
    for token in tokens:
        start = max(token.start, done)  # some tokens share their text, as `1d` does
        pieces += [re.sub(r"[^\n]", " ", sql[done:start]), sql[start : token.end + 1]]
        done = max(token.end + 1, done)
    return "".join(pieces)


def _calls_by_identifier(tokens: list[Token]) -> bool:
    opened: list[bool] = []  # for each open bracket, whether it is identifier's
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.token_type is TokenType.L_PAREN:
            opened.append(before.text.lower() == "identifier")
        closes = token.token_type is TokenType.R_PAREN and opened and opened.pop()
        if closes and after.token_type is TokenType.L_PAREN:
            return True
    return False
