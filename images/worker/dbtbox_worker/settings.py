"""The options that dbt's commands get."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from click import UsageError
from dbt.cli.exceptions import DbtUsageException
from dbt.cli.main import cli
from dbt.version import __version__ as dbt_version

from dbtbox_worker.errors import JobError

# Whatever is left unset here, the project's `flags:` can set.
_FIXED_OPTIONS = (
    "--log-level=none",
    "--log-level-file=none",
    "--no-use-colors",
    "--no-debug",
    "--no-send-anonymous-usage-stats",
    "--no-use-v2-parser",  # it names a command to run
    "--no-hints-enabled",
    "--partial-parse",
)


@dataclass(frozen=True)
class Settings:
    """Where a project and dbt's own files are, and the vars to read it with."""

    project_dir: str
    profiles_dir: str
    target_dir: str
    vars: str  # YAML
    profile: str = ""  # it wins over the one that dbt_project.yml names
    passed: tuple[str, ...] = ()  # a person's options, which win over ours

    def has(self, option: str) -> bool:
        """Report whether the person gave an option."""
        return any(each.partition("=")[0] == option for each in self.passed)

    def options(self, command: Any) -> list[str]:
        """Return the options for a click command, less those that it lacks."""
        options = (
            *_FIXED_OPTIONS,
            f"--project-dir={self.project_dir}",
            f"--profiles-dir={self.profiles_dir}",
            f"--target-path={self.target_dir}",
            f"--log-path={self.profiles_dir}",
            f"--vars={self.vars or '{}'}",
            *([f"--profile={self.profile}"] if self.profile else []),
            *self.passed,
        )
        known = options_of(command)
        return [option for option in options if option.partition("=")[0] in known]

    def check(self, name: str) -> None:
        """Refuse an option of the person's that one of this dbt's commands lacks."""
        names = {option.partition("=")[0] for option in self.passed}
        if lacking := sorted(names - options_of(click_command(name))):
            raise JobError(
                "invalid_params",
                f"`dbt {name}` has no {', '.join(lacking)} in dbt {dbt_version}.",
                "Leave it out, or choose a newer dbt with image.dbt_version.",
            )

    def context(self, name: str) -> Any:
        """Return the click context of one of dbt's commands, with our options."""
        command = click_command(name)
        with usage():
            return command.make_context(name.split()[-1], self.options(command))


def options_of(command: Any) -> set[str]:
    """Return every spelling of a click command's options."""
    return {opt for param in command.params for opt in param.opts + param.secondary_opts}


@contextmanager
def usage() -> Iterator[None]:
    """Tell a fault in the options from one in the project."""
    try:
        yield
    except UsageError as exc:
        raise JobError("invalid_params", exc.format_message()) from None
    except DbtUsageException as exc:
        raise JobError("invalid_params", str(exc)) from None


def click_command(name: str) -> Any:
    """Return one of dbt's commands, such as "show" or "source freshness"."""
    command: Any = cli
    for word in name.split():
        command = command.commands[word]
    return command
