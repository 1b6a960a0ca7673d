"""Learns every key that the bridge would know, so that none is in a reply."""

import os
from contextlib import suppress
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.chips import keys
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.home import find_home, profile_home
from chips_hermes.hermes.settings import api_servers, read_env
from chips_hermes.hermes.settings.files import ENV, Stamp, stamp
from chips_hermes.hermes.settings.secrets import is_secret
from chips_hermes.panel.context import Panel
from chips_hermes.service import installed
from chips_hermes.startup.profiles import candidates


class Keys:
    """Reads the files that hold keys, again whenever one has changed."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._root = find_home(None)
        self._stamps: list[Stamp] = []

    def learn(self) -> None:
        """Take up any new key. A file that cannot be read must not cost the panel every reply."""
        paths = self._panel.paths
        files = [paths.config, paths.key, installed.kept_variables(paths.config)]
        files += [home / name for home in self._homes() for name in (ENV, "config.yaml")]
        if (stamps := [stamp(file) for file in files]) != self._stamps:
            self._read()
            self._stamps = stamps

    def _read(self) -> None:
        """Read each source, which has its keys struck. A broken one spoils no other."""
        with suppress(BridgeError, OSError):
            keys.load(self._panel.paths.key)
        with suppress(BridgeError, OSError):
            config = self._panel.config()
            self._root = find_home(config.hermes_home)
            for agent in config.agents:
                with suppress(BridgeError, OSError):
                    candidates(config, agent)
        for home in self._homes():
            with suppress(BridgeError, OSError):
                read_env(home)
                api_servers(home)
        redact.remember(*(value for name, value in os.environ.items() if is_secret(name, value)))

    def _homes(self) -> list[Path]:
        with suppress(OSError):
            return [self._root, *sorted(profile_home(self._root, "any").parent.glob("*/"))]
        return [self._root]
