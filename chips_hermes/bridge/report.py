"""Says how the bridge is: to Chips, as the trouble line, and to `status`, in a file."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from typing import TYPE_CHECKING

from chips_hermes import __version__
from chips_hermes.base.status import AgentStatus, State, Status
from chips_hermes.chips import api, text
from chips_hermes.errors import BridgeError

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

_TROUBLE_LIMIT = 200
_FAILURE_STANDS = 60.0


class Report:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._status = Status(os.getpid(), time.time(), __version__, chips_url=hub.api.url)
        self._stale = asyncio.Event()
        self._told: tuple[str | None] | None = None
        self._restarting = False
        self._failure = ""

    def open(self) -> None:
        lines = [self._hub.line(agent.profile) for agent in self._hub.launch.agents]
        if any(line.gateway.local for line in lines):
            self._hub.frames["restart"] = self._on_restart
        self.changed()

    def connected(self) -> None:
        log.info("Connected to Chips at %s.", self._hub.api.url)
        self._status.state, self._status.reason = State.OK, ""
        self._told = None  # Chips forgets it.
        self.changed()

    def lost(self, reason: str) -> None:
        if self._status.state is not State.UNREACHABLE:
            log.warning("%s Work goes on, and is delivered when it is back.", reason)
            self._status.state, self._status.reason = State.UNREACHABLE, text.clean(reason)
            self.changed()

    def changed(self) -> None:
        self._stale.set()
        self._status.agents = []
        for agent in self._hub.launch.agents:
            health, profile = self._hub.line(agent.profile).health, agent.profile
            reason = f"{health.reason} {health.fix}".strip()
            self._status.agents.append(
                AgentStatus(agent.name, profile.name, profile.url, health.state, reason)
            )
        try:
            self._status.write(self._hub.launch.paths.status)
        except OSError as error:
            log.warning("The status file cannot be written: %s.", error.strerror)

    async def keep_up(self) -> None:
        while True:
            await self._stale.wait()
            await self._hub.socket.live.wait()
            self._stale.clear()
            try:
                await api.persist(self._tell)
            except api.Refused as refusal:
                log.info("Chips did not take the bridge's status: %s", refusal)

    async def _tell(self) -> None:
        trouble = self._trouble()
        known = trouble or all(each.state != State.STARTING for each in self._status.agents)
        if known and not self._restarting and self._told != (trouble,):
            await self._hub.api.report(self._hub.roster.harness, trouble)
            self._told = (trouble,)

    def _trouble(self) -> str | None:
        ailing = [each for each in self._status.agents if each.reason]
        names = text.clip(", ".join(each.name for each in ailing), _TROUBLE_LIMIT // 2)
        line = self._failure or (ailing and f"{names}: {ailing[0].reason}")
        return text.in_brief(line, _TROUBLE_LIMIT) if line else None

    def _on_restart(self, _: object) -> None:
        if not self._restarting:
            self._restarting = True
            self._hub.spawn(self._restart)

    async def _restart(self) -> None:
        """Chips takes the next report as the outcome, so none is made until that is known."""
        lines = list(self._hub.lines.values())
        gateways = {line.profile.gateway: line.gateway for line in lines if line.gateway.local}
        log.info("Restarting Hermes, as asked in Chips.")
        restarts = (gateway.restart() for gateway in gateways.values())
        outcomes = await asyncio.gather(*restarts, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException) and not isinstance(outcome, BridgeError):
                raise outcome
        failure = self._failure = next((f"Not restarted. {each}" for each in outcomes if each), "")
        for _ in range(20):  # It listens a moment before it is ready.
            await asyncio.gather(*(line.check() for line in lines))
            if failure or all(line.health.state is State.OK for line in lines):
                break
            await asyncio.sleep(0.5)
        self._restarting, self._told = False, None
        self.changed()
        if failure:
            log.warning("%s", failure)
            await asyncio.sleep(_FAILURE_STANDS)
            self._failure = ""
            self.changed()
