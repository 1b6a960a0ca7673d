"""One Hermes profile, and how to reach it."""

from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_PORT = 8642


@dataclass(frozen=True)
class Profile:
    name: str
    gateway: str  # As in http://127.0.0.1:8642, with no slash at the end.
    url: str  # The base of its routes: `gateway`, or `gateway/p/<name>`.
    key: str = field(repr=False)
    key_source: str  # Where the key was read, for errors: "~/.hermes/.env".
    home: Path | None  # The profile's own files, if they are on this machine.
    gateway_home: Path | None  # The HERMES_HOME that its gateway runs in, likewise.
