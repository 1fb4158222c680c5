"""Work that dbt's parser repeats for each node or each text, to the same end."""

import functools
from collections import UserDict
from collections.abc import Callable
from typing import Any


class _Renderings(dict[str, Any]):
    """dbt's cache for text that has no Jinja. Rendering would change only its line ends."""

    def __contains__(self, text: object) -> bool:
        one_line = type(text) is str and "\n" not in text and "\r" not in text
        return one_line or super().__contains__(text)

    def __missing__(self, text: str) -> str:
        return text


class _Context(UserDict[str, Any]):
    """A template's context that is made when it is first read."""

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._make = make

    @functools.cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        return self._make()


def skip_jinja_for_plain_text() -> None:
    """Don't compile plain text, search it for `doc()` or make a context to render it in."""
    from dbt.clients import jinja
    from dbt.parser import manifest as parsing

    stock_blocks, stock_context = parsing._get_doc_blocks, parsing.generate_runtime_docs_context

    def doc_blocks(text: Any, *args: Any) -> Any:
        return [] if type(text) is str and "{" not in text else stock_blocks(text, *args)

    def context(*args: Any) -> _Context:
        return _Context(lambda: stock_context(*args))

    jinja._render_cache = _Renderings()
    parsing._get_doc_blocks, parsing.generate_runtime_docs_context = doc_blocks, context


def keep_naming_macros() -> None:
    """Look up and set up `generate_schema_name` and its like once a parser, not once a node."""
    from dbt.parser.base import RelationUpdate

    stock = RelationUpdate.__init__

    def set_up(update: Any, *args: Any, **kwargs: Any) -> None:
        stock(update, *args, **kwargs)
        for macro in (update.default_updater, *update.package_updaters.values()):
            adapter = _kept(macro).context["adapter"]
            adapter.dispatch = _keeping(adapter.dispatch)

    RelationUpdate.__init__ = set_up


def _kept(macro: Any) -> Any:
    macro.get_macro = functools.cache(macro.get_macro)
    return macro


def _keeping(stock: Callable[..., Any]) -> Callable[..., Any]:
    kept = functools.cache(lambda *names: _kept(stock(*names)))

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        plain = not kwargs and all(type(each) is str for each in args)
        return kept(*args) if plain else stock(*args, **kwargs)

    return dispatch
