"""How a name must be written in a dialect's SQL."""

import re

from sqlglot import Dialect, exp

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# sqlglot lists reserved words for only some dialects. Quoting one too many does no harm.
_RESERVED = frozenset(
    {
        *Dialect.get_or_raise("duckdb").generator_class.RESERVED_KEYWORDS,
        *Dialect.get_or_raise("redshift").generator_class.RESERVED_KEYWORDS,
        *("anti", "asof", "at", "by", "collation", "concurrently", "current_schema", "describe"),
        *("glob", "lambda", "pivot", "pivot_longer", "pivot_wider", "positional", "qualify"),
        *("semi", "show", "summarize", "system_user", "tablesample", "unpack", "unpivot"),
    }
)


def spell(name: str, dialect: str) -> str:
    """Return a name that the warehouse reported, in quotes if it needs them."""
    rules = Dialect.get_or_raise(dialect)
    quoted = (
        not _PLAIN.fullmatch(name)
        or rules.case_sensitive(name)
        or name.lower() in _RESERVED
        or name.lower() in rules.generator_class.RESERVED_KEYWORDS
    )
    return exp.to_identifier(name, quoted=quoted).sql(rules)
