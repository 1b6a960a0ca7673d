"""The client's connections, against a server that says exactly these bytes."""

import asyncio
import contextlib
import re
from dataclasses import replace

import httpx
import pytest

from chips_hermes.hermes.client import Away, Client, NotTaken
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.loopback import dead_port

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n"


class Server:
    """Each of `answers` is the bytes for one request, and whether it then hangs up."""

    def __init__(self):
        self.answers = []
        self.requests = []
        self.connections = 0
        self.hung_up = asyncio.Event()

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while request := await reader.readuntil(b"\r\n\r\n"):
                self.requests.append(request)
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


def client_of(url):
    return Client(Profile("default", url, url, "old-key", "a test", None, None))


@pytest.fixture
async def listening(server):
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0) as listening:
        yield listening


@pytest.fixture
async def client(listening):
    client = client_of(f"http://localhost:{listening.sockets[0].getsockname()[1]}")
    async with client.http:
        yield client


async def test_requests_in_turn_share_one_connection(server, client):
    server.answers = [(OK, False), (STREAM + b"0\r\n\r\n", False), (OK, False)]
    assert [await client.call("GET", "/") for _ in range(3)] == [{}] * 3
    assert server.connections == 1


@pytest.mark.parametrize(
    "first", [OK, b"HTTP/1.0 200 OK\r\n\r\n{}"], ids=["closed while idle", "ended by closing"]
)
async def test_a_connection_that_hermes_closed_is_not_used_again(server, client, first):
    server.answers = [(first, True), (OK, False)]
    await client.call("GET", "/")
    await server.hung_up.wait()
    assert await client.call("POST", "/") == {}
    assert (server.connections, len(server.requests)) == (2, 2)


async def test_a_hermes_that_ended_since_the_last_request_has_not_taken_the_next(
    server, listening, client
):
    server.answers = [(OK, True)]
    await client.call("GET", "/")
    listening.close()
    await server.hung_up.wait()
    with pytest.raises(NotTaken):
        await client.call("POST", "/")


async def test_a_stream_is_read_as_it_comes_and_one_left_early_is_closed(server, client):
    server.answers = [(STREAM, False), (OK, False)]
    async with client.http.stream("GET", "/") as response:
        assert (await anext(response.aiter_raw())).startswith(b"{")
    await server.hung_up.wait()
    assert await client.call("GET", "/") == {}


@pytest.mark.parametrize("earlier", [0, 1], ids=["on a new connection", "on a kept one"])
@pytest.mark.parametrize("answer", [b"", b"nonsense\r\n\r\n", OK[:-1], STREAM])
async def test_a_request_that_may_have_arrived_is_neither_sent_again_nor_called_not_taken(
    server, client, answer, earlier
):
    server.answers = [(OK, False)] * earlier + [(answer, True), (OK, False)]
    for _ in range(earlier):
        await client.call("GET", "/")
    with pytest.raises(Away) as raised:
        await client.call("POST", "/")
    assert (raised.type, server.connections, len(server.requests)) == (Away, 1, earlier + 1)


@pytest.mark.parametrize("answer", [b"", STREAM])
async def test_silence_times_out_and_closes_the_connection(server, client, answer):
    server.answers = [(answer, False)]
    with pytest.raises(Away, match="took too long") as raised:
        await client.call("POST", "/", timeout=httpx.Timeout(30, read=0.05))
    assert raised.type is Away
    await server.hung_up.wait()


async def test_a_closed_port_has_not_taken_the_request():
    with dead_port() as port:
        client = client_of(f"http://127.0.0.1:{port.getsockname()[1]}")
        async with client.http:
            with pytest.raises(NotTaken):
                await client.call("POST", "/")


async def test_a_new_key_goes_with_the_next_request_and_never_to_another_address(server, client):
    server.answers = [(OK, False)] * 2
    await client.call("GET", "/")
    client.use(renewed := replace(client.profile, key="new-key", key_source="elsewhere"))
    with pytest.raises(ValueError, match="keeps its address"):
        client.use(replace(renewed, url="http://hermes.test", key="other-key"))
    await client.call("GET", "/")
    keys = [re.findall(rb"Bearer (\S+)", request) for request in server.requests]
    assert (keys, client.profile) == ([[b"old-key"], [b"new-key"]], renewed)
