"""The service as a launchd agent."""

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from chips_hermes.base.display import shown
from chips_hermes.errors import ServiceError
from chips_hermes.service.supervisor import LABEL, Supervisor, call, complaint

if TYPE_CHECKING:
    import psutil

_NOT_LOADED = (3, 112, 113, 125)  # No such process, domain or service; not in this domain.
_PASSING = 5  # "Input/output error", as while launchd still holds the job from before.
_TRIES, _PAUSE = 3, 1.0
_PRIVATE = ("Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")
_GRACE = 30  # The plist gives the job as long to end.
_UNLOAD_DEADLINE = 45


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
        bridge = self._bridge()
        return bridge.pid if bridge else None

    def restart(self) -> None:
        for tried in range(_TRIES):
            time.sleep(_PAUSE * tried)
            self._unload()
            call("launchctl", "enable", self._target)  # Only matters if it was once disabled.
            loaded = call("launchctl", "bootstrap", self._domain, str(self.file))
            if loaded.returncode == 0:
                return
            if loaded.returncode != _PASSING:
                break
        raise ServiceError(
            complaint(loaded),
            "Allow osascript or chips-hermes-service, whichever is listed, in System Settings > "
            "General > Login Items, and try again.",
        )

    def reaches_local_network(self) -> bool:
        with suppress(OSError):
            return b"/osascript</string>" in self.file.read_bytes()
        return False

    def denied(self, paths: Iterable[Path]) -> list[str]:
        private = [Path.home().resolve() / name for name in _PRIVATE] + [Path("/Volumes")]
        return [
            f"{shown(path)} is in {shown(folder)}, which macOS may keep from a login service "
            "without asking."
            for path in dict.fromkeys(paths)
            for folder in private
            # A Mac's disk usually ignores case.
            if Path(os.path.realpath(path).casefold()).is_relative_to(str(folder).casefold())
        ]

    def stop(self) -> None:
        self._unload()

    def uninstall(self) -> None:
        self._unload()
        self.file.unlink(missing_ok=True)

    def _described(self) -> str | None:
        """None if it is not loaded."""
        result = call("launchctl", "print", self._target)
        if result.returncode in _NOT_LOADED:
            return None
        if result.returncode != 0:
            raise ServiceError(complaint(result), "Try again from Terminal, at this Mac's screen.")
        return result.stdout

    def _bridge(self, described: str | None = None) -> "psutil.Process | None":
        """Find the job's process, or its child where the job is osascript."""
        import psutil

        described = described or self._described() or ""
        if found := re.search(r"^\s*pid = (\d+)$", described, re.MULTILINE):
            with suppress(psutil.Error):
                job = psutil.Process(int(found[1]))
                if re.search(r"^\s*program = .*/osascript$", described, re.MULTILINE):
                    return next(iter(job.children()), None)
                return job
        return None

    def _unload(self) -> None:
        if (described := self._described()) is None:
            return
        bridge = self._bridge(described)
        # `bootout` returns while the job is still ending, and `bootstrap` fails until it has.
        call("launchctl", "bootout", self._target)
        began = time.monotonic()
        while self._described() is not None:
            self._wait(began)
        # launchd waits only for its own process, and the bridge may be a child of that.
        while bridge and _end(bridge, force=time.monotonic() - began > _GRACE):
            self._wait(began)

    def _wait(self, began: float) -> None:
        if time.monotonic() - began > _UNLOAD_DEADLINE:
            raise ServiceError(
                f"launchd did not unload {LABEL} within {_UNLOAD_DEADLINE} s.",
                f"Run: launchctl bootout {self._target}, and try again.",
            )
        time.sleep(0.2)

    def _fields(self, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        return {
            "command": "\n".join(
                f"    <string>{escape(word, quote=False)}</string>" for word in _as_job(command)
            ),
            "environment": "\n".join(
                f"    <key>{escape(name)}</key>\n    <string>{escape(value)}</string>"
                for name, value in environment.items()
            ),
        }


def _as_job(command: Sequence[str]) -> Sequence[str]:
    """Put osascript before the command, where it is seen to work.

    macOS lets a job reach the local network only if its first program is one of Apple's own.
    """
    osascript = shutil.which("osascript", path="/usr/bin") or shutil.which("osascript")
    if osascript:
        trial = call(*_through(osascript, ["/bin/echo", "It runs."]))
        if trial.returncode == 0 and "It runs." in trial.stdout:
            return _through(osascript, command)
    return command


def _through(osascript: str, command: Sequence[str]) -> list[str]:
    # C's system() waits in the kernel, where AppleScript's `do shell script` would keep polling.
    line = json.dumps(f"exec {shlex.join(command)}")
    script = f'ObjC.import("stdlib"); $.exit($.system({line}) === 0 ? 0 : 1);'
    return [osascript, "-l", "JavaScript", "-e", script]


def _end(process: "psutil.Process", *, force: bool) -> bool:
    """Signal it to end, and say whether it was still there."""
    import psutil

    with suppress(psutil.Error):
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            process.kill() if force else process.terminate()
            return True
    return False
