"""Keeps the state small, and gets deleted words off the disk."""

from collections.abc import Callable

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.runtime.task_table import Task, TaskTable
from chips_hermes.bridge.runtime.tasks import TaskQueue
from chips_hermes.store import backups
from chips_hermes.store.database import Database

KEPT_FOR = 30 * 24 * 3600
_PRUNE_EVERY = 3600
_SCRUB_AGAIN_AFTER = 2


class Prune(Task):
    kind = "runtime.prune"
    work = "Pruning old records"


class Scrub(Task):
    kind = "runtime.scrub"
    work = "Erasing deleted words from the disk"


class Housekeeping:
    """Owns the two tasks that look after the state's files."""

    def __init__(
        self, db: Database, clock: Clock, tasks: TaskQueue, *prunes: Callable[[float], None]
    ) -> None:
        """Each of `prunes` deletes the records of finished work from before a time."""
        self._db, self._clock, self._tasks = db, clock, tasks
        self.prunes = list(prunes)  # Features add theirs.
        tasks.register(Prune, self._prune)
        tasks.register(Scrub, self._scrub)

    def start(self) -> None:
        self._tasks.set_timer(Prune(), "", self._clock.now())

    def scrub(self) -> None:
        """Erase what was just deleted from the log and the backups: now, or once that can be."""
        self._tasks.set_timer(Scrub(), "", self._clock.now() + _SCRUB_AGAIN_AFTER)
        self._db.once_committed(self._scrub_now)

    def _scrub_now(self) -> bool:
        backups.discard(self._db.path)
        return self._db.scrub()

    async def _scrub(self, _: Scrub) -> float | None:
        return None if self._scrub_now() else self._clock.now() + _SCRUB_AGAIN_AFTER

    async def _prune(self, _: Prune) -> float:
        now = self._clock.now()
        for prune in self.prunes:
            prune(now - KEPT_FOR)
        TaskTable(self._db).prune(now - KEPT_FOR)
        backups.discard(self._db.path, made_before=now - KEPT_FOR)
        return now + _PRUNE_EVERY
