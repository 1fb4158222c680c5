"""Installs the DuckDB extensions that extensions.txt lists, since a job has no network."""

import sys
from pathlib import Path

BUILD = Path(__file__).parent
DESTINATION = Path("/opt/dbtbox/duckdb_extensions")


def source(name: str) -> str:
    """Returns what to hand to INSTALL: the name, or in an air-gapped build its file."""
    wheels = BUILD / "wheels"
    if not wheels.is_dir():
        return name
    file = wheels / f"{name}.duckdb_extension"
    if not file.is_file():
        sys.exit(f"error: the wheel folder has no {file.name}: download it into that folder")
    return str(file)


def install(names: list[str]) -> None:
    import duckdb  # An image for another warehouse may not have it.

    db = duckdb.connect(config={"extension_directory": str(DESTINATION)})
    built_in = db.sql("select extension_name from duckdb_extensions() where installed").fetchall()
    for name in names:
        if (name,) in built_in:
            continue
        print(f"Installing the DuckDB extension {name}", flush=True)
        try:
            db.install_extension(source(name))
            db.load_extension(name)  # Checks its signature and version now, not in a job.
        except duckdb.Error as err:
            sys.exit(f"error: the DuckDB extension {name} could not be installed: {err}")


if __name__ == "__main__":
    DESTINATION.mkdir()
    if wanted := (BUILD / "extensions.txt").read_text().split():
        install(wanted)
