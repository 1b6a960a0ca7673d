"""The files of a scratch Hermes, and a clean environment for a process in a scratch HOME."""

import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.loopback import HOST, free_port
from chips_hermes.sandbox.model import NAME, ScriptedModel

_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TZ")


def clean_environment(home: Path) -> dict[str, str]:
    """Holds no key, proxy or setting of the user's."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    return inherited | {"HOME": str(home), "PYTHONUNBUFFERED": "1"}


def _merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in extra.items():
        both = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merged(base[name], value) if both else value
    return merged


class HermesHome:
    """Makes `root/.hermes` and `root/work`. `config` is merged into each config.yaml.

    Each of `profiles` gets the SOUL.md "You are the <name> profile.", so that a system prompt
    tells which one answered.
    """

    def __init__(
        self,
        root: Path,
        model: ScriptedModel,
        config: Mapping[str, Any] | None = None,
        profiles: Sequence[str] = (),
        multiplex: bool = True,
    ) -> None:
        self.root = root
        self.model = model
        self.home = root / ".hermes"
        self.work = root / "work"  # Where commands run.
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.key = secrets.token_hex(24)
        self.keys = dict.fromkeys(("default", *profiles), self.key)  # By profile.
        defaults = {
            "model": {
                "provider": "custom",
                "default": NAME,
                "base_url": model.url,
                "api_key": "none",
                "context_length": 128000,
            },
            # The probe starts Python and pip several times, for one line of the system prompt.
            "agent": {"environment_probe": False},
            "approvals": {"mode": "manual"},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            # Either nudge has Hermes call the model again, unasked, after a turn.
            "memory": {"nudge_interval": 0},
            "skills": {"creation_nudge_interval": 0},
            "terminal": {"cwd": str(self.work)},
        }
        self.config = _merged(defaults, config or {})
        self.work.mkdir(parents=True, exist_ok=True)
        gateway = {"gateway": {"multiplex_profiles": multiplex}} if profiles else {}
        _write_config(self.home, _merged(self.config, gateway))
        (self.home / ".env").write_text(
            f"API_SERVER_ENABLED=true\nAPI_SERVER_KEY={self.key}\nAPI_SERVER_PORT={self.port}\n"
        )
        for name in profiles:
            _write_config(self.profile_home(name), self.config)
            (self.profile_home(name) / ".env").touch()
            (self.profile_home(name) / "SOUL.md").write_text(f"You are the {name} profile.\n")

    def profile_home(self, name: str) -> Path:
        return self.home if name == "default" else self.home / "profiles" / name

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    async def supports(self, feature: str) -> bool:
        """Ask the running gateway whether it has a feature, such as "run_steer"."""
        async with http_client(self.url, self.key) as client:
            answer = (await client.get("/v1/capabilities")).raise_for_status()
        return bool(answer.json()["features"].get(feature))


def _write_config(home: Path, config: Mapping[str, Any]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    YAML().dump(config, home / "config.yaml")
