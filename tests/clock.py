"""A clock that runs as the machine's does, and that a test can also move."""

import asyncio
from contextlib import suppress

from chips_hermes.base.clock import Clock


class MovableClock(Clock):
    def __init__(self):
        self._ahead = self._awake = 0.0
        self._waits = set()

    def now(self):
        return super().now() + self._ahead

    def monotonic(self):
        return super().monotonic() + self._awake

    async def wait(self, event, seconds):
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds) as timeout:
                self._waits.add(timeout)
                try:
                    await event.wait()
                finally:
                    self._waits.discard(timeout)
        return event.is_set()

    def advance(self, seconds):
        """Let time pass, with the machine awake."""
        self._ahead += seconds
        self._awake += seconds
        for timeout in self._waits:
            if timeout.when() is not None and not timeout.expired():
                timeout.reschedule(timeout.when() - seconds)

    def jump(self, seconds):
        """Move the time of day alone, as a sleep does, or a clock that is set back."""
        self._ahead += seconds
