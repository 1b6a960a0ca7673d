"""The Node bridge's login service. It has the same name as ours, and a `node` command inside."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

LABEL = "chat.chips.hermes"
# From keep, or written by a person for this bridge.
_OURS = re.compile(rb"--service\b|chips-hermes\W+(?:string>\s*<string>)?start\b")


@dataclass(frozen=True)
class NodeService:
    file: Path
    chips_url: str | None

    def running(self) -> bool:
        launchd = self.file.suffix == ".plist"
        command = (
            ["launchctl", "print", f"gui/{os.getuid()}/{LABEL}"]
            if launchd
            else ["systemctl", "--user", "is-active", self.file.name]
        )
        try:
            said = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=False
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
        # Either manager brings it back within seconds, so between two runs counts as running.
        return said.returncode == 0 or (not launchd and said.stdout.strip() == b"activating")


def find() -> NodeService | None:
    if sys.platform == "darwin":
        file = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
    else:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        file = config / "systemd" / "user" / f"{LABEL}.service"
    try:
        raw = file.read_bytes()
    except OSError:
        return None
    if _OURS.search(raw):
        return None
    return NodeService(file, _url_in_plist(raw) if file.suffix == ".plist" else _url_in_unit(raw))


def _url_in_plist(raw: bytes) -> str | None:
    import plistlib
    from xml.parsers.expat import ExpatError

    # The Node bridge's mark is a comment with "--" in it, which launchd allows and XML does not.
    try:
        job = plistlib.loads(re.sub(rb"<!--.*?-->", b"", raw, flags=re.DOTALL))
        return str(job["EnvironmentVariables"]["CHIPS_URL"])
    except (ValueError, LookupError, TypeError, ExpatError):
        return None


def _url_in_unit(raw: bytes) -> str | None:
    found = re.search(r'^Environment="?CHIPS_URL=([^"\s]+)', raw.decode(errors="replace"), re.M)
    return found[1].replace("%%", "%") if found else None
