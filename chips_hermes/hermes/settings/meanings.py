"""What each setting that the bridge depends on comes to, once Hermes has loaded it."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.hermes.settings.api_server import TRUE
from chips_hermes.hermes.settings.layers import Layers

# As it starts, a gateway copies these from config.yaml over whatever `.env` says.
_EXPORTED = {
    "TERMINAL_ENV": ("terminal", "backend"),
    "TERMINAL_CWD": ("terminal", "cwd"),
    "TERMINAL_DOCKER_VOLUMES": ("terminal", "docker_volumes"),
    "HERMES_TIMEZONE": ("timezone",),
}
_UNSET = ("", ".", "auto", "cwd")
_APPROVES = ("approve", "off", "allow", "yes")


@dataclass(frozen=True)
class Terminal:
    backend: str = "local"
    has_volumes: bool = False


class Settings(Layers):
    """One home's settings, as they were when first asked for. Each raises ConfigError."""

    def exported(self, name: str, *, top_level: bool = True) -> str:
        """Give a variable as the gateway's process has it, if the files set it."""
        value = self.value(*_EXPORTED[name]) if name in _EXPORTED else None
        if isinstance(value, list):
            return json.dumps([item for item in value if isinstance(item, str)])
        if isinstance(value, str) and value.strip() not in _UNSET:
            return value.strip()
        found = self.variable(name) if top_level else self.env.get(name)
        return found.text if found else ""

    def terminal(self, *, top_level: bool = False) -> Terminal:
        """Say where commands run. Only 0.19 takes its variables from config.yaml's `top_level`."""
        backend = self.exported("TERMINAL_ENV", top_level=top_level).lower() or "local"
        volumes = None
        with suppress(ValueError, RecursionError):
            volumes = json.loads(self.exported("TERMINAL_DOCKER_VOLUMES", top_level=top_level))
        return Terminal(backend, backend == "docker" and bool(volumes))

    @property
    def working_folder(self) -> Path:
        """Give where the gateway's commands start, and where it looks for AGENTS.md."""
        for named in map(self.exported, ("TERMINAL_CWD", "MESSAGING_CWD")):
            if named not in _UNSET:
                return self.home / os.path.expanduser(named)  # noqa: PTH111  Never raises.
        return Path.home()

    @property
    def model(self) -> str:
        places = (("model", "default"), ("model", "model"), ("model", "name"), ("model",))
        names = (self.value(*place) for place in places)
        return next((name.strip() for name in names if name and isinstance(name, str)), "")

    @property
    def window(self) -> int | None:
        written = self.value("model", "context_length") or self.value("context_length")
        digits = str(written).strip() if isinstance(written, str | int) else ""
        return int(digits) or None if re.fullmatch("[0-9]{1,10}", digits) else None

    @property
    def approval_mode(self) -> str:
        """Give "manual", "smart" or "off"."""
        section = self.value("approvals")
        mode = section.get("mode", "smart") if isinstance(section, dict) else "smart"
        if mode is False:  # YAML reads a bare `off` so.
            return "off"
        word = mode.strip().lower() if isinstance(mode, str) else ""
        return word if word in ("smart", "off") else "manual"

    def approves(self, mode: str) -> bool:
        """Say whether `approvals.<mode>`, such as cron_mode, runs dangerous commands unasked."""
        value = self.value("approvals", mode)
        return isinstance(value, str) and value.strip().lower() in _APPROVES

    @property
    def approval_timeout(self) -> float | None:
        """Give how many seconds Hermes waits for a yes, or None where it uses its own default."""
        value = self.value("approvals", "timeout")
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return None
        try:
            seconds = float(int(value))
        except (ValueError, OverflowError):
            return None
        return seconds if seconds >= 0 else None

    @property
    def yolo(self) -> bool:
        return self.exported("HERMES_YOLO_MODE").lower() in TRUE

    @property
    def hands_turns_to_codex(self) -> bool:
        """Say whether a turn on an OpenAI model runs in Codex's program, past every plugin."""
        return str(self.value("model", "openai_runtime")).strip().lower() == "codex_app_server"

    @property
    def isolates_plugins(self) -> bool:
        """Say whether plugins are to run outside the gateway. 0.19 has no such setting."""
        mode = self.value("plugins", "isolation")
        return isinstance(mode, str) and mode.strip().lower() == "host"
