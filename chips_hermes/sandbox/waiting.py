"""Waiting, with a deadline, for what another thread or process does."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

PATIENCE = 60.0
T = TypeVar("T")


async def until(look: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """The first true value of `look()`."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}.")
        await asyncio.sleep(0.02)
    return found


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Like asyncio.run, but the thread keeps its current loop, which may be a test's."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(work)
