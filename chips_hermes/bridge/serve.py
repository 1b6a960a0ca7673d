"""The running bridge, from its first connection until it is cancelled."""

import asyncio
import time
from contextlib import AsyncExitStack, closing

from chips_hermes.bridge import later, plugin, settings
from chips_hermes.bridge.hearing.arrival import forget_other_harness
from chips_hermes.bridge.hearing.intake import Intake
from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.launch import Launch
from chips_hermes.errors import foremost
from chips_hermes.store.state import Store

_PRUNE_EVERY = 3600
# Long enough to hear a Stop that was given meanwhile, before a stored turn goes on.
_CATCH_UP_WITHIN = 3


async def serve(launch: Launch) -> None:
    """Raises BridgeError for what a person must mend. All else is retried or logged."""
    try:
        async with AsyncExitStack() as stack:
            store = stack.enter_context(closing(Store(launch.paths.database)))
            hub = Hub(launch, store, asyncio.TaskGroup())
            stack.push_async_callback(hub.close)
            async with hub.tasks:
                await _run(hub)
    except ExceptionGroup as errors:
        first = foremost(errors)
        raise first from first.__cause__


async def _run(hub: Hub) -> None:
    forget_other_harness(hub)
    intake = Intake(hub)
    try:
        hub.report.open()
        plugin.attach(hub)
        later.attach(hub)
        accepts = list(hub.frames)
        accepts += settings.attach(hub)
        hub.spawn(hub.report.keep_up)
        hub.spawn(hub.socket.run, intake, accepts)
        await asyncio.sleep(_CATCH_UP_WITHIN)
        intake.resume()
        while True:
            hub.store.past.prune(time.time())
            await asyncio.sleep(_PRUNE_EVERY)
    finally:
        hub.closing = True
