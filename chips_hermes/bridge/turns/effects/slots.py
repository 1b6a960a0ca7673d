"""Bounds the turns that talk to Hermes at once, by how many files the process may have open."""

import asyncio
import resource
from collections.abc import Callable

# For the state, the log, Chips, files on their way, and requests outside any turn.
_SET_ASIDE = 96
# A run's stream, a request beside it, and two calls of the plugin's.
_FOR_EACH_TURN = 4
_AT_LEAST, _AT_MOST = 2, 10_000


def affordable() -> int:
    """Say how many turns fit in this process's limit of open files."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return _AT_MOST
    return min(max((limit - _SET_ASIDE) // _FOR_EACH_TURN, _AT_LEAST), _AT_MOST)


class Slots:
    """Gives each conversation one slot at most, first come, first served."""

    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)
        self._holders: set[str] = set()

    async def take(self, conversation: str, must_wait: Callable[[], None]) -> None:
        if conversation not in self._holders:
            if self._free.locked():
                must_wait()
            await self._free.acquire()
            self._holders.add(conversation)

    def release(self, conversation: str) -> None:
        if conversation in self._holders:
            self._holders.remove(conversation)
            self._free.release()
