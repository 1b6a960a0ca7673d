"""What each local profile lacks, as a list of changes. Reads files and writes none."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from chips_hermes import __version__
from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.hermes.plugin import MANIFEST, homes
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile
from chips_hermes.hermes.settings import Settings, api_server, multiplexes, read_env
from chips_hermes.hermes.settings.api_server import ENABLED, KEY, PORT, TRUE, is_usable_key
from chips_hermes.hermes.setup import env_text, files, plugin, yaml_text
from chips_hermes.hermes.setup.changes import Change, EnvValue, YamlSwitch, YamlValue
from chips_hermes.hermes.setup.journal import edited
from chips_hermes.hermes.setup.observed import Observed

APPROVAL_TIMEOUT = 1800
_TALKS = "the bridge talks to this server"


def plan(profiles: Sequence[Profile], seen: Observed | None = None) -> list[Change]:
    """Raises if a file cannot take its change, so that nobody is asked in vain."""
    seen = seen or Observed()
    changes: list[Change] = []
    gateways = {each.gateway_home: each for each in reversed(profiles) if each.gateway_home}
    for home, profile in reversed(gateways.items()):
        changes += _api_server(home, profile, is_deaf=home in seen.deaf)
    for home in sorted(seen.multiplexing):
        changes += _multiplexing(home)
    for home, given in seen.keyless.items():
        changes.append(_key(home, [given], fresh="a fresh key, for this profile alone"))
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
            instead = ", in place of the old one" if (folder / MANIFEST).exists() else ""
            by_file[folder] = [shown(folder), f"  + {change.name}, version {__version__}{instead}"]
            continue
        lines = by_file.setdefault(change.path, [shown(change.path)])
        *old, new = change.shown(files.read_text(change.path))
        lines += [*(f"  {line}" for line in old), f"  {new}    # {change.why}"]
    return redact.strike("\n".join(line for lines in by_file.values() for line in lines))


def _api_server(home: Path, profile: Profile, *, is_deaf: bool) -> Iterator[Change]:
    """Turn it on for every release, with any key that it has.

    One that only some releases would serve is left as it is, until its gateway proves deaf.
    """
    path = home / ".env"
    text, meant, servers = files.read_text(path), read_env(home), api_server.readings(home)
    # A value that `meant` has and `text` does not is hidden from 0.19 by a byte-order mark.
    hidden = {name for name in (KEY, PORT) if meant.get(name) and not env_text.read(text, name)}
    serving = [server.serves for server in servers]
    is_off = not all(serving) if is_deaf else not any(serving)

    if is_off and meant.get(ENABLED, "").lower() not in TRUE:
        yield EnvValue(path=path, name=ENABLED, value="true", why=_TALKS)
    for server in servers:
        if is_off and server.disabled_at:
            yield YamlSwitch(path=home / "config.yaml", keys=server.disabled_at, why=_TALKS)
    if KEY in hidden or (is_off and not is_usable_key(meant.get(KEY, ""))):
        # A key that a person gives the bridge in a variable is the one that it will send.
        given = profile.key if "variable" in profile.key_source else None
        theirs = [server.key.text for server in servers if server.key and server.has_key]
        yield _key(home, [*theirs, given], fresh="a fresh key")
    ports = [server.port.text if server.port else str(DEFAULT_PORT) for server in servers]
    named = next((server.port.text for server in servers if server.port), None)
    port = meant.get(PORT) or named or str(urlsplit(profile.gateway).port or DEFAULT_PORT)
    if PORT in hidden or (is_off and not meant.get(PORT) and set(ports) != {port}):
        yield EnvValue(path=path, name=PORT, value=port, why="where the bridge looks for it")


def _key(home: Path, theirs: Sequence[str | None], *, fresh: str) -> EnvValue:
    """Write the first of the person's own keys that will do, since other clients may use it."""
    kept = next((key for key in theirs if key and api_server.may_be_a_key(key)), None)
    key = kept or secrets.token_hex(32)
    redact.remember(key)
    why = "your key, where Hermes reads it" if kept else fresh
    return EnvValue(path=home / ".env", name=KEY, value=key, secret=True, why=why)


def _multiplexing(home: Path) -> Iterator[Change]:
    if not multiplexes(home):
        keys: yaml_text.Keys = ("multiplex_profiles",)  # Hermes reads this spelling first.
        if Settings(home).value(*keys) is None:
            keys = ("gateway", *keys)
        yield YamlSwitch(path=home / "config.yaml", keys=keys, why="one gateway for every profile")


def _approval_timeout(home: Path) -> Iterator[Change]:
    path = home / "config.yaml"
    with files.explained(path):
        written = yaml_text.read(files.read_text(path), ("approvals", "timeout"))
    # An administrator's value may overrule what is written, and writing it again would not help.
    if (
        written != str(APPROVAL_TIMEOUT)
        and (Settings(home).approval_timeout or 0) < APPROVAL_TIMEOUT
    ):
        yield YamlValue(
            path=path,
            keys=("approvals", "timeout"),
            value=str(APPROVAL_TIMEOUT),
            why=f"{APPROVAL_TIMEOUT // 60} minutes to answer a card from a phone",
        )
