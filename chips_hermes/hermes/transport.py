"""Plain HTTP to a gateway on this machine, for httpx.

Each run holds a connection, and httpx's own pool looks at every one of them for each request. It
also hands on a stream one event at a time. Here a request takes the newest idle connection, and a
read gives all that has arrived.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import h11
import httpx

_IDLE_AT_MOST = 20
_IDLE_FOR = 5.0
_READ_AT_MOST = 64 * 1024


@contextmanager
def _failing_as(
    timed_out: type[httpx.TimeoutException], broke: type[httpx.NetworkError]
) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise timed_out("timed out") from None
    except OSError as error:
        raise broke(str(error)) from None
    except h11.RemoteProtocolError as error:
        raise httpx.RemoteProtocolError(str(error)) from None
    except h11.LocalProtocolError as error:
        raise httpx.LocalProtocolError(str(error)) from None


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self._idle_since = 0.0

    def send(self, request: httpx.Request, body: bytes) -> None:
        head = h11.Request(
            method=request.method, target=request.url.raw_path, headers=request.headers.raw
        )
        events = (head, h11.Data(body), h11.EndOfMessage())
        self._writer.write(b"".join(self._http.send(each) or b"" for each in events))

    async def head(self, within: float | None) -> h11.Response:
        while not isinstance(event := self._http.next_event(), h11.Response):
            if event is h11.NEED_DATA:
                await self._receive(within)
        return event

    async def body(self, within: float | None) -> bytes:
        """All of it that has arrived. Empty at its end."""
        parts: list[bytes] = []
        while self._http.their_state is h11.SEND_BODY:
            event = self._http.next_event()
            if isinstance(event, h11.Data):
                parts.append(event.data)
            elif event is h11.NEED_DATA:
                if parts:
                    break
                await self._receive(within)
        return b"".join(parts)

    async def _receive(self, within: float | None) -> None:
        async with asyncio.timeout(within):
            self._http.receive_data(await self._reader.read(_READ_AT_MOST))

    def rest(self) -> bool:
        """False if it can take no other request."""
        if not self._http.our_state is self._http.their_state is h11.DONE:
            return False
        self._http.start_next_cycle()
        self._idle_since = time.monotonic()
        return not self._http.trailing_data[0]

    @property
    def is_stale(self) -> bool:
        closed = self._reader.at_eof() or self._writer.is_closing()
        return closed or time.monotonic() - self._idle_since > _IDLE_FOR

    def close(self) -> None:
        self._writer.transport.abort()


class _Body(httpx.AsyncByteStream):
    def __init__(
        self, connection: _Connection, within: float | None, done: Callable[[_Connection], None]
    ) -> None:
        self._connection, self._within, self._done = connection, within, done

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _failing_as(httpx.ReadTimeout, httpx.ReadError):
            while chunk := await self._connection.body(self._within):
                yield chunk

    async def aclose(self) -> None:
        self._done(self._connection)


class LocalTransport(httpx.AsyncBaseTransport):
    """For one server. Only a failure to connect is a ConnectError, and nothing is sent twice."""

    def __init__(self) -> None:
        self._idle: deque[_Connection] = deque()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        within, body = request.extensions["timeout"], await request.aread()
        connection = await self._take(request.url, within["connect"])
        try:
            with _failing_as(httpx.ReadTimeout, httpx.ReadError):
                connection.send(request, body)
                head = await connection.head(within["read"])
        except BaseException:
            connection.close()
            raise
        stream = _Body(connection, within["read"], self._give_back)
        return httpx.Response(head.status_code, headers=head.headers.raw_items(), stream=stream)

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _take(self, url: httpx.URL, within: float | None) -> _Connection:
        while self._idle:
            if not (connection := self._idle.pop()).is_stale:
                return connection
            connection.close()
        with _failing_as(httpx.ConnectTimeout, httpx.ConnectError):
            async with asyncio.timeout(within):
                return _Connection(*await asyncio.open_connection(url.host, url.port or 80))

    def _give_back(self, connection: _Connection) -> None:
        if not connection.rest():
            connection.close()
            return
        self._idle.append(connection)
        if len(self._idle) > _IDLE_AT_MOST:
            self._idle.popleft().close()
