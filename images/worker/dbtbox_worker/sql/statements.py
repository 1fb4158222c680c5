"""Points a query's tables at CTEs by editing its own text, so that the rest runs as written.

Only a tokenizer is used. It reads SQL that no parser but the warehouse's would, at any length.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

Key = tuple[str, ...]  # a table's name, in the letter case in which the warehouse compares it

_WORD = re.compile(r"[^\W\d][\w$-]*")
_CATALOGUE = re.compile(
    r"information_schema|pg_(catalog|class|attribute|tables|views)|duckdb_(columns|tables|views)"
    r"|pragma_table_info|query_table|__tables__|\w+\$__partitions_summary__",
    re.IGNORECASE,
)
# BigQuery's projects have hyphens, with or without quotes, and some begin with a domain.
_HYPHENATED = re.compile(r"\b[a-zA-Z]\w*+(-\w++)+(?=\.)")
_BIGQUERY_PART = re.compile(r"[^:]*:[^.]*|[^.]+")
_KEYWORDS = re.compile(r"\w+(\s+\w+)+")
_OPERATOR = frozenset("+-*/<>=~!@#%^&|`?:")
_BEFORE_TABLE = frozenset({"FROM", "JOIN"})
# What can follow a table that has no alias. Nearly any other word can be an alias.
_AFTER_TABLE = re.compile(
    r"[),]|(ANTI|ASOF|CROSS|EXCEPT|FETCH|FULL|GROUP|HAVING|INNER|INTERSECT|JOIN|LEFT|LIMIT|NATURAL"
    r"|OFFSET|ON|ORDER|POSITIONAL|QUALIFY|RIGHT|SELECT|SEMI|TABLESAMPLE|UNION|USING|WHERE|WINDOW)\b",
    re.IGNORECASE,
)


class _Name(NamedTuple):
    """A dotted name, by the position of each part's token. In BigQuery, parts can share one."""

    parts: list[int]
    key: Key


def _matters(left: str, gap: str, right: str) -> bool:
    """Some operators and literals are one to the warehouse, and several tokens to sqlglot."""
    if left == right == "'":
        return "\n" in gap
    is_prefix = left.isalnum() and (right == "'" or right.isalnum())
    return not gap and (is_prefix or {left, right} <= _OPERATOR)


class Reader:
    """Reads SQL of one dialect. `database` is the one that a two-part table name is in."""

    def __init__(self, dialect: str, database: str) -> None:
        self._dialect = Dialect.get_or_raise(dialect)
        self._is_bigquery = dialect == "bigquery"
        self._database = self._fold(database, quoted=True)

    def key(self, relation: str) -> Key:
        """Return the key of a relation as dbt renders it."""
        names = list(self._names(relation, self._tokenize(relation)))
        key = names[0].key if len(names) == 1 else ()
        return (self._database, *key) if len(key) == 2 else key

    def split(self, sql: str) -> list[str]:
        """Return the statements of sql, without their semicolons."""
        if ";" not in sql:
            return [sql]
        statements, start, empty = [], 0, True
        for token in self._dialect.tokenize(sql):
            if token.token_type is not TokenType.SEMICOLON:
                empty = False
                continue
            if not empty:
                statements.append(sql[start : token.start])
            start, empty = token.end + 1, True
        return statements if empty else [*statements, sql[start:]]

    def has_semicolon(self, sql: str) -> bool:
        """Report whether sql has one outside its strings and comments."""
        return any(t.token_type is TokenType.SEMICOLON for t in self._dialect.tokenize(sql))

    def escapes_brackets(self, sql: str) -> bool:
        """Report whether sql, put in brackets, would do more than fill them."""
        steps = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
        try:
            tokens = self._dialect.tokenize(sql)
        except TokenError:
            return True
        depths = [0, *itertools.accumulate(steps.get(token.token_type, 0) for token in tokens)]
        return min(depths) < 0 or depths[-1] > 0 or self.has_semicolon(sql)

    def words(self, sql: str) -> list[str]:
        """Return sql without its comments and layout. Texts with the same words mean the same."""
        words: list[str] = []
        end = -1
        for token in self._dialect.tokenize(sql):
            text, gap = sql[token.start : token.end + 1], sql[end + 1 : token.start]
            if _KEYWORDS.fullmatch(text):  # such as `group by`
                words += text.split()
            elif words and _matters(words[-1][-1:], gap, text[:1]):
                words[-1] += ("\n" if gap else "") + text
            else:
                words.append(text)
            end = token.end
        return words

    def reads_catalogue(self, sql: str) -> bool:
        """Report whether sql looks tables up by name, which no CTE can stand in for."""
        return bool(_CATALOGUE.search(sql)) and any(
            any(map(_CATALOGUE.fullmatch, token.text.split(".")))
            for token in self._dialect.tokenize(sql)
            if token.token_type is not TokenType.STRING
        )

    def redirect(self, sql: str, name_for: Callable[[Key], str | None]) -> str:
        """Replace each qualified table name for which name_for gives another."""
        tokens = self._tokenize(sql)
        names = list(self._names(sql, tokens))
        tables = [table for name in names if (table := self._as_table(tokens, name))]
        first_parts = {name.key[0].lower() for name in names}
        keys = {table.key for table in tables}

        def text(index: int) -> str:
            return sql[tokens[index].start : tokens[index].end + 1] if index < len(tokens) else ")"

        pieces, done = [], 0
        for table in tables:
            if not (new := name_for(table.key)):
                continue
            first, last, short = table.parts[0], table.parts[-1], table.key[-1]
            # `select rides.id from db.main.rides` needs the table to keep its own name.
            if short.lower() in first_parts and sum(key[-1] == short for key in keys) == 1:
                alias = f"`{short}`" if self._is_bigquery else text(last)
                in_from = first > 0 and text(first - 1).upper() in {*_BEFORE_TABLE, ",", "("}
                if text(last + 1) == ".":
                    new = alias
                elif in_from and _AFTER_TABLE.match(text(last + 1)):
                    new += f" as {alias}"
            space = "" if sql[tokens[first].start - 1].isspace() else " "
            pieces += [sql[done : tokens[first].start], space + new]
            done = tokens[last].end + 1
        return "".join([*pieces, sql[done:]])

    def prepend(self, sql: str, ctes: list[tuple[str, str]]) -> str:
        """Put CTEs, each a name and a query, ahead of a statement's own."""
        if not ctes:
            return sql
        text = ",\n".join(f"{name} as (\n{query}\n)" for name, query in ctes)
        match self._dialect.tokenize(sql):
            case [first, second, *_] if first.token_type is TokenType.WITH:
                at = (second if second.token_type is TokenType.RECURSIVE else first).end + 1
                return f"{sql[:at]} {text},\n{sql[at:]}"
            case [first, *_] if first.token_type is not TokenType.SELECT:
                return f"with {text}\nselect * from (\n{sql}\n) as __dbtbox_query"
        return f"with {text}\n{sql}"

    def _as_table(self, tokens: list[Token], name: _Name) -> _Name | None:
        if len(name.parts) >= 3:
            return _Name(name.parts[:3], name.key[:3])
        # Elsewhere, two parts are an alias and a column.
        before = tokens[name.parts[0] - 1].text.upper() if name.parts[0] else ""
        if len(name.parts) == 2 and before in _BEFORE_TABLE:
            return _Name(name.parts, (self._database, *name.key))
        return None

    def _tokenize(self, sql: str) -> list[Token]:
        if self._is_bigquery:
            sql = _HYPHENATED.sub(lambda name: name[0].replace("-", "_"), sql)
        return self._dialect.tokenize(sql)

    def _names(self, sql: str, tokens: list[Token]) -> Iterator[_Name]:
        def is_part(i: int) -> bool:
            return i < len(tokens) and (
                tokens[i].token_type is TokenType.IDENTIFIER
                or bool(_WORD.fullmatch(sql, tokens[i].start, tokens[i].end + 1))
            )

        i = 0
        while i < len(tokens):
            if is_part(i):
                parts = [i]
                while is_part(i + 2) and tokens[i + 1].token_type is TokenType.DOT:
                    parts.append(i := i + 2)
                found = [(p, part) for p in parts for part in self._parts(sql, tokens[p])]
                yield _Name([p for p, _ in found], tuple(part for _, part in found))
            i += 1

    def _parts(self, sql: str, token: Token) -> list[str]:
        if self._is_bigquery:
            return _BIGQUERY_PART.findall(sql[token.start : token.end + 1].strip("`")) or [""]
        return [self._fold(token.text, token.token_type is TokenType.IDENTIFIER)]

    def _fold(self, text: str, quoted: bool) -> str:
        if self._is_bigquery:  # whose datasets and tables differ by case
            return text
        return self._dialect.normalize_identifier(exp.Identifier(this=text, quoted=quoted)).name
