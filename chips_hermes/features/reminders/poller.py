"""Looks at each profile that owes a room something. With nothing owed, nothing is polled."""

import logging
import math
from collections import defaultdict
from collections.abc import Awaitable, Iterator

from chips_hermes.bridge.control.findings import Problem
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.runtime.failures import Fault, Severity
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.errors import HermesError
from chips_hermes.features.reminders import subagents
from chips_hermes.features.reminders.discover import Discovery
from chips_hermes.features.reminders.jobs import AT_LEAST_EVERY, Round
from chips_hermes.features.reminders.orphans import Orphans
from chips_hermes.features.reminders.post import Poster
from chips_hermes.features.reminders.store import (
    Delegated,
    Promise,
    Promises,
    Scheduled,
    Unbilled,
    Unread,
)
from chips_hermes.hermes import cron
from chips_hermes.hermes.client import Away, NotTaken
from chips_hermes.turn.state import Turn

log = logging.getLogger(__name__)

_WHEN_AWAY = 5
_TROUBLES_LOGGED = 100


class Poll(Task):
    kind = "reminders.poll"
    work = "Looking for a job's or a sub-agent's result"
    profile: tuple[str, str]


class Poller:
    """Keeps a timer for each profile with an open promise."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        profiles: Profiles,
        promises: Promises,
        discovery: Discovery,
        poster: Poster,
        orphans: Orphans,
    ) -> None:
        self._runtime, self._clock, self._chips = runtime, runtime.clock, chips
        self._profiles, self._promises = profiles, promises
        self._discovery, self._poster, self._orphans = discovery, poster, orphans
        # By profile: when each job, with its due time, was first seen to be due and not begun.
        self._due_since: dict[str, dict[tuple[str, float], float]] = defaultdict(dict)
        self._troubles: set[str] = set()
        runtime.tasks.register(Poll, self._poll)

    def on_turn_ended(self, conversation: str, turn: Turn) -> None:
        if self._discovery.expect(conversation, turn):
            self.wake()

    def on_rooms_changed(self) -> None:
        for job in self._promises.of(Scheduled):
            # Its room may be one that is being erased, of which no word is to be kept.
            if job.name and not self._poster.can_hear(job):
                self._promises.save(job.model_copy(update={"name": ""}))
        self.wake()

    def wake(self) -> None:
        for named in {promise.profile for promise in self._watched()}:
            if connection := self._profiles.find(*named):
                name, url = connection.profile.name, connection.profile.url
                self._runtime.tasks.set_timer(Poll(profile=(name, url)), url, self._clock.now())

    def stranded(self) -> Iterator[Problem]:
        """Tell `doctor` of the jobs whose results cannot reach their rooms."""
        for name, url in {job.profile for job in self._promises.of(Scheduled)}:
            if self._profiles.find(name, url) is None:
                says = f'Rooms have jobs on the profile "{name}", which is no longer in the config.'
                yield Problem("warn", says, "Add it again, and their results are posted.")

    def _watched(self, connection: ProfileConnection | None = None) -> list[Promise]:
        return [
            promise
            for promise in self._promises.all()
            if connection is None or self._profiles.find(*promise.profile) is connection
            if isinstance(promise, Unread)
            or (isinstance(promise, Scheduled) and not promise.shelved)
            or (isinstance(promise, Scheduled) and self._orphans.holds(promise))
            or self._poster.can_hear(promise)
        ]

    async def _poll(self, task: Poll) -> float | None:
        # Only a bridge that has caught up with Chips knows which rooms are still there.
        await self._chips.live.wait()
        connection = self._profiles.find(*task.profile)
        if connection is None or connection.profile.url != task.profile[1]:
            return None  # `wake` has set a timer for the address that it has now.
        try:
            await connection.abilities()
            wait = await self._look(connection)
        except HermesError as error:  # The connection reports its own health.
            log.debug("Reminders wait for Hermes: %s", error)
            self._due_since.pop(connection.profile.url, None)
            wait = _pause_after(error)
        return None if wait == math.inf else self._clock.now() + wait

    async def _look(self, connection: ProfileConnection) -> float:
        """Look at each of a profile's promises. Say how soon to look again."""
        poster, client, now, waits = self._poster, connection.client, self._clock.now, []
        for turn in self._watched(connection):
            if isinstance(turn, Unread):
                waits.append(await self._alone(turn, self._discovery.read(connection, turn)))
        watched = self._watched(connection)
        for each in watched:
            if isinstance(each, Delegated):
                waits.append(await self._alone(each, subagents.look(poster, client, each, now())))
            elif isinstance(each, Unbilled):
                waits.append(await self._alone(each, subagents.bill(poster, client, each, now())))
        if scheduled := [promise for promise in watched if isinstance(promise, Scheduled)]:
            listed = await cron.jobs(client)
            waited = self._waited(connection.profile.url, listed)
            look = Round(self._clock, self._promises, poster, connection, listed).look
            for job in sorted(scheduled, key=lambda job: job.since):
                if self._orphans.holds(job):
                    work = self._orphans.pause(client, job, listed.get(job.id))
                else:
                    work = look(job, waited.get(job.id, 0))
                waits.append(await self._alone(job, work))
        return min((wait for wait in waits if wait is not None), default=math.inf)

    async def _alone(self, promise: Promise, work: Awaitable[float | None]) -> float | None:
        """Keep one promise's trouble from holding up the others. It is tried again."""
        failures, wait = self._runtime.failures, None
        with failures.attempt(Poll.work) as attempt:
            wait = await work
        if (error := attempt.error) is None:
            return wait
        if isinstance(error, NotTaken):
            raise error
        if attempt.severity is Severity.FAULT:
            failures.keep(Fault(conversation=promise.conversation), "faults", Poll.work, error)
        elif str(error) not in self._troubles and len(self._troubles) < _TROUBLES_LOGGED:
            self._troubles.add(str(error))
            log.warning("A job's or sub-agent's result waits: %s", error)
        return _pause_after(error)

    def _waited(self, url: str, listed: dict[str, cron.Job]) -> dict[str, float]:
        """Say how long each job has been due and not begun, while both machines were awake."""
        now, awake, due_since = self._clock.now(), self._clock.monotonic(), self._due_since[url]
        idle = (job for job in listed.values() if not job.running)
        due = {(job.id, job.due) for job in idle if job.due and job.due < now}
        for key in due_since.keys() - due:
            del due_since[key]
        return {key[0]: awake - due_since.setdefault(key, awake) for key in due}


def _pause_after(error: Exception) -> float:
    return _WHEN_AWAY if isinstance(error, Away) else AT_LEAST_EVERY
