"""The config's agents, as both `chips-hermes agents` and the panel list and check them."""

import asyncio
import shlex
from dataclasses import asdict
from typing import Any

from chips_hermes.base.display import quoted
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import REMOVED, AgentStatus, Kind, State
from chips_hermes.config import Agent, Config
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.health import Health
from chips_hermes.startup import agent_keys, profiles, running_bridge


class NoSuchProfile(ConfigError):
    pass


def everyone(paths: Paths, config: Config) -> list[dict[str, Any]]:
    """List the config's agents as its file has them now, and then the others that Chips has."""
    known = running_bridge.report(paths)["agents"]
    keys = agent_keys.assign(config.agents, agent_keys.recall(paths))
    configured = []
    for key, agent in zip(keys, config.agents, strict=True):
        blank = AgentStatus(agent.called, agent.profile, "", running_bridge.STOPPED, config_key=key)
        same = (it for it in known if it.get("config_key") == key and it["kind"] != Kind.FORK)
        found = asdict(blank) | next(same, {}) | {"name": agent.called}
        found["folder"] = found["folder"] or str(agent.folder or config.folder or "")
        configured.append(found)
    listed = {agent["id"] for agent in configured}
    others = [agent for agent in known if agent.get("id") and agent["id"] not in listed]
    for agent in others:
        if agent["kind"] == Kind.CONFIGURED:
            agent["state"] = REMOVED
    return [*configured, *others]


def health(config: Config, agent: Agent) -> Health:
    """Ask how the agent's profile is. Raises if there is no such profile, or no key."""
    profile, found = asyncio.run(profiles.settle(profiles.candidates(config, agent)))
    if profile.home is None and (profile.gateway_home or found.state is State.NOT_SERVED):
        where = "" if profile.gateway_home else ", where Hermes runs"
        raise NoSuchProfile(
            f'Hermes has no profile "{agent.profile}" to serve, so nothing was changed.',
            f"Correct the name, or make it first{where}: "
            f"hermes profile create {shlex.quote(agent.profile)} --clone",
        )
    return found


def needs_mending(found: Health) -> bool:
    """Say whether a person must act. A gateway that is down is started, or comes back."""
    return not found.usable and found.state is not State.UNREACHABLE


def refuse_to_remove_main(config: Config, index: int) -> None:
    if index == 0:
        raise ConfigError(
            f"{quoted(config.agents[0].called)} is Main, which the bridge always has.",
            "To take the whole bridge out of Chips, run: chips-hermes leave",
        )
