"""What each local profile lacks, as a list of changes. Reads files and writes none."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from chips_hermes import __version__
from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.hermes.home import read_env
from chips_hermes.hermes.plugin import homes
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile
from chips_hermes.hermes.setup import env_text, files, plugin, yaml_text
from chips_hermes.hermes.setup.changes import Change, EnvValue, YamlValue
from chips_hermes.hermes.setup.journal import edited

APPROVAL_TIMEOUT = 1800
KEY, ENABLED, PORT = "API_SERVER_KEY", "API_SERVER_ENABLED", "API_SERVER_PORT"
_SHORTEST_KEY = 16  # With less, Hermes refuses to start its API server.


def plan(profiles: Sequence[Profile]) -> list[Change]:
    """Raises if a file cannot take its change, so that nobody is asked in vain."""
    changes: list[Change] = []
    gateways = {each.gateway_home: each for each in reversed(profiles) if each.gateway_home}
    for home, profile in reversed(gateways.items()):
        changes += _api_server(home, profile)
    for home in dict.fromkeys(each.home for each in profiles if each.home):
        changes += _approval_timeout(home)
    for home in dict.fromkeys(home for each in profiles for home in homes(each)):
        changes += plugin.lacking(home)
    # Two profiles may link to one file.
    changes = list({(each.path.resolve(), each.name): each for each in changes}.values())
    for path in {each.path for each in changes}:
        edited(path, files.read_bytes(path), changes)
    return changes


def diff(changes: Iterable[Change]) -> str:
    by_file: dict[Path, list[str]] = {}
    for change in changes:
        if isinstance(change, plugin.PluginFile):
            folder = change.path.parent
            by_file[folder] = [shown(folder), f"  + {change.name}, version {__version__}"]
            continue
        lines = by_file.setdefault(change.path, [shown(change.path)])
        *old, new = change.shown(files.read_text(change.path))
        lines += [*(f"  {line}" for line in old), f"  {new}    # {change.why}"]
    return redact.strike("\n".join(line for lines in by_file.values() for line in lines))


def _api_server(home: Path, profile: Profile) -> Iterator[Change]:
    path = home / ".env"
    text, meant = files.read_text(path), read_env(home)
    in_yaml = _read(home, "platforms", "api_server", "extra", "key")
    has_key = _strong(meant.get(KEY) or in_yaml)
    # A value that `meant` has and `text` does not is hidden from Hermes by a byte-order mark.
    hidden = {name for name in (KEY, PORT) if meant.get(name) and not env_text.read(text, name)}

    enabled = meant.get(ENABLED, "true" if has_key else "")
    if enabled.lower() not in ("true", "1", "yes", "on"):
        yield EnvValue(path=path, name=ENABLED, value="true", why="the bridge talks to this server")
    if not has_key or KEY in hidden:
        # A key that a person gives the bridge in a variable is the one that it will send.
        given = profile.key if "variable" in profile.key_source else None
        key, why = secrets.token_hex(32), "a fresh key"
        if kept := next(filter(_strong, (meant.get(KEY), given)), None):
            key, why = kept, "your key, where Hermes reads it"
        redact.remember(key)
        yield EnvValue(path=path, name=KEY, value=key, secret=True, why=why)
    port = urlsplit(profile.gateway).port or DEFAULT_PORT
    has_port = meant.get(PORT) or _read(home, "platforms", "api_server", "extra", "port")
    if PORT in hidden or (not has_key and not has_port and port != DEFAULT_PORT):
        value = meant.get(PORT) or str(port)
        yield EnvValue(path=path, name=PORT, value=value, why="where the bridge looks for it")


def _approval_timeout(home: Path) -> Iterator[Change]:
    if _seconds(_read(home, "approvals", "timeout")) < APPROVAL_TIMEOUT:
        yield YamlValue(
            path=home / "config.yaml",
            keys=("approvals", "timeout"),
            value=str(APPROVAL_TIMEOUT),
            why=f"{APPROVAL_TIMEOUT // 60} minutes to answer a card from a phone",
        )


def _read(home: Path, *keys: str) -> object:
    path = home / "config.yaml"
    with files.explained(path):
        return yaml_text.read(files.read_text(path), keys)


def _seconds(value: object) -> int:
    """What Hermes cannot read as a number counts as its short default."""
    try:
        return int(float(str(value)))
    except (ValueError, OverflowError):
        return 0


def _strong(key: object) -> bool:
    placeholders = ("<", "your_api_key")
    return isinstance(key, str) and len(key) >= _SHORTEST_KEY and not key.startswith(placeholders)
