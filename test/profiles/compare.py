"""Prints the share of real profiles' targets that dbtbox reads as dbt does.

Usage: compare.py READER FOLDER. Each FOLDER/GROUP/NAME.yml is a profiles.yml. A variable with no
default, or an empty one, is given a value, and each key file is replaced by one that exists. It
fails if a target or a random template is read differently; a refusal is listed, and lowers the
share.
"""

import argparse
import copy
import dataclasses
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import templates
import yaml
from dbt.adapters.factory import load_plugin
from dbt.config.profile import Profile, read_profile
from dbt.config.renderer import ProfileRenderer
from dbt.flags import set_flags
from dbt_common.context import set_invocation_context
from dbt_common.events.event_manager_client import cleanup_event_logger

from dbtbox_worker import profile as worker

Json = dict[str, Any]

_ADAPTERS = ("bigquery", "databricks", "duckdb", "postgres", "redshift", "snowflake")
_FILES = ("keyfile", "private_key_path", "sslcert", "sslkey", "sslrootcert")
# The values of variables that have no default, by the line that reads them.
_VALUES = {
    r"port|threads|timeout|retries|as_number|\| *int": "5432",
    r"as_bool": "True",
    r"keyfile_json.*as_native": "{'private_key': 'k'}",
    r"method": "oauth",
    r"authenticator": "snowflake",
    r"sslmode": "require",
    r"": "word",
}
_POSTGRES = ("Host", "Port", "SSLMode", "SSLCert", "SSLKey", "SSLRootCert")


class Reader:
    """dbtbox's side: the program in main.go."""

    def __init__(self, path: str) -> None:
        self._process = subprocess.Popen(
            [path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def ask(self, **request: Any) -> Json:
        """Return a value or an error."""
        assert self._process.stdin
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin)
        reply: Json = json.loads(self._process.stdout.readline())
        return reply


def _needed(text: str, function: str) -> dict[str, str]:
    return {
        name: next(value for mark, value in _VALUES.items() if re.search(mark, line))
        for line in text.splitlines()
        for name in re.findall(
            rf"""\b{function}\(\s*['"]+(\w+)['"]+\s*(?:,\s*(?:''|"")\s*)?\)""", line
        )
    }


def _as_dbt(folder: Path, name: str, target: str, cli_vars: Json) -> Json:
    raw = copy.deepcopy(read_profile(str(folder)))
    read = Profile.from_raw_profiles(raw, name, ProfileRenderer(cli_vars), target)
    fields = read.credentials.to_dict() | {"threads": read.threads}
    return {key: value for key, value in fields.items() if not key.startswith("_")}


def _entry(reading: Json) -> Json:
    """Put together the parts into which dbtbox splits a target."""
    fields: Json = reading.get("login") or reading["public"]
    if login := reading["postgres"]:
        fields |= {key.lower(): login[key] for key in _POSTGRES if login[key]}
        fields |= {"user": login["User"], "password": reading["password"]}
    if database := reading["duckdb"]:
        fields["path"] = database["Path"] or ":memory:"
    if database := database or reading.get("local"):
        fields |= {"module_paths": database["ModulePaths"]} if database["ModulePaths"] else {}
        attach = [
            a["Fields"] | {"path": a["Path"] or ":memory:", "read_only": a["ReadOnly"]}
            for a in database["Attach"] or []
        ] + fields.get("attach", [])
        fields |= {"attach": attach} if attach else {}
    return fields


def _comparable(fields: Json, scratch: Path) -> Json:
    """Leave out what dbtbox changes on purpose: paths on the host, and Databricks' downloads."""
    for database in [fields, *(fields.get("attach") or [])]:
        if ":" not in (path := database.get("path", ":")):
            database["path"] = (scratch / "project" / path.replace("~", str(scratch))).resolve()
    (fields.get("attach") or []).sort(key=lambda database: str(database["path"]))
    for key in ("temp_directory", "extension_directory", "home_directory", "secret_directory"):
        for options in ("config_options", "settings"):
            (fields.get(options) or {}).pop(key, None)
    for key in ("use_cloud_fetch", "enable_telemetry"):
        (fields.get("connection_parameters") or {}).pop(key, None)
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _verdicts(reader: Reader, text: str, scratch: Path) -> Iterator[tuple[str, str]]:
    for key in _FILES:
        text = re.sub(rf"(?m)^( +{key}): +\S.*", rf"\1: {scratch / key}", text)
    (scratch / "profiles.yml").write_text(text)
    env, cli_vars = _needed(text, "env_var"), _needed(text, "var")
    set_invocation_context(env)
    try:
        targets = [
            (name, target, fields["type"])
            for name, profile in read_profile(str(scratch)).items()
            for target, fields in (profile.get("outputs") or {}).items()
        ]
    except Exception:
        yield "files that dbt can't read", ""
        return
    for name, target, adapter in targets:
        if adapter not in _ADAPTERS:
            yield "of other adapters", ""
            continue
        try:
            theirs = _comparable(_as_dbt(scratch, name, target, cli_vars), scratch)
        except Exception:
            yield "that dbt refuses", ""
            continue
        where = {"project": str(scratch / "project"), "profiles": str(scratch)}
        reply = reader.ask(**where, profile=name, target=target, env=env, vars=json.dumps(cli_vars))
        if "error" in reply:
            yield "refused", f"{target} ({adapter}): {reply['error'].split('.yml: ', 1)[-1]}"
            continue
        worker.write(str(scratch / "job"), name, target, _entry(reply["value"]))
        ours = _comparable(_as_dbt(scratch / "job", name, target, {}), scratch)
        keys = sorted(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key))
        yield ("differ", f"{target} ({adapter}): {keys}") if keys else ("agree", "")


def targets_agree(reader: Reader, group: Path, scratch: Path) -> bool:
    """Report on one folder of profiles."""
    counts, files = Counter[str](), sorted(group.glob("*.yml"))
    for file in files:
        for verdict, detail in _verdicts(reader, file.read_text(), scratch):
            counts[verdict] += 1
            if detail:
                print(f"  {verdict}: {file.stem}, {detail}")
    total = counts["agree"] + counts["refused"] + counts["differ"]
    print(f"{group.name}: {len(files)} files; {counts['agree']} of {total} agree. {dict(counts)}\n")
    return total > 0 and not counts["differ"]


def no_key_is_dropped(reader: Reader, scratch: Path) -> bool:
    """Check that dbtbox calls no key ignored that an adapter reads."""
    dropped = []
    for adapter in _ADAPTERS:
        keys = [f.name for f in dataclasses.fields(load_plugin(adapter)) if f.name[0] != "_"]
        target = {"type": adapter} | dict.fromkeys(keys)
        (scratch / "profiles.yml").write_text(yaml.dump({"p": {"outputs": {"t": target}}}))
        where = {"project": str(scratch / "project"), "profiles": str(scratch)}
        warnings = reader.ask(**where, profile="p", target="t", warnings=True)["value"] or []
        dropped += [warning for warning in warnings if " ignores " in warning]
    print(f"keys that an adapter reads and dbtbox drops: {dropped}")
    return not dropped


def templates_agree(reader: Reader) -> bool:
    """Report on random templates."""
    set_invocation_context(templates.ENV)
    counts, renderer = Counter[str](), ProfileRenderer({})
    for text in templates.sample(10_000):
        reply = reader.ask(template=text, env=templates.ENV)
        try:
            theirs = renderer.render_value(text)
            json.dumps(theirs)  # it fails on what no credentials class would take
        except Exception:
            counts["that dbt refuses"] += 1
            continue
        ours = reply.get("value")
        same = ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)
        verdict = "refused" if "error" in reply else "agree" if same else "differ"
        counts[verdict] += 1
        if verdict == "differ":
            print(f"  differ: {text!r} gave {ours!r}, and dbt {theirs!r}")
    print(f"random templates: {dict(counts)}")
    return not counts["differ"]


def main(reader: Reader, folder: Path, scratch: Path) -> bool:
    """Run each comparison."""
    set_flags(argparse.Namespace(LOG_CACHE_EVENTS=False))
    cleanup_event_logger()
    (scratch / "project").mkdir()
    for key in _FILES:
        (scratch / key).write_text("{}")
    groups = [targets_agree(reader, g, scratch) for g in sorted(folder.iterdir()) if g.is_dir()]
    return all([bool(groups), *groups, no_key_is_dropped(reader, scratch), templates_agree(reader)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if not main(Reader(sys.argv[1]), Path(sys.argv[2]), Path(temporary).resolve()):
            sys.exit("dbtbox must read each target and template as dbt does, or refuse it.")
