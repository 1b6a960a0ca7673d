"""Plain HTTP to a gateway on this machine, for httpx.

Each run holds a connection, and httpx's own pool looks at every one of them for each request. It
also hands on a stream one event at a time. Here a request takes the newest idle connection, a read
gives all that has arrived, and what arrives between reads wakes nothing.
"""

import asyncio
import socket
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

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
    def __init__(self, family: socket.AddressFamily) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket = socket.socket(family)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._http = h11.Connection(h11.CLIENT)
        self._idle_since = 0.0

    async def open(self, address: tuple[Any, ...]) -> None:
        try:
            await self._loop.sock_connect(self._socket, address)
        except BaseException:
            self.close()
            raise

    async def send(self, request: httpx.Request, within: float | None) -> None:
        head = h11.Request(
            method=request.method, target=request.url.raw_path, headers=request.headers.raw
        )
        events = (head, h11.Data(await request.aread()), h11.EndOfMessage())
        data = b"".join(self._http.send(each) or b"" for each in events)
        # A server may refuse a body and hang up before all of it is sent. Its answer says why.
        with suppress(ConnectionError):
            async with asyncio.timeout(within):
                await self._loop.sock_sendall(self._socket, data)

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
        await asyncio.sleep(0)  # A stream that never runs dry must not keep the loop to itself.
        async with asyncio.timeout(within):
            self._http.receive_data(await self._loop.sock_recv(self._socket, _READ_AT_MOST))

    def rest(self) -> bool:
        """False if it can take no other request."""
        if not self._http.our_state is self._http.their_state is h11.DONE:
            return False
        self._http.start_next_cycle()
        self._idle_since = time.monotonic()
        return not self._http.trailing_data[0]

    @property
    def is_stale(self) -> bool:
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            silent = isinstance(error, BlockingIOError)
            return not silent or time.monotonic() - self._idle_since > _IDLE_FOR
        return True  # The server has hung up, or spoken out of turn.

    def close(self) -> None:
        self._socket.close()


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
        self._addresses: list[Any] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        within = request.extensions["timeout"]
        connection = await self._take(request.url, within["connect"])
        try:
            with _failing_as(httpx.ReadTimeout, httpx.ReadError):
                await connection.send(request, within["write"])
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
                return await self._connect(url)

    async def _connect(self, url: httpx.URL) -> _Connection:
        """`localhost` may have two addresses, of which Hermes listens on one."""
        self._addresses = self._addresses or await asyncio.get_running_loop().getaddrinfo(
            url.host, url.port or 80, type=socket.SOCK_STREAM
        )
        failure = OSError()
        for family, *_, address in self._addresses:
            try:
                connection = _Connection(family)
                await connection.open(address)
            except OSError as error:
                failure = error
            else:
                return connection
        raise failure

    def _give_back(self, connection: _Connection) -> None:
        if not connection.rest():
            connection.close()
            return
        self._idle.append(connection)
        if len(self._idle) > _IDLE_AT_MOST:
            self._idle.popleft().close()
