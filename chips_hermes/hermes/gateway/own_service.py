"""Finds the service that `hermes gateway install` made for a home. All of this blocks."""

import os
import re
import shlex
from pathlib import Path

from chips_hermes.hermes.command import ask_tool

SYSTEM_UNITS = Path("/etc/systemd/system")
_UNITS = "hermes-gateway*.service"
_HOME_IN_UNIT = re.compile(r'^\s*Environment="?HERMES_HOME=(.*?)"?\s*$', re.MULTILINE)


def find(home: Path) -> Path | None:
    """Give its file. The name alone is no proof: every root home's service has the same one."""
    # 0.22 obeys XDG_CONFIG_HOME and 0.19 does not. Both prefer a user's unit to the system's.
    moved = os.environ.get("XDG_CONFIG_HOME", "").strip()
    files = [
        *Path.home().glob("Library/LaunchAgents/ai.hermes.gateway*.plist"),
        *(Path(moved).glob(f"systemd/user/{_UNITS}") if moved else ()),
        *Path.home().glob(f".config/systemd/user/{_UNITS}"),
        *SYSTEM_UNITS.glob(_UNITS),
    ]
    return next((file for file in files if _home_in(file) == home.resolve()), None)


def needs_root(file: Path) -> bool:
    """Say whether this user may neither start nor stop it."""
    return file.parent == SYSTEM_UNITS and os.geteuid() != 0


def as_root(file: Path, verb: str) -> str:
    """Give the command that starts, stops or restarts a system unit."""
    return f"sudo systemctl {verb} {shlex.quote(file.stem)}"


def is_on(file: Path) -> bool:
    """Say whether its supervisor is running a gateway, or is between two tries at one."""
    if file.suffix == ".plist":
        targets = (f"{domain}/{os.getuid()}/{file.stem}" for domain in ("gui", "user"))
        return any(ask_tool(["launchctl", "print", target]).code == 0 for target in targets)
    manager = "--system" if file.parent == SYSTEM_UNITS else "--user"
    state = ask_tool(["systemctl", manager, "is-active", file.name]).output.strip()
    return state in ("active", "activating", "deactivating")


def _home_in(file: Path) -> Path | None:
    import plistlib
    from xml.parsers.expat import ExpatError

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
