"""The Chips server on this machine, if there is one."""

import ipaddress
import json
import os
import socket
from pathlib import Path
from urllib.parse import urlsplit


def config_home() -> Path:
    """Where Chips's own tools keep their files."""
    if own := os.environ.get("CHIPS_CONFIG_HOME"):
        return Path(own)
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "chips"


def server_url() -> str | None:
    """The address that `chips up` left here."""
    try:
        url = json.loads((config_home() / "server.json").read_bytes())["url"]
        return url.rstrip("/") if urlsplit(url).hostname else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def steady(url: str) -> str:
    """`url`, or the server's loopback address if `url` is another of this machine's.

    A link names the machine's address on its Wi-Fi, which changes with the network.
    """
    here = server_url()
    if here is None:
        return url
    given, local = urlsplit(url), urlsplit(here)
    try:
        same_port = given.scheme == local.scheme == "http" and given.port == local.port
    except ValueError:
        return url
    return here if same_port and _is_this_machine(given.hostname or "") else url


def _is_this_machine(host: str) -> bool:
    if host in ("localhost", socket.gethostname().lower()):
        return True
    try:
        family = socket.AF_INET if ipaddress.ip_address(host).version == 4 else socket.AF_INET6
        # Only an address of this machine can be bound. Nothing is sent or listened for.
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((host, 0))
    except (ValueError, OSError):
        return False
    return True
