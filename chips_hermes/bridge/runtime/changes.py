"""Waiting for stored state to become what some work needs."""

import asyncio
from collections.abc import Callable
from functools import partial

from chips_hermes.store.database import Database


class Changes:
    """Wakes those who wait on a subject, such as a conversation's id, once it has changed."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: dict[str, asyncio.Event] = {}

    async def until(self, subject: str, holds: Callable[[], object]) -> None:
        while not holds():
            await self._waiting.setdefault(subject, asyncio.Event()).wait()

    def notify(self, subject: str) -> None:
        """Have each `until` of the subject look again, after the commit."""
        self._db.once_committed(partial(self._wake, subject))

    def _wake(self, subject: str) -> None:
        if change := self._waiting.pop(subject, None):
            change.set()
