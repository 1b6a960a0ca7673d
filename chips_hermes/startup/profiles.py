"""Works out where each agent's Hermes is, and which key it takes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.net import is_loopback
from chips_hermes.base.status import State
from chips_hermes.config import Agent, Config, base_url
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import health
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.home import (
    DEFAULT_PROFILE,
    find_executable,
    find_home,
    profile_home,
    read_env,
    read_settings,
    setting,
)
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile

KEY = "API_SERVER_KEY"
# What Chips's card and Hermes's docs print where the key belongs.
_PLACEHOLDER = re.compile(r"…|\.\.\.|<[^>]*>")


class ApiServerOff(HermesError):
    """What `setup` puts right."""

    def __init__(self, home: Path) -> None:
        super().__init__(
            f"Hermes's API server is off: there is no {KEY} in {shown(home / '.env')}.",
            "Turn it on: chips-hermes setup",
        )


@dataclass(frozen=True)
class _Value:
    text: str
    source: str


def candidates(config: Config, agent: Agent) -> list[Profile]:
    """One profile for each key that the gateway may take, the likeliest first. Never empty."""
    home = find_home(config.hermes_home)
    main = config.url or _address(home, shell=True)
    gateway, _, in_url = (agent.url or main).partition("/p/")
    name = in_url.lower() or agent.profile
    is_main = gateway == main.partition("/p/")[0]
    own_gateway = agent.url is not None and not in_url and not is_main
    url = gateway if name == DEFAULT_PROFILE or own_gateway else f"{gateway}/p/{name}"

    if not is_loopback(gateway):
        gateway_home = None
    elif is_main:
        gateway_home = _existing(home)
    elif own_gateway and name != DEFAULT_PROFILE:
        gateway_home = _existing(profile_home(home, name))
    else:
        gateway_home = _home_on_port(home, gateway)
    files = gateway_home
    if gateway_home and url != gateway:
        files = _existing(profile_home(gateway_home, name))

    found: list[_Value | None]
    if agent.key_env:
        found = [_named_key(agent.key_env, home, files)]
    elif url == gateway and is_main:
        found = [_from_shell(KEY) or _in_files(home, KEY)]
    else:
        # At /p/<profile>, 0.22 takes the profile's own key and 0.19 the gateway's.
        found = [_in_files(files, KEY), _from_shell(KEY), _in_files(gateway_home or home, KEY)]
    keys: dict[str, _Value] = {}
    for key in filter(None, found):
        keys.setdefault(_checked(key), key)
    if not keys:
        raise _no_key(agent, gateway, home, is_main=is_main)
    return [
        Profile(name, gateway, url, k.text, k.source, files, gateway_home) for k in keys.values()
    ]


async def settle(choices: Sequence[Profile]) -> tuple[Profile, Health]:
    """The first whose key is not refused, else the first, with how it is."""
    refused = []
    for profile in choices:
        async with Client(profile).http as http:
            found = await health.check(http, profile)
        if found.state != State.BAD_KEY:
            return profile, found
        refused.append((profile, found))
    return refused[0]


def _existing(folder: Path) -> Path | None:
    return folder if os.path.isdir(folder) else None  # noqa: PTH112 (Path.is_dir may raise)


def _from_shell(variable: str) -> _Value | None:
    text = os.environ.get(variable, "").strip()
    if not text or _PLACEHOLDER.fullmatch(text):
        return None
    return _Value(text, f"the variable {variable}")


def _in_env_file(home: Path | None, variable: str) -> _Value | None:
    if home is None:
        return None
    text = read_env(home).get(variable, "")
    return _Value(text, shown(home / ".env")) if text and not _PLACEHOLDER.fullmatch(text) else None


def _in_files(home: Path | None, variable: str) -> _Value | None:
    """A setting of the API server, from `.env` or else its section of `config.yaml`."""
    if home is None:
        return None
    if found := _in_env_file(home, variable):
        return found
    path = home / "config.yaml"
    with suppress(OSError, ConfigError):
        # The parser would stay in the service's memory, so load it only where it may help.
        if b"api_server" in path.read_bytes():
            field = variable.removeprefix("API_SERVER_").lower()
            value = setting(read_settings(home), "platforms", "api_server", "extra", field)
            return _Value(str(value), shown(path)) if value else None
    return None


def _address(home: Path, *, shell: bool) -> str:
    def read(variable: str) -> _Value | None:
        # Hermes lets its .env override the shell, so that is where it listens.
        return _in_files(home, variable) or (_from_shell(variable) if shell else None)

    port, host = read("API_SERVER_PORT"), read("API_SERVER_HOST")
    if port and not (re.fullmatch("[0-9]{1,5}", port.text) and 0 < int(port.text) < 65536):
        raise ConfigError(
            f"API_SERVER_PORT, from {port.source}, is not a port.",
            f"Write a number from 1 to 65535, such as {DEFAULT_PORT}.",
        )
    name = host.text.strip("[]") if host else "127.0.0.1"
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name, name)
    name = f"[{name}]" if ":" in name else name
    try:
        return base_url(f"http://{name}:{int(port.text) if port else DEFAULT_PORT}")
    except ValueError:
        raise ConfigError(
            f"API_SERVER_HOST, from {host.source if host else 'Hermes'}, is not a host.",
            "Write only a name or an address, such as 127.0.0.1.",
        ) from None


def _home_on_port(home: Path, gateway: str) -> Path | None:
    """The profile on this machine whose own API server has that gateway's port."""
    for each in (home, *sorted(profile_home(home, "any").parent.glob("*/"))):
        with suppress(ConfigError):
            same_port = urlsplit(_address(each, shell=False)).port == urlsplit(gateway).port
            if same_port and _in_files(each, KEY):
                return each
    return None


def _named_key(variable: str, home: Path, files: Path | None) -> _Value:
    homes = list(dict.fromkeys(filter(None, (files, home))))
    if key := _from_shell(variable):
        return key
    for each in homes:
        if key := _in_env_file(each, variable):
            return _Value(key.text, f"{variable} in {key.source}")
    raise ConfigError(
        f'"keyEnv" names {variable}, which is not set in the environment or in '
        f"{' or '.join(shown(each / '.env') for each in homes)}.",
        f"Add a line there: {variable}=<that gateway's {KEY}>",
    )


def _checked(key: _Value) -> str:
    redact.remember(key.text)
    if not re.fullmatch("[ -~]{1,4000}", key.text):
        raise ConfigError(
            f"The key from {key.source} holds a character that cannot be sent in a header.",
            "Copy it again as plain text, with no curly quotes or line breaks.",
        )
    return key.text


def _no_key(agent: Agent, gateway: str, home: Path, *, is_main: bool) -> HermesError:
    if not is_main:
        return HermesError(
            f'There is no key for the agent "{agent.called}", at {gateway}.',
            f'Put that gateway\'s {KEY} in a variable, and name the variable in its "keyEnv".',
        )
    if not is_loopback(gateway):
        return HermesError(
            f"There is no key for Hermes at {gateway}.", f"Set {KEY} to that gateway's key."
        )
    if _existing(home):
        return ApiServerOff(home)
    missing = f"There is no Hermes home at {shown(home)}, and {KEY} is not set."
    try:
        find_executable(home)
    except HermesError as error:
        return HermesError(f"{missing} {error.cause}", error.fix)
    return HermesError(
        missing, 'Run hermes setup, or name its home in HERMES_HOME or as "hermesHome".'
    )
