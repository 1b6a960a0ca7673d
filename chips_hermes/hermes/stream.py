"""Reads a run's event stream, once, for as long as it lasts."""

import logging
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from httpx_sse import EventSource

from chips_hermes.base.wire import read_object
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import Away, Client

log = logging.getLogger(__name__)

LARGEST_EVENT = 16 * 1024 * 1024
_TIMEOUT = httpx.Timeout(45, connect=10)  # A keepalive comes every 30 s.


class _Metered(httpx.AsyncByteStream):
    """The SSE parser would gather an endless event for as long as there is memory."""

    def __init__(self, stream: httpx.AsyncByteStream, client: Client) -> None:
        self._stream, self._client = stream, client
        self.count = 0

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self.count += len(chunk)
            if self.count > LARGEST_EVENT:
                name = self._client.name
                raise Away(f"{name} sent an event of more than {LARGEST_EVENT >> 20} MB.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@contextmanager
def _counted(client: Client) -> Iterator[None]:
    client.streams += 1
    try:
        yield
    finally:
        client.streams -= 1


async def read(client: Client, run: str, after: int | None) -> AsyncGenerator[dict[str, Any], None]:
    """Each event's fields. Nothing, if Hermes no longer has the stream. Raises Away."""
    headers = {"Accept-Encoding": "identity"}
    if after is not None:
        headers["Last-Event-ID"] = str(after)
    route = runs.path(run, "/events")
    with client.reaching(), _counted(client):
        async with client.http.stream("GET", route, headers=headers, timeout=_TIMEOUT) as response:
            if not (response.is_success and isinstance(response.stream, httpx.AsyncByteStream)):
                return
            client.note_clock(response)
            response.stream = metered = _Metered(response.stream, client)
            async for frame in EventSource(response).aiter_sse():
                metered.count = 0
                if not frame.data:  # After an event with an id, the parser gives each keepalive.
                    continue
                try:
                    yield read_object(frame.data)
                except ValueError as error:
                    log.warning("Hermes sent an event that cannot be read: %s", error)
