"""Waiting, with a deadline, for something to become true."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class Watched:
    """Something that changes. A change wakes only those who wait on this one thing."""

    def __init__(self) -> None:
        self._waiters: set[asyncio.Future[None]] = set()

    def changed(self) -> None:
        while self._waiters:
            _wake(self._waiters.pop())

    async def until(
        self,
        look: Callable[[], T | None],
        timeout: float,
        wanted: str,
        seen: Callable[[], str],
        poll: float | None = None,
    ) -> T:
        """The first true value of `look`. On timeout, says what was wanted and what was seen."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        while not (found := look()):
            left = deadline - loop.time()
            if left <= 0:
                raise TimeoutError(f"Waited {timeout:g} s for {wanted}. Instead:\n{seen()}")
            waiter: asyncio.Future[None] = loop.create_future()
            self._waiters.add(waiter)
            timer = loop.call_later(min(left, poll or left), _wake, waiter)
            try:
                await waiter
            finally:
                timer.cancel()
                self._waiters.discard(waiter)
        return found


def _wake(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)
