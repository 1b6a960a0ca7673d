"""Whether a process is ready. It is looked at only while someone waits for it or asks."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import httpx

from chips_hermes.features.processes import keeper, ports
from chips_hermes.features.processes.process import READY, Process

_LOOK_EVERY = 0.02
_ANSWER_WITHIN = 2.0


async def look(process: Process) -> None:
    """Note that a process which is starting has become ready, if all of its signs say so."""
    order = process.order
    if (
        process.status == "starting"
        and (not order.ready_log or process.has(keeper.SAID))
        and (not order.port or await ports.accepts(order.port))
        and (not order.ready_url or await _answers(order.ready_url))
    ):
        process.mark(READY)


async def wait(process: Process, seconds: float) -> None:
    """Wait until a process is ready or has ended, or the time is up."""

    async def is_settled() -> bool:
        await look(process)
        return process.status != "starting"

    await until(is_settled, seconds)


async def until(holds: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not await holds():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_LOOK_EVERY)
    return True


async def _answers(url: str) -> bool:
    # A development server's certificate is its own, and nothing secret is sent.
    client = httpx.AsyncClient(trust_env=False, verify=False)
    try:
        async with client, asyncio.timeout(_ANSWER_WITHIN), client.stream("GET", url) as response:
            return not response.is_server_error
    except (httpx.HTTPError, httpx.InvalidURL, OSError):
        return False
