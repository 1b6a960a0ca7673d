"""What a check is given, and what it gives back."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from chips_hermes import config as config_file
from chips_hermes.base import lock
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import Status
from chips_hermes.chips.keys import Kept
from chips_hermes.config import Agent, Config
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile
from chips_hermes.service import installed
from chips_hermes.startup import entry, profiles

Found = tuple[Profile, Health]


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "fail"]  # With "warn" the bridge works, at some cost.
    says: str
    fix: str = ""


class Scene:
    """What checks share, found out once. Each part raises BridgeError where it is wrong."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self._agents: dict[Agent, Found | BridgeError] | None = None

    @cached_property
    def config(self) -> Config:
        return config_file.load(self.paths.config)

    @cached_property
    def kept(self) -> Kept:
        kept = entry.choose(self.paths, self.config, None, may_join=False).kept
        if kept is None:
            raise entry.not_joined()
        return kept

    @cached_property
    def service(self) -> installed.ServiceState:
        return installed.state()

    @cached_property
    def bridge(self) -> Status | None:
        """Give what the bridge that runs with this config last said of itself."""
        status = Status.read(self.paths.status)
        return status if status and status.pid == lock.holder(self.paths) else None

    async def agents(self) -> dict[Agent, Found | BridgeError]:
        if self._agents is None:
            agents = self.config.agents
            found = await asyncio.gather(*map(self._find, agents))
            self._agents = dict(zip(agents, found, strict=True))
        return self._agents

    async def profiles(self) -> list[Found]:
        """Each profile that was found, once, however many agents use it."""
        found = (each for each in (await self.agents()).values() if isinstance(each, tuple))
        return list({each[0].url: each for each in found}.values())

    async def _find(self, agent: Agent) -> Found | BridgeError:
        try:
            return await profiles.settle(profiles.candidates(self.config, agent))
        except BridgeError as error:
            return error
