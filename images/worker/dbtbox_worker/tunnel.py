"""The way to other hosts. The host decides which; this only leads libraries to it."""

import os
import re
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import certifi

from dbtbox_worker.link import Link


def open_proxy(link: Link) -> str:
    """Send HTTP clients, and the programs that we start, to the host's proxy. Return its URL."""
    url = f"http://127.0.0.1:{link.listen('proxy', 0)}"
    for name in ("http_proxy", "https_proxy"):
        os.environ[name] = os.environ[name.upper()] = url
    for name in ("no_proxy", "all_proxy"):
        os.environ.pop(name, None)
        os.environ.pop(name.upper(), None)
    return url


def trust(authorities: str) -> None:
    """Have requests, OpenSSL and git trust these certificates, besides those that they did."""
    if not authorities:
        return
    stock = (Path(certifi.where()), Path("/etc/ssl/certs/ca-certificates.crt"))
    with tempfile.NamedTemporaryFile(suffix=".pem", delete=False) as bundle:
        parts = [authorities.encode(), *(file.read_bytes() for file in stock if file.exists())]
        bundle.write(b"\n".join(parts))
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        os.environ[name] = bundle.name


def forward(link: Link, addresses: list[str]) -> None:
    """Carry connections to each "host:port", for Python drivers that know of no proxy.

    The driver keeps the host's real name, so it still checks the certificate against that.
    """
    # An address has brackets around an IPv6 literal, and a look-up has none.
    ports = {re.sub(r"[][]", "", each): link.listen(f"tcp:{each}", 0) for each in addresses}
    stock = socket.getaddrinfo

    def resolve(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        if local := ports.get(f"{host}:{port}".lower()):
            host, port = "127.0.0.1", local
        return stock(host, port, *args, **kwargs)

    socket.getaddrinfo = resolve
    if len(addresses) == 1:
        # libpq looks names up by itself, but can be given an address to use with the real port.
        with suppress(OSError):  # a port that is taken, or only root's
            link.listen(f"tcp:{addresses[0]}", int(addresses[0].rpartition(":")[2]))
            os.environ["PGHOSTADDR"] = "127.0.0.1"
