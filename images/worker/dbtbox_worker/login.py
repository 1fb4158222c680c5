"""A warehouse's login, in a container that the host grants one."""

import base64
import importlib
import json
import os
from pathlib import Path

from dbtbox_worker import identity, tunnel
from dbtbox_worker.link import Json, Link

# The credentials that this container has come by since it received its login. They are masked.
secrets: list[str] = []


def receive(link: Link) -> tuple[Json, str]:
    """Open the way to the login's hosts. Return its profile entry, and the proxy's URL."""
    with link.dial("login") as stream, stream.makefile("rb") as message:
        login = json.load(message)
    for name, content in login["keys"].items():
        os.makedirs(login["key_dir"], exist_ok=True)
        Path(login["key_dir"], name).write_bytes(base64.b64decode(content))
    # Snowflake's driver would look for each cloud's metadata service.
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    tunnel.forward(link, [host for host in login["hosts"] if not host.startswith("*")])
    proxy = tunnel.open_proxy(link)
    tunnel.trust(login["authorities"])
    if login["from_host"]:
        hooks = importlib.import_module(f"{identity.__name__}.{login['profile']['type']}")
        hooks.install(identity.Host(link, secrets, login["resumes"]))
    return login["profile"], proxy
