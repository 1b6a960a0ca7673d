"""What must be right before a link is spent, and the less that must be right at later starts."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.status import State
from chips_hermes.config import Config
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.health import Health, stuck
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import api_servers
from chips_hermes.startup import profiles

log = logging.getLogger(__name__)

# Once joined, these are all the time that a slow or starting Hermes may cost the other agents.
_ANSWER_WITHIN = 3.0
_START_WITHIN = 30.0

Checked = tuple[Profile, Health]


class KeyRefused(HermesError):
    pass


def check_folder(folder: Path) -> None:
    """That it is there or can be made. Makes nothing."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not os.path.isdir(nearest):  # noqa: PTH112 (Path.is_dir may raise)
        why = "is not a folder"
    elif not os.access(nearest, os.W_OK | os.X_OK):
        why = "is not yours to write in"
    else:
        return
    raise ConfigError(
        f"Agents cannot keep files in {shown(folder)}: {shown(nearest)} {why}.",
        'Correct that, or set another "folders" or "folder" in the config.',
    )


async def before_joining(config: Config, state: Path) -> list[Checked]:
    """Main must answer. Another agent may be down, but not wrong."""
    choices = [profiles.candidates(config, agent) for agent in config.agents]
    checked = await _settle_all(choices, None)
    main, health = checked[0]
    if health.state == State.UNREACHABLE:
        if main.gateway_home and _api_server_is_off(main.gateway_home):
            raise profiles.ApiServerOff(main.gateway_home)
        if config.manage_gateway and not health.is_stuck:
            gateway = LocalGateway(main, state)
            await _start(gateway)
            checked = await _settle_all(choices, None)  # It may be at another of its addresses.
            if gateway.trouble and checked[0][1].state == State.UNREACHABLE:
                raise HermesError(f"{health.reason} {gateway.trouble.cause}", gateway.trouble.fix)
    for index, (_, health) in enumerate(checked):
        if not health.usable and (index == 0 or health.state != State.UNREACHABLE):
            raise _error(config, index, health)
    _warn(config, checked, state)
    return checked


async def once_joined(config: Config, state: Path, *, attended: bool) -> list[Checked]:
    """The bridge can tell Chips of most trouble itself, and wait for it to pass."""
    choices = [profiles.candidates(config, agent) for agent in config.agents]
    checked = await _settle_all(choices, _ANSWER_WITHIN)
    # The bridge starts a gateway itself. Only a choice of key or port is worth waiting here for.
    undecided = any(len(each) > 1 for each in choices)
    all_down = all(health.state == State.UNREACHABLE for _, health in checked)
    if config.manage_gateway and undecided and all_down and not checked[0][1].is_stuck:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_WITHIN):
                await _start(LocalGateway(checked[0][0], state))
        checked = await _settle_all(choices, _ANSWER_WITHIN)
    hopeless = attended and all(health.state == State.BAD_KEY for _, health in checked)
    for index, (_, health) in enumerate(checked):
        # Unattended, one agent's profile must not keep the others from answering.
        if hopeless or (health.state == State.NOT_SERVED and (attended or index == 0)):
            raise _error(config, index, health)
    _warn(config, checked, state)
    return checked


async def _start(gateway: LocalGateway) -> None:
    if gateway.local and not gateway.stopped:
        log.info("Hermes's gateway is not answering. Starting it.")
    await gateway.ensure()


async def _settle_all(choices: Sequence[list[Profile]], within: float | None) -> list[Checked]:
    async def settle(each: tuple[Profile, ...]) -> Checked:
        try:
            async with asyncio.timeout(within):
                return await profiles.settle(each)
        except TimeoutError:
            return each[0], stuck(each[0], f"did not answer within {within:.0f} s")

    distinct = list(dict.fromkeys(map(tuple, choices)))
    settled = await asyncio.gather(*map(settle, distinct))
    return [settled[distinct.index(tuple(each))] for each in choices]


def _api_server_is_off(home: Path) -> bool:
    """A key in the shell does not turn on a gateway that Hermes's own service starts."""
    return not any(server.enabled for server in api_servers(home))


def _reason(config: Config, index: int, health: Health) -> str:
    whose = f"{config.agents[index].called}: " if len(config.agents) > 1 else ""
    return whose + health.reason


def _error(config: Config, index: int, health: Health) -> HermesError:
    kind = KeyRefused if health.state == State.BAD_KEY and not health.needs_own_key else HermesError
    return kind(_reason(config, index, health), health.fix)


def _warn(config: Config, checked: Sequence[Checked], state: Path) -> None:
    for index, (profile, health) in enumerate(checked):
        if health.state != State.OK:
            fix = LocalGateway(profile, state).advised(health, managed=config.manage_gateway).fix
            log.warning("%s %s", _reason(config, index, health), fix)
