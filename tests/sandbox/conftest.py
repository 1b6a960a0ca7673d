"""A harness that is only a socket and an HTTP client: it sends exactly what a test tells it to."""

import asyncio
import json
from itertools import count

import aiohttp
import pytest
from websockets.asyncio.client import connect

from chips_hermes.sandbox.chips.wire import new_id

ACCEPTS = ("restart", "context", "models", "heartbeats", "context_windows", "jobs")


class BareHarness:
    def __init__(self, chips, http):
        self.chips, self.http = chips, http
        env = chips.harness_env()
        self.id = env["CHIPS_HARNESS_ID"]
        self.headers = {"Authorization": f"Bearer {env['CHIPS_HARNESS_TOKEN']}"}
        self.socket = None
        self._keys = count()

    async def connect(self, since=None, accepts=ACCEPTS):
        """Open a new socket in place of the last, and wait until its stream is live."""
        if self.socket:
            self.socket.transport.abort()
        self.unread = []
        self.socket = await connect(
            self.chips.url.replace("http", "ws") + "/v1/ws",
            additional_headers=self.headers,
            proxy=None,
            max_size=None,
        )
        client = {"name": "bare", "version": "1"}
        await self.tell("hello", protocol={"min": 1, "max": 1}, client=client, accepts=accepts)
        self.hello = await self.hear("hello")
        start = {} if since is None else {"since": since}
        await self.tell("subscribe", workspace_id=self.hello["workspace_id"], **start)
        await self.caught_up()

    async def tell(self, frame, **fields):
        await self.socket.send(json.dumps({"frame": frame, **fields}))

    async def take(self, wanted):
        """The first unread frame that `wanted` is true of."""
        async with asyncio.timeout(20):
            while (frame := next(filter(wanted, self.unread), None)) is None:
                self.unread.append(json.loads(await self.socket.recv()))
        self.unread.remove(frame)
        return frame

    async def frame(self, name):
        return await self.take(lambda frame: frame["frame"] == name)

    async def hear(self, type_):
        return (await self.take(lambda f: f.get("event", {}).get("type") == type_))["event"]

    async def caught_up(self):
        """The type or name of all that is unread, once Chips has nothing more to send."""
        await self.tell("ping", ts=1)
        await self.frame("pong")
        return [frame.get("event", {}).get("type", frame["frame"]) for frame in self.unread]

    async def send(self, type_, key=None, **fields):
        """Send an event. Its `ack` or `error` frame."""
        key = key or f"key-{next(self._keys)}"
        await self.tell("event", event={"type": type_, "idempotency_key": key, **fields})
        return await self.take(
            lambda f: f["frame"] in ("ack", "error") and f.get("idempotency_key") == key
        )

    async def start(self, room=None, **fields):
        """Start a run, and give it as the person sees it."""
        room = room or self.chips.home
        ids = {"space_id": room.id, "run_id": new_id("run")}
        answer = await self.send("run.started", goal="A goal", **ids, **fields)
        assert answer["frame"] == "ack", answer
        return room.runs[-1]

    async def ask(self, run, command="make", kind="shell.exec", risk=(), **fields):
        action = {"kind": kind, "input": {"command": command}}
        ask = {"approval_id": new_id("apr"), "action": action, "risk": risk, "expires_in": 60}
        answer = await self.send("approval.request", run_id=run.id, **ask | fields)
        assert answer["frame"] == "ack", answer
        return run.cards[-1]

    async def call(self, method, path, body=None, data=None):
        """The status and the body. A path without a leading slash is under this harness."""
        path = path if path.startswith("/") else f"/v1/harnesses/{self.id}/{path}"
        async with self.http.request(
            method, self.chips.url + path, json=body, data=data, headers=self.headers
        ) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.read())

    async def register(self, key, **fields):
        return await self.call("POST", "agents", {"key": key, "name": key.title(), **fields})

    async def seat(self, key, room=None):
        """Register an agent, which the person then puts in a room."""
        await self.register(key)
        agent = await self.chips.agent(key)
        (room or self.chips.open_room(key)).add(agent)
        return agent

    async def upload(self, filename, data):
        _, slot = await self.call("POST", "/v1/uploads", {"filename": filename})
        await self.call("PUT", slot["upload_url"], data=data)
        return slot["attachment_id"]


@pytest.fixture
async def bare(chips):
    """A bare harness that has joined, with every capability, and is connected."""
    async with aiohttp.ClientSession() as http:
        bare = BareHarness(chips, http)
        await bare.connect()
        yield bare
        bare.socket.transport.abort()
