"""From a config and perhaps a link to a `RuntimeConfig`: check, then join."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from chips_hermes import config as config_file
from chips_hermes.base.display import shown
from chips_hermes.base.lock import make_state_folder, unwritable
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.runtime.config import ConfiguredAgent, RuntimeConfig, patience
from chips_hermes.chips import keys
from chips_hermes.config import Config
from chips_hermes.errors import AlreadyRunning
from chips_hermes.hermes.home import find_home
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import agent_keys, entry, node, node_service, preflight, progress, steps

log = logging.getLogger(__name__)

Purpose = Literal["keep", "start", "service"]


async def prepare(
    config_path: Path | None, link: str | None, *, purpose: Purpose = "keep"
) -> RuntimeConfig:
    """Takes no lock, so `keep` can call it beside the service that it will restart.

    With no `link`, CHIPS_JOIN_LINK is read. ApiServerOff is the cue to offer `setup`.
    """
    paths = Paths.of(config_path)
    waiting = partial(progress.waiting, shown=purpose != "service")
    steps.report("checking")
    with entry.before_spending(link):
        config = config_file.load(paths.config)
        patience()  # A mistake in it is found now, and not in the middle of a turn.
        way = entry.choose(paths, config, link, may_join=purpose != "service")
        if way.joins:
            with waiting("Waiting for Hermes"):
                checked = await _check_before_joining(paths, config)
    if not way.joins:
        make_state_folder(paths)
        with waiting("Waiting for Hermes"):
            attended = purpose != "service"
            checked = await preflight.once_joined(config, paths.state, attended=attended)
    version = checked[0][1].version
    steps.report("checked", detail=f"Hermes {version}" if version else "")

    steps.report("joining")
    with waiting("Waiting to be let into Chips"):
        joined = await entry.join_chips(way, config, checked[0][0])
    kept = joined or way.kept
    if kept is None:
        raise entry.not_joined()
    inheritance = None
    if way.from_environment:
        if node.state_folder(paths):
            inheritance = await node.inheritance(paths, config, same_key=False)
    elif not kept.credentials.joined_here:
        if purpose == "start":
            _refuse_beside_node_service()
        inheritance = await node.inheritance(paths, config, same_key=True)
    try:
        if joined or way.from_node:
            keys.save(paths.key, kept)
            how = "Joined" if joined else "Took over the Node bridge's key to"
            log.info("%s Chips at %s.", how, kept.credentials.url)
        agents = configured_agents(paths, config, [profile for profile, _ in checked])
    except OSError as error:
        raise unwritable(paths.state, error) from None

    return RuntimeConfig(
        paths=paths,
        credentials=kept.credentials,
        agents=agents,
        folders=config.folders or node.default_folders(paths),
        shared_folder=config.folder,
        allow=config.allow,
        approvers=config.approvers,
        own_profiles=config.own_profiles,
        fold_messages=config.fold_messages,
        manage_gateway=config.manage_gateway,
        hermes_home=find_home(config.hermes_home),
        inheritance=inheritance,
        disable=config.disable,
    )


def configured_agents(
    paths: Paths, config: Config, profiles: Sequence[Profile]
) -> tuple[ConfiguredAgent, ...]:
    """Give each agent its profile and its key in Chips, which is remembered. Raises OSError."""
    agent_keys.remember(paths, config.agents)
    chips_keys = agent_keys.assign(config.agents, agent_keys.recall(paths))
    return tuple(
        ConfiguredAgent(
            key,
            agent.called,
            profile,
            agent.folder or config.folder,
            agent.model,
            agent.runs_at_once,
        )
        for key, agent, profile in zip(chips_keys, config.agents, profiles, strict=True)
    )


def folders_of(paths: Paths, config: Config) -> list[Path]:
    """Every folder in which this config puts agents' files."""
    shared = config.folder or config.folders or node.default_folders(paths)
    return list(dict.fromkeys([shared, *(each.folder for each in config.agents if each.folder)]))


async def _check_before_joining(paths: Paths, config: Config) -> list[preflight.Checked]:
    make_state_folder(paths)
    entry.check_room_for_key(paths)
    for folder in folders_of(paths, config):
        preflight.check_folder(folder)
    return await preflight.before_joining(config, paths.state)


def _refuse_beside_node_service() -> None:
    service = node_service.find()
    if service is None:
        return
    fix = "Replace it with this one: chips-hermes keep"
    if service.running():
        raise AlreadyRunning(
            f"The Node bridge is running from {shown(service.file)}, and two bridges with one key "
            "would answer every message twice.",
            fix,
        )
    log.warning(
        "The Node bridge will start at your next login, from %s, and answer too. %s",
        shown(service.file),
        fix,
    )
