"""Work that dbt does at run time and that a throwaway process can do without."""

import types
from multiprocessing import resource_tracker
from typing import Any


def find_cycles_in_linear_time() -> None:
    """Search for a cycle, which takes seconds on a large graph, only if there is one."""
    from dbt.compilation import Linker

    stock = Linker.find_cycles

    def find_cycles(linker: Any) -> Any:
        import networkx

        return None if networkx.is_directed_acyclic_graph(linker.graph) else stock(linker)

    Linker.find_cycles = find_cycles


def skip_stack_inspection() -> None:
    """Keep dbt from reading every frame's source to label a behaviour flag's warning."""
    import sys

    from dbt_common import behavior_flags

    def default_source() -> str:
        frame: Any = sys._getframe(1)
        while frame.f_globals["__name__"] == behavior_flags.__name__:
            frame = frame.f_back
        return str(frame.f_globals["__name__"])

    behavior_flags.BehaviorFlagRendered._default_source = staticmethod(default_source)


def skip_semaphore_tracking() -> None:
    """Don't start a second Python to clean up dbt's locks. They go with the container."""
    tracker: Any = resource_tracker
    tracker.register = tracker.unregister = lambda *_: None


def write_json_in_one_piece() -> None:
    """Have dbt's artifacts encoded in C. `json.dump` does it in Python, to save memory."""
    import json

    from dbt_common.clients import system

    def dump(data: Any, file: Any, **options: Any) -> None:
        file.write(json.dumps(data, **options))

    system.json = types.SimpleNamespace(**vars(json) | {"dump": dump})
