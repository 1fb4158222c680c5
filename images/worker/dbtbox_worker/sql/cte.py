"""Previews one CTE by cutting the query's own text, so that what runs is what dbt compiled."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

_EPHEMERAL_PREFIX = "__dbt__cte__"


class CTEError(Exception):
    """The CTE can't be previewed."""


class UnknownCTEError(CTEError):
    """The query has no such CTE. `names` holds those that its author wrote."""

    def __init__(self, name: str, names: list[str]) -> None:
        has = f"its CTEs are {', '.join(names)}" if names else "it has no top-level CTEs"
        super().__init__(f"the query has no CTE {name!r}; {has}")
        self.names = names


class _CTE(NamedTuple):
    name: str
    spelling: str  # with its quotes
    end: int


def select_cte(sql: str, name: str, dialect: str) -> str:
    """Return a query for the rows of the top-level CTE `name`, given in any letter case."""
    try:
        tokens = Dialect.get_or_raise(dialect).tokenize(sql)
    except TokenError as error:
        raise CTEError("the query has an unclosed quote or comment") from error
    while tokens and tokens[0].token_type is TokenType.L_PAREN:
        sql = sql[: tokens[0].start] + " " + sql[tokens[0].end + 1 :]
        tokens = tokens[1:]
    ctes = list(_ctes(sql, tokens))

    matches = (
        [cte for cte in ctes if cte.spelling == name]
        or [cte for cte in ctes if cte.name == name]
        or [cte for cte in ctes if cte.name.lower() == name.lower()]
    )
    if not matches:
        names = [cte.name for cte in ctes if not cte.name.startswith(_EPHEMERAL_PREFIX)]
        raise UnknownCTEError(name, names)
    if len(matches) > 1:
        raise CTEError(f"{name!r} could be {' or '.join(m.spelling for m in matches)}; pick one")
    # Under RECURSIVE a CTE may read a later one. Otherwise the later ones are cut, so
    # that a mistake in them doesn't spoil the preview.
    last = ctes[-1] if tokens[1].token_type is TokenType.RECURSIVE else matches[0]
    return f"{sql[: last.end]}\nselect * from {matches[0].spelling}"


def _ctes(sql: str, tokens: list[Token]) -> Iterator[_CTE]:
    """Yield each `name [(columns)] AS [[NOT] MATERIALIZED] (body)` of the leading WITH."""
    if not tokens or tokens[0].token_type is not TokenType.WITH:
        return
    outline = list(_outside_parentheses(tokens))
    kinds = [token.token_type for token in outline]
    i = 2 if kinds[1:2] == [TokenType.RECURSIVE] else 1
    while TokenType.R_PAREN in kinds[i:]:
        name = outline[i]
        try:
            i = kinds.index(TokenType.R_PAREN, kinds.index(TokenType.ALIAS, i))
        except ValueError:
            return
        # Postgres: SEARCH ... SET column, and CYCLE ... USING column.
        for clause, keyword in (("SEARCH", TokenType.SET), ("CYCLE", TokenType.USING)):
            if keyword in kinds[i:-1] and outline[i + 1].text.upper() == clause:
                i = kinds.index(keyword, i) + 1
        yield _CTE(name.text, sql[name.start : name.end + 1], outline[i].end + 1)
        if kinds[i + 1 : i + 2] != [TokenType.COMMA]:
            return
        i += 2


def _outside_parentheses(tokens: list[Token]) -> Iterator[Token]:
    """Yield the top-level tokens, each parenthesised group as just its closing one."""
    depth = 0
    for token in tokens:
        depth += (token.token_type is TokenType.L_PAREN) - (token.token_type is TokenType.R_PAREN)
        if depth < 0:
            return
        if depth == 0:
            yield token
