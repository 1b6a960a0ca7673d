"""Restarts the gateways on this machine, when someone presses Restart in Chips."""

import asyncio
import logging
from collections.abc import Collection

from chips_hermes.base.status import State
from chips_hermes.bridge.control import stored
from chips_hermes.bridge.control.report import Report
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids
from chips_hermes.hermes.gateway import LocalGateway

log = logging.getLogger(__name__)

_FAILURE_STANDS = 60.0
_CHECKS, _CHECK_EVERY = 20, 0.5
_ENDS_THIS_TURN = (
    "Someone pressed Restart in Chips, so Hermes is restarting. That ends what I am working on."
)


class Restart:
    """Chips takes the next report as the outcome, so none is made until that is known."""

    def __init__(self, runtime: Runtime, profiles: Profiles, report: Report) -> None:
        self._runtime, self._profiles, self._report = runtime, profiles, report

    def listen(self, router: Router) -> None:
        if any(connection.gateway.local for connection in self._profiles.in_use()):
            router.on_frame("restart", "restart", self._on_restart)

    def _on_restart(self, _: object) -> None:
        if not self._report.silent:
            self._report.silent = True
            self._runtime.background.spawn("Restarting Hermes", self._restart_all)

    async def _restart_all(self) -> None:
        report, clock, connections = self._report, self._runtime.clock, self._profiles.in_use()
        gateways = {c.profile.gateway: c.gateway for c in connections if c.gateway.local}
        log.info("Restarting Hermes, as asked in Chips.")
        try:
            self._tell_rooms(gateways)
            outcomes = await asyncio.gather(*map(self._restart, gateways.values()))
            failure = report.failure = next(filter(None, outcomes), "")
            for _ in range(_CHECKS):  # It listens a moment before it is ready.
                await asyncio.gather(*(connection.check() for connection in connections))
                if failure or all(c.health.state is State.OK for c in connections):
                    break
                await clock.sleep(_CHECK_EVERY)
        finally:
            report.silent = False
        report.tell_again()
        if failure:
            log.warning("%s", failure)
            await clock.sleep(_FAILURE_STANDS)
            report.failure = ""
            report.changed()

    def _tell_rooms(self, gateways: Collection[str]) -> None:
        """Tell each room whose turn the restart ends. Chips has no way to ask the presser first."""
        failures = self._runtime.failures
        for turn in stored.turns(self._runtime.db.rows):
            connection = self._report.roster.connection_in(turn.conversation)
            if turn.in_hermes and connection and connection.profile.gateway in gateways:
                log.info("The restart ends the turn %s.", turn.id)
                with failures.change("Telling a room of a restart"):
                    key = ids.derive("restart", turn.id)
                    failures.tell_room(turn.conversation, key, _ENDS_THIS_TURN)

    async def _restart(self, gateway: LocalGateway) -> str:
        """Restart one gateway, and say why if that failed."""
        with self._runtime.failures.attempt("Restarting Hermes") as attempt:
            await gateway.restart()
        return f"Not restarted. {attempt.error}" if attempt.error else ""
