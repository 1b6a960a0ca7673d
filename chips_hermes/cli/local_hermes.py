"""The config's profiles that live on this machine, for `setup` and `gateway`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chips_hermes.base.net import is_loopback
from chips_hermes.base.paths import Paths
from chips_hermes.config import Agent, Config, load
from chips_hermes.errors import HermesError
from chips_hermes.hermes import made_profiles
from chips_hermes.hermes.home import DEFAULT_PROFILE, find_home, profile_home
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile
from chips_hermes.hermes.settings import api_servers
from chips_hermes.service import variables
from chips_hermes.service.installed import kept_variables
from chips_hermes.startup import node
from chips_hermes.startup.profiles import ApiServerOff, candidates


def read_config(paths: Paths) -> Config:
    """Also takes up what `keep` was given, so as to mean the same Hermes as the service does."""
    variables.recall(kept_variables(paths.config))
    return load(paths.config)


def local_profiles(config: Config) -> list[Profile]:
    """One whose API server is off has an empty key. Raises if there is none."""
    found, trouble = [], None
    for agent in config.agents:
        try:
            found.append(candidates(config, agent)[0])
        except HermesError as error:
            trouble = trouble or error
            found += _without_key(config, agent, shares_main=isinstance(error, ApiServerOff))
    if local := [profile for profile in found if profile.gateway_home]:
        return local
    raise trouble or HermesError(
        f"The files of the Hermes at {found[0].gateway} are not on this machine.",
        'Run this where Hermes runs. If that is here, name its home as "hermesHome" in the config.',
    )


def makes_profiles(paths: Paths, config: Config) -> bool:
    """Say whether an agent that is made in Chips is to get a profile of its own."""
    if "profiles" in config.disable:
        return False
    if config.own_profiles is None:
        return bool(node.made_profile_names(paths))
    return config.own_profiles


def agents_own_profiles(paths: Paths, main: Profile) -> list[Profile]:
    """List the profiles beside Main's that this bridge or the Node bridge made for agents."""
    if (root := main.gateway_home) is None:
        return []
    from_node = (profile_home(root, name) for name in node.made_profile_names(paths))
    homes = dict.fromkeys([*made_profiles.in_home(root), *filter(Path.is_dir, from_node)])
    return [
        replace(main, name=home.name, url=f"{main.gateway}/p/{home.name}", home=home)
        for home in homes
        if home != root
    ]


def one_for_each_gateway(profiles: list[Profile]) -> list[Profile]:
    return list({profile.gateway_home: profile for profile in profiles}.values())


def _without_key(config: Config, agent: Agent, *, shares_main: bool) -> list[Profile]:
    root = find_home(config.hermes_home)
    home = profile_home(root, agent.profile)
    if shares_main:
        port = DEFAULT_PORT
        with suppress(ValueError):
            port = int(named.text) if (named := api_servers(root)[0].port) else port
        url, gateway_home = config.url or f"http://127.0.0.1:{port}", root
    elif agent.url and is_loopback(agent.url) and agent.profile != DEFAULT_PROFILE:
        url, gateway_home = agent.url, home
    else:
        return []
    url, files = url.partition("/p/")[0], home if home.is_dir() else None
    profile = Profile(agent.profile, url, url, "", "", files, gateway_home)
    return [profile] if gateway_home.is_dir() else []
