"""The one group that all of the bridge's asyncio tasks belong to."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVarTuple

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.runtime.failures import FailurePolicy

Arguments = TypeVarTuple("Arguments")

_RESTART_AFTER = 5.0


class _Ended(Exception):
    """Has a TaskGroup cancel its tasks."""


class Background:
    """Runs I/O side by side, under the failure policy. What must outlast a crash is a Task."""

    def __init__(self, failures: FailurePolicy, clock: Clock) -> None:
        self._failures, self._clock = failures, clock
        self._group: asyncio.TaskGroup | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.TaskGroup]:
        """Take work for as long as the block lasts, and then cancel all of it."""
        try:
            async with asyncio.TaskGroup() as group:
                self._group = group
                try:
                    yield group
                finally:
                    self._group = None
                raise _Ended
        except* _Ended:
            pass

    def spawn(
        self, work: str, do: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments
    ) -> asyncio.Task[None] | None:
        """Begin some work. Nothing is begun, and None is returned, while the bridge is ending."""

        async def run() -> None:
            with self._failures.contain(work):
                await do(*arguments)

        if self._group is None:
            return None
        running = run()
        try:
            return self._group.create_task(running)
        except RuntimeError:  # Another task has just failed.
            running.close()
            return None

    def keep_running(
        self, work: str, do: Callable[[], Awaitable[object]]
    ) -> asyncio.Task[None] | None:
        """Begin an endless loop, and begin it again whenever it fails."""

        async def run() -> None:
            while True:
                with self._failures.contain(work):
                    await do()
                await self._clock.sleep(_RESTART_AFTER)

        return self.spawn(work, run)
