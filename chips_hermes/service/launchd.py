"""The service as a launchd agent."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from chips_hermes.errors import ServiceError
from chips_hermes.service.supervisor import LABEL, Supervisor, call, complaint

_NO_SUCH_DOMAIN, _NO_SUCH_SERVICE = 112, 113
_UNLOAD_DEADLINE = 45  # The plist gives the bridge 30 s to end.


class Launchd(Supervisor):
    name = "launchd"

    def __init__(self) -> None:
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{LABEL}"

    def require(self) -> None:
        probe = call("launchctl", "print", self._domain)
        if probe.returncode != 0:
            raise ServiceError(
                f"launchd has no desktop session for this user. {complaint(probe)}",
                "Log in at this Mac's screen (or by Screen Sharing) as this user, and try again "
                "without sudo. For a Mac with no screen, turn on automatic login.",
            )

    def pid(self) -> int | None:
        found = re.search(r"^\s*pid = (\d+)$", self._described() or "", re.MULTILINE)
        return int(found[1]) if found else None

    def restart(self) -> None:
        self._unload()
        call("launchctl", "enable", self._target)  # Only matters if it was once disabled.
        loaded = call("launchctl", "bootstrap", self._domain, str(self.file))
        if loaded.returncode != 0:
            raise ServiceError(
                complaint(loaded),
                "Allow chips-hermes-service in System Settings > General > Login Items, "
                "and try again.",
            )

    def stop(self) -> None:
        self._unload()

    def uninstall(self) -> None:
        self._unload()
        self.file.unlink(missing_ok=True)

    def _described(self) -> str | None:
        """None if it is not loaded."""
        result = call("launchctl", "print", self._target)
        if result.returncode in (_NO_SUCH_DOMAIN, _NO_SUCH_SERVICE):
            return None
        if result.returncode != 0:
            raise ServiceError(complaint(result), "Try again from Terminal, at this Mac's screen.")
        return result.stdout

    def _unload(self) -> None:
        if self._described() is None:
            return
        # `bootout` returns while the job is still ending, and `bootstrap` fails until it has.
        call("launchctl", "bootout", self._target)
        deadline = time.monotonic() + _UNLOAD_DEADLINE
        while self._described() is not None:
            if time.monotonic() > deadline:
                raise ServiceError(
                    f"launchd did not unload {LABEL} within {_UNLOAD_DEADLINE} s.",
                    f"Run: launchctl bootout {self._target}, and try again.",
                )
            time.sleep(0.2)

    def _fields(self, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        return {
            "command": "\n".join(f"    <string>{escape(word)}</string>" for word in command),
            "environment": "\n".join(
                f"    <key>{escape(name)}</key>\n    <string>{escape(value)}</string>"
                for name, value in environment.items()
            ),
        }
