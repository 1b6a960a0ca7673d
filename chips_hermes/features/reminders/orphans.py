"""Pauses the jobs whose rooms were left behind by a new link, and says so in Main's new room."""

import logging
import math

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.chips import ids
from chips_hermes.features.reminders import wording
from chips_hermes.features.reminders.store import Promises, Scheduled
from chips_hermes.hermes import cron
from chips_hermes.hermes.client import Client
from chips_hermes.store.database import Database

log = logging.getLogger(__name__)

_UNTIL_THERE_IS_A_ROOM = 2


class Orphans:
    """Deals with each promise that has outlived its conversation, which only a new link allows."""

    def __init__(
        self, db: Database, promises: Promises, directory: Directory, outbox: Outbox
    ) -> None:
        self._db, self._promises, self._directory, self._outbox = db, promises, directory, outbox

    def holds(self, promise: Scheduled) -> bool:
        return promise.conversation not in self._directory.conversations

    async def pause(self, client: Client, promise: Scheduled, job: cron.Job | None) -> float:
        """Pause a job that would run again, and tell of it once. Say how soon to look again."""
        if job and job.due:
            promise.paused, promise.shelved = True, False
            self._promises.save(promise)
            await cron.switch(client, job.id, on=False)
            log.warning("Job %s is paused: its room is from before the new link.", job.id)
        if job is None or promise.shelved or not promise.paused:
            self._promises.save(promise, kept=True)
        elif (room := self._mains_room()) is None:
            return _UNTIL_THERE_IS_A_ROOM
        else:
            words = wording.paused_by_a_new_link(job.name, job.id)
            with self._db.transaction():
                if self._promises.save(promise, kept=True):
                    self._outbox.post(room, ids.derive("later", promise.key, "new link"), words)
                    self._directory.conversations.add_note(room, wording.note(words))
        return math.inf

    def _mains_room(self) -> str | None:
        """Give Main's first conversation, once it has said hello."""
        directory = self._directory
        leads = (agent for agent in directory.agents.all().values() if agent.lead)
        rooms = (room for lead in leads for room in directory.conversations.of_agent(lead.id))
        present = (room.id for room in rooms if room.present)
        return None if directory.harness.owes_hello else next(present, None)
