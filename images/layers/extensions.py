"""Installs the DuckDB extensions that extensions.txt lists, since a job has no network."""

import importlib.util
import sys
from pathlib import Path

BUILD = Path(__file__).parent
DESTINATION = Path("/opt/dbtbox/duckdb_extensions")


def source(name: str, repository: str) -> str:
    """Returns what to hand to INSTALL: the name, or in an air-gapped build its file."""
    wheels = BUILD / "wheels"
    if not wheels.is_dir():
        return f'"{name}" from {repository}' if repository else f'"{name}"'
    file = wheels / f"{name}.duckdb_extension"
    if not file.is_file():
        sys.exit(f"error: the wheel folder has no {file.name}: download it into that folder")
    return f"'{file}'"


def install(wanted: list[str]) -> None:
    """Installs each NAME or REPOSITORY/NAME."""
    import duckdb

    db = duckdb.connect(config={"extension_directory": str(DESTINATION)})
    known = db.sql("select extension_name, aliases, installed from duckdb_extensions()").fetchall()
    names = {alias: name for name, aliases, _ in known for alias in aliases}
    built_in = {name for name, _, installed in known if installed}
    for each in wanted:
        repository, _, name = each.rpartition("/")
        if (name := names.get(name, name)) in built_in:
            continue
        print(f"Installing the DuckDB extension {name}", flush=True)
        try:
            db.execute(f"install {source(name, repository)}")
            db.load_extension(name)  # Checks its signature and version now, not in a job.
        except duckdb.Error as err:
            hint = "" if repository else f" (a community extension is written community/{name})"
            sys.exit(f"error: the DuckDB extension {name} could not be installed{hint}: {err}")

    # A job's INSTALL does nothing if it finds a file with no record of another origin. Otherwise it
    # would download even an extension that is built in.
    [(version, platform)] = db.sql(
        "select library_version, platform from pragma_version(), pragma_platform()"
    ).fetchall()
    folder = DESTINATION / version / platform
    folder.mkdir(parents=True, exist_ok=True)
    for name in built_in:
        (folder / f"{name}.duckdb_extension").touch()
    for record in folder.glob("*.info"):
        record.unlink()


if __name__ == "__main__":
    DESTINATION.mkdir()
    listed = (BUILD / "extensions.txt").read_text().split()
    if listed or importlib.util.find_spec("duckdb"):  # An image for another warehouse may lack it.
        install(listed)
