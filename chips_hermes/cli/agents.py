"""`agents list|add|remove`: the config's agents, changed in its file and in the running bridge."""

import os
import time
from json import dumps
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from chips_hermes.base import lock
from chips_hermes.base.display import printable, quoted, shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State
from chips_hermes.bridge.control import client
from chips_hermes.cli import advice, status, turns
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.config import MOST_AGENTS, Agent, Config, locate
from chips_hermes.errors import BridgeError, ConfigError, HermesError
from chips_hermes.startup import agents, config_edit, progress, running_bridge
from chips_hermes.startup.preflight import check_folder

JOIN_WITHIN = 15.0
_POLL = 0.1
_OPTIONS = {"name": "The name", "profile": "--profile", "folder": "--folder"}


def list_(config_path: Path | None, *, json: bool) -> None:
    paths = Paths.of(config_path)
    listed = agents.everyone(paths, read_config(paths))
    if json:
        print(dumps({"agents": listed}, indent=2))
        return
    for agent, line in zip(listed, status.agent_lines(listed), strict=True):
        _say(line, paths)
        if agent.get("folder"):
            _say(f"  works in {shown(Path(agent['folder']))}", paths)


def add(config_path: Path | None, name: str, profile: str | None, folder: Path | None) -> None:
    paths = Paths.of(config_path)
    place = shown(Path(os.path.normpath(folder.absolute()))) if folder else None
    given = {"name": name, "profile": profile, "folder": place}
    entry = {field: value for field, value in given.items() if value is not None}
    agent = _validated(entry)
    entry["name"] = agent.called
    if agent.folder:
        check_folder(agent.folder)
    with config_edit.editing(paths.config) as file:
        draft, config = config_edit.Draft.of(file), read_config(paths)
        _refuse_if_no_room(config, agent)
        with progress.waiting("Asking Hermes"):
            health = agents.health(config, agent)
        draft.with_agent(entry).save()
    _say(f"{agent.called} is added to {shown(locate(paths.config))}.", paths)
    if any(other.profile == agent.profile for other in config.agents):
        _say(f'It shares the memory of the Hermes profile "{agent.profile}".', paths)
    if _tell_bridge(paths):
        _wait_for_chips(paths, agent.called)
    if agents.needs_mending(health):
        raise HermesError(f"It cannot answer yet. {health.reason}", health.fix)


def remove(config_path: Path | None, name: str) -> None:
    paths = Paths.of(config_path)
    with config_edit.editing(paths.config) as file:
        draft, config = config_edit.Draft.of(file), read_config(paths)
        listed = agents.everyone(paths, config)
        index = _index_of(name, config, listed)
        draft.without_agent(index).save()
    called, agent = config.agents[index].called, listed[index]
    _say(f"{called} is taken out of {shown(locate(paths.config))}.", paths)
    _tell_bridge(paths)
    if turns.is_working(running_bridge.report(paths), agent.get("id")):
        _say("The turn that it has going runs to its end.", paths)
    _say("Its folder, its Hermes profile and its sessions stay.", paths)
    if agent.get("id"):
        _say(
            "It takes no more work, but Chips lists it until you delete it there. Until you do, "
            "adding it again with the same name and profile brings it back as it was.",
            paths,
        )


def _validated(entry: dict[str, str]) -> Agent:
    for field, value in entry.items():
        if not value.strip():
            raise ConfigError(f"{_OPTIONS[field]} is empty.", "Give one.")
    try:
        return Agent.model_validate(entry)
    except ValidationError as error:
        first = error.errors()[0]
        why = str(first.get("ctx", {}).get("error", "is not valid text. Type it again"))
        cause, _, fix = why.partition(". ")
        raise ConfigError(f"{_OPTIONS[str(first['loc'][0])]} {cause}.", f"{fix}.") from None


def _refuse_if_no_room(config: Config, agent: Agent) -> None:
    if any(other.called.casefold() == agent.called.casefold() for other in config.agents):
        raise ConfigError(
            f"The config has an agent called {quoted(agent.called)} already.", "Give another name."
        )
    if len(config.agents) >= MOST_AGENTS:
        raise ConfigError(
            f"The config has {MOST_AGENTS} agents, which is the limit.", "Remove one first."
        )


def _index_of(name: str, config: Config, listed: list[dict[str, Any]]) -> int:
    """Find the entry of the config with this name there, or else in Chips."""
    wanted = " ".join(name.split()).casefold()
    found = [
        index
        for field in ("name", "name_in_chips")
        for index, agent in enumerate(listed)
        if wanted and agent[field].casefold() == wanted
    ]
    if not found:
        names = ", ".join(agent.called for agent in config.agents)
        raise ConfigError(f"No agent is called {quoted(name)}.", f"The config has: {names}.")
    if min(found) >= len(config.agents):
        raise ConfigError(f"{quoted(name)} is in Chips, but not in the config.", "Delete it there.")
    index = next(index for index in found if index < len(config.agents))
    agents.refuse_to_remove_main(config, index)
    return index


def _tell_bridge(paths: Paths) -> bool:
    """Have a running bridge take up the config, and say whether one has."""
    try:
        with progress.waiting("Telling the bridge"):
            client.call(paths.state, "reload")
    except client.NotListening:
        if lock.holder(paths):
            _say("The bridge has not taken that up yet. To see why: chips-hermes status", paths)
        else:
            _say(f"No bridge is running to take that up. {advice.how_to_start(paths)}", paths)
        return False
    except BridgeError as error:
        raise BridgeError(f"The bridge has not taken that up. {error.cause}", error.fix) from None
    return True


def _wait_for_chips(paths: Paths, name: str) -> None:
    deadline = time.monotonic() + JOIN_WITHIN
    with progress.waiting("Waiting for Chips to take it"):
        while True:
            report = running_bridge.report(paths)
            named = (it for it in report["agents"] if it["name"] == name)
            agent: dict[str, Any] = next(named, {})
            if agent.get("id") or report["state"] != State.OK or time.monotonic() > deadline:
                break
            time.sleep(_POLL)
    if agent.get("id"):
        _say(f"Chips has it, as {agent['name_in_chips']}. Add it to a room there.", paths)
    elif report["state"] != State.OK:
        _say("Chips gets it once the bridge is connected again.", paths)
    else:
        raise BridgeError(
            "Chips has not taken it. It never takes the name of an agent that was deleted there, "
            'nor any from a harness that was not granted "agents".',
            "For its answer, see: chips-hermes logs",
        )


def _say(words: str, paths: Paths) -> None:
    print(printable(advice.for_config(words, paths.config)))
