"""The time, and waiting for it. A test gives the bridge a clock that it can move."""

import asyncio
import time
from contextlib import suppress


class Clock:
    """This machine's clock."""

    def now(self) -> float:
        """Give the time of day, which goes on while the machine sleeps and can be set back."""
        return time.time()

    def monotonic(self) -> float:
        """Count the seconds that the machine has been awake."""
        return time.monotonic()

    async def wait(self, event: asyncio.Event, seconds: float | None) -> bool:
        """Wait until the event is set, or for so many seconds awake. Say whether it is set."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
        return event.is_set()

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)
