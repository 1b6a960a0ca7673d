"""Hermes's settings, read as Hermes reads them. Nothing here changes a file.

`files` parses, `layers` puts the files in order, `meanings` and `api_server` say what they come
to, and `current` follows them. tests/hermes/test_settings.py holds this to Hermes's own loader.
"""

from contextlib import suppress
from pathlib import Path

from chips_hermes.errors import ConfigError
from chips_hermes.hermes.settings.api_server import (
    KEY,
    TRUE,
    ApiServer,
    api_servers,
    is_usable_key,
)
from chips_hermes.hermes.settings.current import CurrentSettings
from chips_hermes.hermes.settings.files import read_env, setting
from chips_hermes.hermes.settings.layers import Value
from chips_hermes.hermes.settings.meanings import Settings, Terminal

__all__ = [
    "KEY",
    "ApiServer",
    "CurrentSettings",
    "Settings",
    "Terminal",
    "Value",
    "api_servers",
    "has_own_key",
    "multiplexes",
    "read_env",
    "setting",
]


def multiplexes(home: Path) -> bool:
    """Say whether a home's gateway is set to serve every profile, from its next start on."""
    with suppress(ConfigError):
        settings = Settings(home)
        variable = settings.env.get("GATEWAY_MULTIPLEX_PROFILES")
        given = (
            variable and variable.text,
            settings.value("multiplex_profiles"),
            settings.value("gateway", "multiplex_profiles"),
        )
        return str(next((it for it in given if it not in (None, "")), "")).lower() in TRUE
    return False


def has_own_key(home: Path) -> bool:
    """Say whether a profile has a key for /p/<profile>. Only its `.env` counts there."""
    with suppress(ConfigError):
        return is_usable_key(read_env(home).get(KEY, ""))
    return False
