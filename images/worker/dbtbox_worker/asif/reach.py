"""Which templates an edit of macros or vars could render differently.

dbt sees only the calls that a parse makes, so this goes by names in the text. It errs towards yes.
"""

import re
from functools import cache
from typing import Any

from dbtbox_worker.asif import base, code
from dbtbox_worker.project import Project

# A name that is called, passed or quoted. Jinja's own words are no macro's.
_NAME = re.compile(r"""(\w+)\s*\(|['"](\w+)['"]|[=(,.]\s*(\w+)""")
_COMPUTED = re.compile(r"\b(context\s*(\[|\.get)|render\s*\()")
_GRAPH = re.compile(r"\bgraph\s*[.\[]")


class Reach:
    """What differs between a project and its base, besides their nodes."""

    def __init__(self, project: Project, past: Project) -> None:
        self._project = project
        now, then = project.manifest.macros, past.manifest.macros
        self.macros = [
            (now.get(i) or then[i])
            for i in sorted(now.keys() | then.keys())
            if i not in now or i not in then or now[i].macro_sql != then[i].macro_sql
        ]
        self._names = {called(macro) for macro in self.macros}
        if base.has_files(project, past):
            if code.project_vars(project) != code.project_vars(past):
                self._names.add("var")
            if project.config.dispatch != past.config.dispatch:
                self._names.add("dispatch")
        self.is_edited = bool(self._names)
        self._names |= {called(macro) for macro in now.values() if _GRAPH.search(macro.macro_sql)}
        self._edited_only = self.spread({called(macro) for macro in self.macros})
        self._names = self.spread(self._names)

    def renders(self, text: str) -> bool:
        """Report whether a template could give other text, with the same nodes above it."""
        computed = self.is_edited and _COMPUTED.search(text)
        return bool(computed or _GRAPH.search(text) or self._names & names_in(text))

    def calls_edited(self, text: str) -> bool:
        """Report whether a template may call a macro that was edited."""
        return bool(self._edited_only & names_in(text))

    def builds(self, node: Any) -> bool:
        """Report whether a node's materialization was edited, or may call a macro that was."""
        prefix = f"materialization_{node.config.materialized}_"
        return any(name.startswith(prefix) for name in self._edited_only)

    def spread(self, names: set[str]) -> set[str]:
        """Return these macros' names, and those of all that may call them."""
        if not names:
            return names
        macros = self._project.manifest.macros.values()
        pending = [(called(macro), names_in(macro.macro_sql)) for macro in macros]
        while callers := {name for name, uses in pending if name not in names and uses & names}:
            names = names | callers
        return names


def text_of(node: Any) -> str:
    """Return all that dbt renders to compile a node."""
    arguments = getattr(getattr(node, "test_metadata", None), "kwargs", "")
    return f"{getattr(node, 'raw_code', '')} {arguments}"


def called(macro: Any) -> str:
    """Return the name by which a macro is called: concat, for postgres__concat."""
    return str(macro.name.partition("__")[2] or macro.name)


@cache  # each spread reads every macro
def names_in(text: str) -> frozenset[str]:
    """Return the names of the macros that a template may call."""
    words = frozenset("".join(groups) for groups in _NAME.findall(text))
    return words | {word.partition("__")[2] for word in words if "__" in word}
