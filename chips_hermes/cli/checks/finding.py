"""What a check is given, and what it gives back."""

import asyncio
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from chips_hermes import config as config_file
from chips_hermes.base import lock
from chips_hermes.base.actions import Action
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import Status
from chips_hermes.chips.keys import Kept
from chips_hermes.config import Agent, Config
from chips_hermes.errors import BridgeError, JoinError, Revoked
from chips_hermes.hermes import advice
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile
from chips_hermes.service import installed
from chips_hermes.startup import entry, profiles

Found = tuple[Profile, Health]

_ACTIONS = {
    profiles.NeedsSetup: Action.SETUP,
    profiles.NoHermes: Action.HERMES_INSTALL,
    JoinError: Action.JOIN,
    Revoked: Action.JOIN,
}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "fail"]  # With "warn" the bridge works, at some cost.
    says: str
    fix: str = ""
    action: Action | None = None  # Where the fix is one of our commands.
    gateway: str | None = None  # The address of the one gateway that the action is for.

    @classmethod
    def of(cls, error: BridgeError, whose: str = "") -> "Finding":
        actions = (action for kind, action in _ACTIONS.items() if isinstance(error, kind))
        return cls("fail", whose + error.cause, error.fix, next(actions, None))

    def restarting(self, profile: Profile) -> "Finding":
        """Name a restart of this profile's gateway as the action, if it is on this machine."""
        if not advice.is_local(profile):
            return self
        return replace(self, action=Action.GATEWAY_RESTART, gateway=profile.gateway)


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

    @property
    def has_joined(self) -> bool:
        try:
            return self.kept is not None
        except JoinError:
            return False
        except BridgeError:  # The config is wrong, say, which no new link would mend.
            return self.paths.key.exists()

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
