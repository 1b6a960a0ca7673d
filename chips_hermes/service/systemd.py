"""The service as a systemd user unit."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from chips_hermes.errors import ServiceError
from chips_hermes.service.supervisor import LABEL, Supervisor, call, complaint

UNIT = f"{LABEL}.service"
ENABLE_LINGER = 'loginctl enable-linger "$USER"'
# Without polkit, as on many servers, only root may.
HOW_TO_LINGER = f"{ENABLE_LINGER} (with sudo before it, if that is refused)"
BOOTED = Path("/run/systemd/system")
_NOT_LOADED = 5  # The exit code for a unit that is not running and could not be read.


class Systemd(Supervisor):
    name = "systemd"

    def __init__(self) -> None:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        base = Path(config) if config.startswith("/") else Path.home() / ".config"
        self.file = base / "systemd" / "user" / UNIT

    def require(self) -> None:
        probe = call("systemctl", "--user", "show", "--property=Version")
        if probe.returncode == 0:
            return
        if _absent():
            raise ServiceError(
                "This machine does not run systemd, so it has no login service to keep the bridge.",
                "Join with `chips-hermes start LINK`, if you have not yet. Then have your own "
                "supervisor (a container, runit, cron's @reboot) run: chips-hermes start "
                "--service. On WSL, set systemd=true under [boot] in /etc/wsl.conf and run: "
                "wsl --shutdown.",
            )
        raise ServiceError(
            f"Your systemd user manager cannot be reached, as after su or sudo. {complaint(probe)}",
            f"Log in as this user directly, or run: sudo {ENABLE_LINGER} && "
            f"export XDG_RUNTIME_DIR=/run/user/{os.getuid()}, and try again.",
        )

    def pid(self) -> int | None:
        shown = _systemctl("show", "--property=MainPID", "--value", UNIT).strip()
        return int(shown) or None if shown.isdecimal() else None

    def restart(self) -> None:
        _systemctl("daemon-reload")
        _systemctl("enable", UNIT)
        _systemctl("restart", UNIT)

    def stop(self) -> None:
        result = call("systemctl", "--user", "stop", UNIT)
        if result.returncode not in (0, _NOT_LOADED):
            raise ServiceError(complaint(result), _LOOK)

    def uninstall(self) -> None:
        try:
            self.require()
        except ServiceError:
            if not _absent():
                raise  # It may be running, out of reach.
            self._delete()
            return
        # Both fail for a unit that never loaded. What counts is that nothing runs.
        call("systemctl", "--user", "disable", UNIT)
        stop = call("systemctl", "--user", "stop", UNIT)
        if self.pid():
            raise ServiceError(f"The service still runs. {complaint(stop)}", _LOOK)
        self._delete()
        _systemctl("daemon-reload")
        call("systemctl", "--user", "reset-failed", UNIT)

    def _delete(self) -> None:
        self.file.unlink(missing_ok=True)
        (self.file.parent / "default.target.wants" / UNIT).unlink(missing_ok=True)

    def lingering(self) -> bool | None:
        shown = call("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value")
        return {"yes": True, "no": False}.get(shown.stdout.strip())

    def _fields(self, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        # `$` names a variable in a command, but not in an assignment.
        return {
            "command": " ".join(_quoted(word.replace("$", "$$")) for word in command),
            "environment": "\n".join(
                f"Environment={_quoted(f'{name}={value}')}" for name, value in environment.items()
            ),
        }


_LOOK = f"Look into it with: systemctl --user status {LABEL}."


def _absent() -> bool:
    return not (shutil.which("systemctl") and BOOTED.is_dir())


def _systemctl(*words: str) -> str:
    result = call("systemctl", "--user", *words)
    if result.returncode != 0:
        raise ServiceError(complaint(result), _LOOK)
    return result.stdout


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return f'"{escaped}"'
