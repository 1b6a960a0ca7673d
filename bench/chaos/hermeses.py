"""The Hermeses that a storm can fall on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from chips_hermes.sandbox.model import ScriptedModel

Hermes = ScratchHermes | Hermes22


@dataclass(frozen=True)
class Real:
    """The Hermes that HERMES_BIN names, or else the official release."""

    plugin: bool

    def make(self, folder: Path, model: ScriptedModel) -> Hermes:
        hermes = ScratchHermes(folder, model)
        if self.plugin:
            hermes.install_plugin()
        return hermes

    async def label(self, hermes: Hermes) -> str:
        """Name the Hermes by what the running gateway says of itself."""
        async with http_client(hermes.url, hermes.key) as client:
            version = (await client.get("/health")).raise_for_status().json()["version"]
        plugin = "with the plugin and the dial" if self.plugin else "without the plugin"
        return f"the real Hermes {version}, {plugin}"


@dataclass(frozen=True)
class StandIn:
    """The stand-in. It lives in this process, so it cannot be frozen."""

    of: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    plugin = False

    def make(self, folder: Path, model: ScriptedModel) -> Hermes:
        return Hermes22(folder, model, settings=Settings(execute=True, **self.settings))

    async def label(self, _: Hermes) -> str:
        return f"the stand-in for {self.of}"


HERMESES: dict[str, Real | StandIn] = {
    "real": Real(plugin=False),
    "real+plugin": Real(plugin=True),
    "stand-in": StandIn("Hermes 0.22"),
    "next": StandIn("the next runs API", {"next_api": True}),
}
OLDER_NAMES = {"0.19": "real", "0.19+plugin": "real+plugin", "0.22": "stand-in"}


def named(name: str) -> Real | StandIn:
    return HERMESES[OLDER_NAMES.get(name, name)]
