"""The one durable queue: whatever must happen later or again, on the bridge's clock.

A task is stored with the change that calls for it and removed once it is done, so a crash loses
none, and its handler must be harmless to repeat. The tasks of one subject are done in order.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.runtime.background import Background
from chips_hermes.bridge.runtime.changes import Changes
from chips_hermes.bridge.runtime.failures import FailurePolicy, Severity
from chips_hermes.bridge.runtime.task_table import Row, Task, TaskTable
from chips_hermes.errors import BridgeError
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Task)

# The loop's clock stands still while the machine sleeps, so the time of day is read this often.
_LOOK_EVERY = 5.0
_PAUSE_FOR_EACH_TRY, _LONGEST_PAUSE = 0.25, 30.0


class TaskQueue:
    """Runs stored tasks when they are due. Those of a disabled feature wait for its return."""

    def __init__(
        self,
        db: Database,
        clock: Clock,
        failures: FailurePolicy,
        background: Background,
        changes: Changes,
    ) -> None:
        self._db, self._clock, self._table = db, clock, TaskTable(db)
        self._failures, self._background, self._changes = failures, background, changes
        self._kinds: dict[str, tuple[type[Task], Callable[[Any], Awaitable[float | None]]]] = {}
        self._started = False
        self._busy: set[str] = set()
        self._next_due = math.inf
        self._sooner = asyncio.Event()

    def register(self, kind: type[T], handle: Callable[[T], Awaitable[float | None]]) -> None:
        """Name a kind's handler. That returns None when done, or the time to be called again.

        If it raises, `failures.judge` decides whether it is tried again.
        """
        self._kinds[kind.kind] = (kind, handle)

    def add(self, task: Task, subject: str) -> None:
        """Have a task done as soon as the subject's earlier ones are."""
        now = self._clock.now()
        self._table.add(task, subject, 0, now)
        self._db.once_committed(partial(self._work_on, subject))

    def set_timer(self, task: Task, key: str, due: float) -> None:
        """Have a task done at a time of day, in place of any of its kind with that key."""
        subject, now = f"{task.kind}:{key}", self._clock.now()
        with self._db.transaction():
            self._table.remove_subject(subject)
            self._table.add(task, subject, due, now)
            self._db.once_committed(partial(self._expect, due))

    def cancel_timer(self, kind: type[Task], key: str) -> None:
        self._table.remove_subject(f"{kind.kind}:{key}")

    def pending(self, subject: str) -> list[str]:
        """List the kinds of the subject's tasks, the one that is under way included."""
        return self._table.kinds_pending(subject)

    def discard_failed(self, *, conversation: str, subject: str) -> None:
        """Delete the failed tasks of a conversation and of a subject, which may hold its words."""
        self._table.remove_failed(conversation, subject)

    def start(self) -> None:
        """Begin on what is stored. A task that had failed gets another try, as after an upgrade."""
        with self._db.transaction():
            for kind in self._kinds:
                self._table.revive(kind)
        self._started = True
        self._background.keep_running("Running timers", self._keep_time)

    async def _keep_time(self) -> None:
        looked_at = math.inf
        while True:
            self._sooner.clear()
            now = self._clock.now()
            if now < looked_at:
                self._table.follow_clock_back(now)
                self._next_due = now
            looked_at = now
            if self._next_due <= now:
                for subject in self._table.subjects_due(now):
                    self._work_on(subject)
                self._next_due = self._table.next_due(now)
            await self._clock.wait(self._sooner, min(self._next_due - now, _LOOK_EVERY))

    def _expect(self, due: float) -> None:
        if due < self._next_due:
            self._next_due = due
            self._sooner.set()

    def _work_on(self, subject: str) -> None:
        if self._started and subject not in self._busy:
            self._busy.add(subject)
            self._background.spawn("Running stored tasks", self._work, subject)

    async def _work(self, subject: str) -> None:
        try:
            while (row := self._table.first(subject)) and row.kind in self._kinds:
                if row.due > self._clock.now():
                    self._expect(row.due)
                    return
                await self._run(row)
                self._changes.notify(subject)
                await asyncio.sleep(0)  # A handler need not have awaited anything.
        finally:
            self._busy.discard(subject)

    async def _run(self, row: Row) -> None:
        kind, handle = self._kinds[row.kind]
        again_at = None
        with self._failures.attempt(kind.work) as attempt:
            again_at = await handle(Schema("tasks", kind).read(row.id, row.body))
        if attempt.error and attempt.severity is Severity.PASSING:
            self._retry(row, kind.work, attempt.error)
        elif attempt.error:
            self._failures.give_up(row.id, row.conversation, kind.work, attempt.error)
        elif again_at is None:
            self._table.remove(row.id)
        else:
            self._table.postpone(row.id, again_at, self._clock.now(), tries=0)

    def _retry(self, row: Row, work: str, error: BridgeError) -> None:
        log.log(logging.DEBUG if row.tries else logging.INFO, "%s waits: %s", work, error)
        tries, now = row.tries + 1, self._clock.now()
        pause = max(min(_PAUSE_FOR_EACH_TRY * tries, _LONGEST_PAUSE), getattr(error, "wait", 0))
        self._table.postpone(row.id, now + pause, now, tries)
