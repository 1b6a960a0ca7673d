"""Finds the service that `hermes gateway install` made for a home."""

import plistlib
import re
from pathlib import Path
from xml.parsers.expat import ExpatError

_HOME_IN_UNIT = re.compile(r'^\s*Environment="?HERMES_HOME=(.*?)"?\s*$', re.MULTILINE)


def find(home: Path) -> Path | None:
    """The name alone is no proof: Hermes gives every root home's service the same one."""
    files = [
        *Path.home().glob("Library/LaunchAgents/ai.hermes.gateway*.plist"),
        *Path.home().glob(".config/systemd/user/hermes-gateway*.service"),
        *Path("/etc/systemd/system").glob("hermes-gateway*.service"),
    ]
    return next((file for file in files if _home_in(file) == home.resolve()), None)


def _home_in(file: Path) -> Path | None:
    try:
        if file.suffix == ".plist":
            variables = plistlib.loads(file.read_bytes()).get("EnvironmentVariables", {})
            named = variables.get("HERMES_HOME")
        else:
            found = _HOME_IN_UNIT.search(file.read_text(errors="replace"))
            named = found and found[1]
        return Path(named or Path.home() / ".hermes").resolve()
    except (OSError, ValueError, ExpatError, AttributeError):
        return None
