"""Changes to the internals of dbt and its libraries that save time and alter no answer.

They apply only to the versions that they were checked against; any other runs stock. This
package imports nothing else of the worker's, so that the image can bake it in an early layer.
"""

import marshal

from dbtbox_worker.speedups import baked, imports, parsing, runtime, serializers, validation

_CHECKED = {
    "dbt-core": ("1.10.", "1.11.", "1.12."),
    "jinja2": ("3.1.",),
    "mashumaro": ("3.14", "3.15", "3.16", "3.17"),
}


def _is_checked() -> bool:
    from importlib import metadata

    return all(metadata.version(name).startswith(known) for name, known in _CHECKED.items())


def _enabled() -> bool:
    return baked.recall("checked", "", marshal, _is_checked)


def before_import() -> None:
    """Apply the speed-ups that must precede importing dbt, and import it."""
    if _enabled():
        baked.reuse_patterns()
        baked.reuse_generated_code()
        serializers.defer()
        runtime.skip_semaphore_tracking()
        imports.import_dbt()


def after_import() -> None:
    """Apply the speed-ups to dbt itself."""
    if _enabled():
        baked.reuse_schemas()
        baked.reuse_templates()
        validation.pass_plain_cases()
        parsing.skip_jinja_for_plain_text()
        parsing.keep_naming_macros()
        runtime.find_cycles_in_linear_time()
        runtime.skip_stack_inspection()
        runtime.write_json_in_one_piece()
