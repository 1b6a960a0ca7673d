"""Looks at each profile that owes a room something. With nothing owed, nothing is polled."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable
from contextlib import suppress

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import claiming, subagents, voice
from chips_hermes.bridge.later.jobs import AT_LEAST_EVERY, Round
from chips_hermes.bridge.later.ledger import (
    Delegated,
    Ledger,
    Promise,
    Scheduled,
    Unbilled,
    Unread,
    line_to,
)
from chips_hermes.bridge.line import Line
from chips_hermes.errors import ConfigError, HermesError, StateError
from chips_hermes.hermes import background, cron
from chips_hermes.hermes.client import Away, NotTaken
from chips_hermes.turn.state import Turn

log = logging.getLogger(__name__)

_WHEN_AWAY = 5


class Watch:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._ledger = hub, Ledger(hub)
        self._woken: dict[Line, asyncio.Event] = {}
        self._troubles: dict[Line, set[str]] = {}

    def turn_ended(self, room: str, turn: Turn) -> None:
        # `watched` and `run` speak only for the turn's last run.
        seen_whole = turn.watched and turn.run and not (turn.leg or turn.resumed)
        may_have = not seen_whole or not background.TOOLS.isdisjoint(turn.tools)
        if may_have and self._hub.store.past.reached(turn.id):
            claiming.expect(self._hub, room, turn)
            self._hub.store.once_committed(self.wake)

    def rooms_changed(self) -> None:
        for each in self._ledger.all():
            # Its room may be one that is being erased, of which no word is to be kept.
            if isinstance(each, Scheduled) and each.name and not voice.can_hear(self._hub, each):
                self._ledger.save(each.model_copy(update={"name": ""}))
        self.wake()

    def wake(self) -> None:
        for profile in {promise.profile for promise in self._watched()}:
            if line := line_to(self._hub, profile):
                if line not in self._woken:
                    self._woken[line] = asyncio.Event()
                    self._hub.spawn(self._watch, line)
                self._woken[line].set()

    def _watched(self, line: Line | None = None) -> list[Promise]:
        return [
            each
            for each in self._ledger.all()
            if line is None or line_to(self._hub, each.profile) is line
            if isinstance(each, Unread)
            or (isinstance(each, Scheduled) and not each.shelved)
            or voice.can_hear(self._hub, each)
        ]

    async def _watch(self, line: Line) -> None:
        woken = self._woken[line]
        due_since: dict[tuple[str, float], float] = {}
        while True:
            # Only a bridge that has caught up with Chips knows which rooms are still there.
            await self._hub.socket.live.wait()
            woken.clear()
            try:
                await line.abilities()
                wait = await self._look(line, due_since)
            except HermesError as error:  # The line reports its own health.
                log.debug("Reminders wait for Hermes: %s", error)
                due_since.clear()
                wait = _WHEN_AWAY if isinstance(error, Away) else AT_LEAST_EVERY
            with suppress(TimeoutError):
                async with asyncio.timeout(None if wait == math.inf else wait):
                    await woken.wait()

    async def _look(self, line: Line, due_since: dict[tuple[str, float], float]) -> float:
        hub, waits = self._hub, []
        for turn in self._watched(line):
            if isinstance(turn, Unread):
                waits.append(await self._alone(line, claiming.read(hub, line, turn)))
        watched = self._watched(line)
        for each in watched:
            if isinstance(each, Delegated):
                waits.append(await self._alone(line, subagents.look(hub, line, each)))
            elif isinstance(each, Unbilled):
                waits.append(await self._alone(line, subagents.bill(hub, line, each)))
        if scheduled := [each for each in watched if isinstance(each, Scheduled)]:
            listed = await cron.jobs(line.client)
            waited, look = _waited(listed, due_since), Round(hub, line, listed).look
            for each in sorted(scheduled, key=lambda each: each.since):
                waits.append(await self._alone(line, look(each, waited.get(each.id, 0))))
        return min((wait for wait in waits if wait is not None), default=math.inf)

    async def _alone(self, line: Line, work: Awaitable[float | None]) -> float | None:
        """One promise's trouble must hold up no other. It is tried again, and logged once."""
        try:
            return await work
        except (NotTaken, StateError):
            raise
        except Exception as error:
            logged = self._troubles.setdefault(line, set())
            if str(error) not in logged and len(logged) < 100:
                logged.add(str(error))
                fault = not isinstance(error, HermesError | ConfigError)
                log.warning("A job's or sub-agent's result waits: %s", error, exc_info=fault)
            return _WHEN_AWAY if isinstance(error, Away) else AT_LEAST_EVERY


def _waited(
    listed: dict[str, cron.Job], due_since: dict[tuple[str, float], float]
) -> dict[str, float]:
    """How long each job has been due and not begun, while Hermes was up and this machine awake."""
    now, idle = time.monotonic(), (job for job in listed.values() if not job.running)
    due = {(job.id, job.due) for job in idle if job.due and job.due < time.time()}
    for key in due_since.keys() - due:
        del due_since[key]
    return {key[0]: now - due_since.setdefault(key, now) for key in due}
