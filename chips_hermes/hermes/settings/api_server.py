"""Whether a home's API server is on, where it listens, and with which key.

Hermes's releases read these from different places, and the files do not say which release will
read them. So there are two readings, and the running gateway shows which holds.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.settings.files import CONFIG, setting
from chips_hermes.hermes.settings.layers import REFERENCE, Layers, Value

KEY, ENABLED = "API_SERVER_KEY", "API_SERVER_ENABLED"
HOST, PORT = "API_SERVER_HOST", "API_SERVER_PORT"
TRUE = ("1", "true", "yes", "on")
SHORTEST_KEY = 16  # With less, Hermes refuses to start its API server.
_PLACEHOLDER = re.compile(r"<.*|your_.*_here|(sk-|ghp_|hf_)?[x _-]+", re.IGNORECASE)
_FIELDS = {"key": KEY, "host": HOST, "port": PORT}
_SECTION = "api_server"
_PLATFORMS = (("gateway", "platforms", _SECTION), ("platforms", _SECTION))

Keys = tuple[str, ...]


@dataclass(frozen=True)
class ApiServer:
    enabled: bool
    key: Value | None
    host: Value | None
    port: Value | None
    disabled_at: Keys | None = None  # The `enabled` in config.yaml that keeps it off.

    @property
    def has_key(self) -> bool:
        return self.key is not None and may_be_a_key(self.key.text)

    @property
    def serves(self) -> bool:
        return self.enabled and self.has_key


@dataclass(frozen=True)
class _Block:
    """One of the sections in which the API server can be set."""

    tree: dict[str, Any]
    source: str
    keys: Keys | None

    def fields(self, *within: str, fill: Callable[[object], object] = str) -> dict[str, Value]:
        found = {name: setting(self.tree, *within, name) for name in _FIELDS}
        return {
            name: Value(str(fill(value)).strip(), self.source)
            for name, value in found.items()
            if isinstance(value, str | int)
        }


def is_usable_key(key: str) -> bool:
    return len(key) >= SHORTEST_KEY and not _PLACEHOLDER.fullmatch(key)


def may_be_a_key(key: str) -> bool:
    """An unfilled ${NAME} may stand for a key that only the gateway's environment has."""
    return is_usable_key(key) or bool(REFERENCE.search(key))


def readings(home: Path) -> tuple[ApiServer, ApiServer]:
    """Read it as 0.22 does, and as 0.19 does. Raises ConfigError for a faulty `.env`."""
    layers = Layers(home, if_it_says=_SECTION)
    try:
        layers.value()
    except ConfigError:
        layers.written = {}  # Hermes, too, goes on without a config.yaml that it cannot read.
    found = _broadly(layers), _narrowly(layers)
    keys = [server.key.text for server in found if server.key]
    redact.remember(*(key for key in keys if not REFERENCE.search(key)))
    return found


def api_servers(home: Path) -> list[ApiServer]:
    """List the readings by which it serves, or else both. Never empty."""
    found = list(dict.fromkeys(readings(home)))
    return [server for server in found if server.serves] or found


def _broadly(layers: Layers) -> ApiServer:
    """Every section counts, with or without `extra`. API_SERVER_ENABLED does not."""
    legacy, root = _legacy(layers.home), _block(layers, (_SECTION,))
    nested = [_block(layers, keys) for keys in (*_PLATFORMS, ("gateway", _SECTION))]
    fields = legacy.fields()
    for block in nested:
        fields |= block.fields(fill=layers.filled)
    fields |= legacy.fields("extra")
    fields |= root.fields(fill=layers.filled)
    for block in (root, *nested):
        fields |= block.fields("extra", fill=layers.filled)

    variables = _variables(layers)
    keyed = "key" in variables and is_usable_key(variables["key"].text)
    fields = fields | variables if keyed else variables | fields
    switch = _last_switch([legacy, *nested, root])
    switched_on = bool(switch and _is_true(layers.filled(switch.tree["enabled"])))
    disabled_at = (*switch.keys, "enabled") if switch and switch.keys and not switched_on else None
    enabled = switched_on or (keyed and not disabled_at)
    return ApiServer(
        enabled, fields.get("key"), fields.get("host"), fields.get("port"), disabled_at
    )


def _narrowly(layers: Layers) -> ApiServer:
    """Only `extra` under `platforms` counts, as written. A key in `.env` turns it on."""
    blocks = [_legacy(layers.home), *(_block(layers, keys) for keys in _PLATFORMS)]
    fields: dict[str, Value] = {}
    for block in blocks:
        fields |= block.fields("extra")
    variables, flag = _variables(layers), layers.variable(ENABLED)
    by_variables = "key" in variables or bool(flag and _is_true(flag.text))
    fields = fields | variables if by_variables else variables | fields
    switch = _last_switch([*blocks, _block(layers, (_SECTION,))])
    enabled = by_variables or bool(switch and _is_true(switch.tree["enabled"]))
    return ApiServer(enabled, fields.get("key"), fields.get("host"), fields.get("port"))


def _variables(layers: Layers) -> dict[str, Value]:
    found = {field: layers.variable(name) for field, name in _FIELDS.items()}
    return {field: value for field, value in found.items() if value and value.text}


def _block(layers: Layers, keys: Keys) -> _Block:
    tree = setting(layers.written, *keys)
    return _Block(tree if isinstance(tree, dict) else {}, shown(layers.home / CONFIG), keys)


def _legacy(home: Path) -> _Block:
    path, tree = home / "gateway.json", None
    with suppress(ConfigError, ValueError, RecursionError):
        tree = setting(json.loads(read_text(path) or "{}"), "platforms", _SECTION)
    return _Block(tree if isinstance(tree, dict) else {}, shown(path), None)


def _last_switch(blocks: list[_Block]) -> _Block | None:
    return next((block for block in reversed(blocks) if "enabled" in block.tree), None)


def _is_true(value: object) -> bool:
    return isinstance(value, str | int) and str(value).strip().lower() in TRUE
