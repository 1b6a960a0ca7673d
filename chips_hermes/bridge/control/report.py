"""Says how the bridge is: to Chips, as the trouble line, and on this machine, as its `Status`."""

import asyncio
import logging
import os

from chips_hermes import __version__
from chips_hermes.base.status import State, Status
from chips_hermes.bridge.control.roster import Roster
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import api, text

log = logging.getLogger(__name__)

_TROUBLE_LIMIT = 200


class Report:
    """Keeps the status, its file, and what Chips was last told, in step."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        chips: ChipsLink,
        directory: Directory,
        profiles: Profiles,
    ) -> None:
        self._runtime, self._config, self._chips = runtime, config, chips
        self._directory, self.roster = directory, Roster(config, directory, profiles)
        self.status = Status(os.getpid(), runtime.clock.now(), __version__, chips_url=chips.api.url)
        self.silent = False  # While set, Chips is told nothing.
        self.failure = ""  # While set, it is the trouble line.
        self._stale = asyncio.Event()
        self._told: tuple[str | None] | None = None
        runtime.hooks.health_changed.add(self.changed)
        runtime.hooks.reconfigured.add(self.changed)

    def start(self) -> None:
        self.changed()
        self._runtime.background.keep_running("Telling Chips how the bridge is", self._keep_up)

    def connected(self) -> None:
        log.info("Connected to Chips at %s.", self._chips.api.url)
        self.status.state, self.status.reason = State.OK, ""
        self.tell_again()  # Chips forgets it.

    def lost(self, reason: str) -> None:
        if self.status.state is not State.UNREACHABLE:
            log.warning("%s Work goes on, and is delivered when it is back.", reason)
            self.status.state, self.status.reason = State.UNREACHABLE, text.clean(reason)
            self.changed()

    def tell_again(self) -> None:
        self._told = None
        self.changed()

    def changed(self) -> None:
        self._stale.set()
        self.status.agents = self.roster.configured()
        try:
            self.status.write(self._config.paths.status)
        except OSError as error:
            log.warning("The status file cannot be written: %s.", error.strerror)

    async def _keep_up(self) -> None:
        while True:
            await self._stale.wait()
            await self._chips.live.wait()
            self._stale.clear()
            try:
                await api.persist(self._tell)
            except api.Refused as refusal:
                log.info("Chips did not take the bridge's status: %s", refusal)

    async def _tell(self) -> None:
        trouble = self._trouble()
        known = trouble or all(agent.state != State.STARTING for agent in self.status.agents)
        if known and not self.silent and self._told != (trouble,):
            await self._chips.api.report(self._directory.harness.id, trouble)
            self._told = (trouble,)

    def _trouble(self) -> str | None:
        ailing = [agent for agent in self.status.agents if agent.reason]
        names = text.clip(", ".join(agent.name for agent in ailing), _TROUBLE_LIMIT // 2)
        line = self.failure or (ailing and f"{names}: {ailing[0].reason}")
        return text.in_brief(line, _TROUBLE_LIMIT) if line else None
