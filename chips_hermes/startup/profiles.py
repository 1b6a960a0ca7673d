"""Works out where each agent's Hermes is, and which key it takes."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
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
from chips_hermes.hermes.home import DEFAULT_PROFILE, find_executable, find_home, profile_home
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile
from chips_hermes.hermes.settings import KEY, ApiServer, Value, api_servers, read_env

# What Chips's card and Hermes's docs print where the key belongs.
_PLACEHOLDER = re.compile(r"…|\.\.\.|<[^>]*>")


class NeedsSetup(HermesError):
    """What `setup` puts right."""


class NoHermes(HermesError):
    """This machine has neither Hermes's home nor its command."""


class ApiServerOff(NeedsSetup):
    def __init__(self, home: Path) -> None:
        super().__init__(
            f"Hermes's API server is off: {_why_off(home)}.", "Turn it on: chips-hermes setup"
        )


def candidates(config: Config, agent: Agent) -> list[Profile]:
    """List each address and key that the agent's Hermes may have, the likeliest first.

    Never empty. There are several where Hermes's releases read its files differently.
    """
    home = find_home(config.hermes_home)
    mains = [config.url] if config.url else _addresses(home, shell=True)
    # An agent that names one of Main's addresses settles which of them it is.
    named = [main for main in mains if main == (agent.url or "").partition("/p/")[0]]
    found = (profile for main in named or mains for profile in _at(main, home, agent))
    return list(dict.fromkeys(found))


def _at(main: str, home: Path, agent: Agent) -> list[Profile]:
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

    found: Sequence[Value | None]
    if agent.key_env:
        found = [_named_key(agent.key_env, home, files)]
    elif url == gateway and is_main:
        found = [given] if (given := _from_shell(KEY)) else _keys_in(home)
    elif url == gateway:
        found = [*_keys_in(files), _from_shell(KEY), *_keys_in(gateway_home or home)]
    else:
        # At /p/<profile>, 0.22 takes the profile's own key and 0.19 the gateway's.
        found = [_in_env_file(files, KEY), _from_shell(KEY), *_keys_in(gateway_home or home)]
    keys: dict[str, Value] = {}
    for key in filter(None, found):
        keys.setdefault(_checked(key), key)
    if not keys:
        raise _no_key(agent, gateway, home if is_main else None, files)
    return [
        Profile(name, gateway, url, k.text, k.source, files, gateway_home) for k in keys.values()
    ]


async def settle(choices: Sequence[Profile]) -> tuple[Profile, Health]:
    """Pick the one that the gateway takes, and say how it is.

    If it takes none, pick the one that tells most about the likeliest address.
    """
    tried: list[tuple[Profile, Health]] = []
    for profile in choices:
        if any(other.url == profile.url and not _is_refusal(found) for other, found in tried):
            continue  # Another key would not help there.
        async with Client(profile).http as http:
            found = await health.check(http, profile)
        if found.usable:
            return profile, found
        tried.append((profile, found))
    telling = (each for each in tried if each[1].needs_own_key)
    there = (each for each in tried if each[0].url == choices[0].url and not _is_refusal(each[1]))
    return next(telling, None) or next(there, tried[0])


def _is_refusal(found: Health) -> bool:
    return found.state is State.BAD_KEY


def _existing(folder: Path) -> Path | None:
    return folder if os.path.isdir(folder) else None  # noqa: PTH112 (Path.is_dir may raise)


def _from_shell(variable: str) -> Value | None:
    text = os.environ.get(variable, "").strip()
    if not text or _PLACEHOLDER.fullmatch(text):
        return None
    return Value(text, f"the variable {variable}")


def _in_env_file(home: Path | None, variable: str) -> Value | None:
    if home is None:
        return None
    text = read_env(home).get(variable, "")
    return Value(text, shown(home / ".env")) if text and not _PLACEHOLDER.fullmatch(text) else None


def _keys_in(home: Path | None) -> list[Value]:
    keys = [server.key for server in api_servers(home)] if home else []
    return [key for key in keys if key and key.text and not _PLACEHOLDER.fullmatch(key.text)]


def _addresses(home: Path, *, shell: bool) -> list[str]:
    return list(dict.fromkeys(_address(server, shell=shell) for server in api_servers(home)))


def _address(server: ApiServer, *, shell: bool) -> str:
    def read(in_files: Value | None, variable: str) -> Value | None:
        # Hermes lets its .env override the shell, so that is where it listens.
        if in_files and in_files.text and not _PLACEHOLDER.fullmatch(in_files.text):
            return in_files
        return _from_shell(variable) if shell else None

    port, host = read(server.port, "API_SERVER_PORT"), read(server.host, "API_SERVER_HOST")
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
            ports = [urlsplit(address).port for address in _addresses(each, shell=False)]
            if urlsplit(gateway).port in ports and _keys_in(each):
                return each
    return None


def _named_key(variable: str, home: Path, files: Path | None) -> Value:
    homes = list(dict.fromkeys(filter(None, (files, home))))
    if key := _from_shell(variable):
        return key
    for each in homes:
        if key := _in_env_file(each, variable):
            return Value(key.text, f"{variable} in {key.source}")
    raise ConfigError(
        f'"keyEnv" names {variable}, which is not set in the environment or in '
        f"{' or '.join(shown(each / '.env') for each in homes)}.",
        f"Add a line there: {variable}=<that gateway's {KEY}>",
    )


def _checked(key: Value) -> str:
    redact.remember(key.text)
    if not re.fullmatch("[ -~]{1,4000}", key.text):
        raise ConfigError(
            f"The key from {key.source} holds a character that cannot be sent in a header.",
            "Copy it again as plain text, with no curly quotes or line breaks.",
        )
    return key.text


def _why_off(home: Path) -> str:
    with suppress(ConfigError):
        for server in api_servers(home):
            if server.disabled_at:
                return f"{'.'.join(server.disabled_at)} is false in {shown(home / 'config.yaml')}"
            if server.key and server.has_key:
                return f"{server.key.source} has its key, but nothing turns it on"
    return f"there is no {KEY} in {shown(home / '.env')}"


def _no_key(agent: Agent, gateway: str, home: Path | None, files: Path | None) -> HermesError:
    """Say what to do. `home` is Main's, if the agent is on Main's gateway."""
    if home is None and files:
        return NeedsSetup(
            f'The agent "{agent.called}" has no {KEY} in {shown(files / ".env")}.',
            "Give it one: chips-hermes setup",
        )
    if home is None:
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
        return NoHermes(f"Hermes was not found here. {missing} {error.cause}", error.fix)
    return HermesError(
        missing, 'Run hermes setup, or name its home in HERMES_HOME or as "hermesHome".'
    )
