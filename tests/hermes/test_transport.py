"""The transport to a gateway on this machine, against a server that says exactly these bytes."""

import asyncio
import contextlib

import httpx
import pytest

from chips_hermes.base.net import http_client
from chips_hermes.hermes.transport import LocalTransport
from chips_hermes.sandbox.loopback import dead_port

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n"


class Server:
    """Each of `answers` is the bytes for one request, and whether it then hangs up."""

    def __init__(self):
        self.answers = []
        self.connections = 0
        self.hung_up = asyncio.Event()

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while await reader.readuntil(b"\r\n\r\n"):
                answer, hangs_up = self.answers.pop(0)
                writer.write(answer)
                if hangs_up:
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()
            with contextlib.suppress(ConnectionError):
                await writer.wait_closed()
            self.hung_up.set()


@pytest.fixture
def server():
    return Server()


@pytest.fixture
async def http(server):
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0) as listening:
        url = f"http://localhost:{listening.sockets[0].getsockname()[1]}"
        async with http_client(url, None, LocalTransport()) as http:
            yield http


async def test_requests_in_turn_share_one_connection(server, http):
    server.answers = [(OK, False), (STREAM + b"0\r\n\r\n", False), (OK, False)]
    assert [(await http.get("/")).text for _ in range(3)] == ["ok", "ab", "ok"]
    assert server.connections == 1


@pytest.mark.parametrize(
    "first",
    [(OK, True), (OK + OK.replace(b"ok", b"no"), False), (b"HTTP/1.0 200 OK\r\n\r\nok", True)],
    ids=["closed while idle", "answered twice", "ended by closing"],
)
async def test_a_connection_that_is_of_no_more_use_is_not_used_again(server, http, first):
    server.answers = [first, (OK, False)]
    assert (await http.get("/")).text == "ok"
    await server.hung_up.wait()
    assert (await http.get("/")).text == "ok"
    assert server.connections == 2


async def test_a_stream_is_read_as_it_comes_and_one_left_early_is_closed(server, http):
    server.answers = [(STREAM, False), (OK, False)]
    async with http.stream("GET", "/") as response:
        assert await anext(response.aiter_raw()) == b"ab"
    await server.hung_up.wait()
    assert (await http.get("/")).text == "ok"


@pytest.mark.parametrize("answer", [b"", b"nonsense\r\n\r\n", OK[:-1], STREAM])
async def test_a_request_that_may_have_arrived_is_not_taken_for_one_that_did_not(
    server, http, answer
):
    server.answers = [(answer, True)]
    with pytest.raises(httpx.RemoteProtocolError):
        await http.post("/")
    assert server.connections == 1


@pytest.mark.parametrize("answer", [b"", STREAM])
async def test_silence_times_out_and_closes_the_connection(server, http, answer):
    server.answers = [(answer, False)]
    with pytest.raises(httpx.ReadTimeout):
        await http.get("/", timeout=httpx.Timeout(30, read=0.05))
    await server.hung_up.wait()


async def test_a_closed_port_is_a_failure_to_connect():
    with dead_port() as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        async with http_client(url, None, LocalTransport()) as http:
            with pytest.raises(httpx.ConnectError):
                await http.get("/")
