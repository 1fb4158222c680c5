"""Changes to dbt's internals that save time and alter no answer.

Each applies only to the versions that it was checked against; any other runs stock.
"""

from typing import Any

_CHECKED_DBT = ("1.10.", "1.11.", "1.12.")


def before_import() -> None:
    """Apply the speed-ups that must precede importing dbt."""


def after_import() -> None:
    """Apply the speed-ups to dbt itself."""
    from dbt.version import __version__

    if __version__.startswith(_CHECKED_DBT):
        _find_cycles_in_linear_time()


def _find_cycles_in_linear_time() -> None:
    """Search for a cycle, which takes seconds on a large graph, only if there is one."""
    import networkx
    from dbt.compilation import Linker

    stock = Linker.find_cycles

    def find_cycles(linker: Any) -> Any:
        return None if networkx.is_directed_acyclic_graph(linker.graph) else stock(linker)

    Linker.find_cycles = find_cycles
