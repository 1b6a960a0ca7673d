"""How each gateway of the config is. It asks Hermes itself, so it needs no bridge."""

import asyncio
from typing import Literal

from pydantic import BaseModel

from chips_hermes.base.status import State
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.panel.context import Panel
from chips_hermes.startup.profiles import candidates, settle


class Gateway(BaseModel):
    url: str
    is_local: bool
    state: Literal["ok", "stopped", "down", "stuck", "trouble"]
    version: str | None
    reason: str  # With "stuck" and "trouble".


class Gateways(BaseModel):
    gateways: list[Gateway]  # Main's first, if it has one.
    troubles: list[str]  # Why an agent has none.


def find(panel: Panel) -> tuple[dict[str, list[Profile]], list[str]]:
    """Give the profiles to try at each gateway's address, and why any agent has no gateway."""
    config = panel.config()
    found: dict[str, list[Profile]] = {}
    troubles = []
    for agent in config.agents:
        try:
            choices = candidates(config, agent)
        except BridgeError as error:
            troubles.append(str(error))
        else:
            found.setdefault(choices[0].gateway, choices)
    return found, list(dict.fromkeys(troubles))


async def survey(panel: Panel) -> Gateways:
    try:
        found, troubles = await asyncio.to_thread(find, panel)
    except ConfigError as error:
        return Gateways(gateways=[], troubles=[str(error)])
    gateways = await asyncio.gather(*(_examine(panel, choices) for choices in found.values()))
    return Gateways(gateways=gateways, troubles=troubles)


async def _examine(panel: Panel, choices: list[Profile]) -> Gateway:
    _, health = await settle(choices)
    local = LocalGateway(choices[0], panel.paths.state)
    gateway = Gateway(
        url=choices[0].gateway, is_local=local.local, state="ok", version=health.version, reason=""
    )
    if health.state is State.UNREACHABLE and not health.is_stuck:
        gateway.state = "stopped" if local.stopped else "down"
    elif health.state is not State.OK:
        gateway.state = "stuck" if health.is_stuck else "trouble"
        gateway.reason = f"{health.reason} {health.fix}".strip()
    return gateway
