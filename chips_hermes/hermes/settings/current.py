"""Follows a home's files while the bridge runs."""

from contextlib import suppress
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.settings.files import ENV, Stamp, read_env, stamp
from chips_hermes.hermes.settings.layers import sources
from chips_hermes.hermes.settings.meanings import Settings


class CurrentSettings:
    """A home's settings as they last could be read. While it exists, new secrets are struck."""

    def __init__(self, home: Path) -> None:
        self._home, self._env, self._sources = home, home / ENV, sources(home)
        self._settings = Settings(home)
        self._settings.env, self._settings.written = {}, {}
        self._read: list[Stamp] = []
        self._secrets_read: Stamp = None
        redact.consult(self)

    def get(self) -> Settings:
        """Give them, never raising. Parsing is slow, so it waits for a change."""
        if (stamps := [stamp(path) for path in self._sources]) != self._read:
            self._read, fresh = stamps, Settings(self._home)
            with suppress(ConfigError):
                self._settings.env = fresh.env
            with suppress(ConfigError):
                self._settings.written = fresh.written
        return self._settings

    def refresh_keys(self) -> None:
        if (now := stamp(self._env)) != self._secrets_read:
            with suppress(ConfigError):
                read_env(self._home)
            self._secrets_read = now
