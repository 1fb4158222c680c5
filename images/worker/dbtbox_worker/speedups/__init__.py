"""Changes to the internals of dbt and its libraries that save time and alter no answer.

They apply only to the versions that they were checked against; any other runs stock. This
package imports nothing else of the worker's, so that the image can bake it in an early layer.
"""

from importlib import metadata

from dbtbox_worker.speedups import baked, runtime, serializers

_CHECKED = {
    "dbt-core": ("1.10.", "1.11.", "1.12."),
    "jinja2": ("3.1.",),
    "mashumaro": ("3.14", "3.15", "3.16", "3.17"),
}
_enabled = all(metadata.version(name).startswith(known) for name, known in _CHECKED.items())


def before_import() -> None:
    """Apply the speed-ups that must precede importing dbt."""
    if _enabled:
        baked.reuse_generated_code()
        serializers.defer()
        runtime.skip_semaphore_tracking()


def after_import() -> None:
    """Apply the speed-ups to dbt itself."""
    if _enabled:
        baked.reuse_schemas()
        baked.reuse_templates()
        runtime.find_cycles_in_linear_time()
        runtime.skip_stack_inspection()
