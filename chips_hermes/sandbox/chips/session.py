"""One socket: the handshake, the replay, acks, and liveness."""

from __future__ import annotations

import asyncio
import json
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from aiohttp import WebSocketError, WSMsgType, web

from . import door
from .hearing import Hearing
from .shapes import ABSENT, Count, Name, Positive, Shape, check, id_of, items, length, load
from .wire import Json, Refused, given, new_id, timestamp

if TYPE_CHECKING:
    from .participants import Harness
    from .trouble import Trouble
    from .workspace import Workspace

FRAME_BYTES = 4 * 1024 * 1024
_PAGE = 500


class _Range(Shape):
    min: Positive
    max: Positive


class _Client(Shape):
    name: Name
    version: Annotated[str, length(1, 60)]


class _Budget(Shape):
    lines: Count = ABSENT
    chars: Count = ABSENT


class _Frame(Shape):
    frame: str


class _Hello(_Frame):
    protocol: _Range
    client: _Client
    accepts: Annotated[list[Annotated[str, length(1, 40)]], items(0, 32)] = ABSENT
    context: _Budget = ABSENT


class _Subscribe(_Frame):
    workspace_id: Annotated[str, id_of("ws")]
    since: Count = ABSENT


class _Event(_Frame):
    event: Json


class _Beat(_Frame):
    ts: Count


_FRAMES: dict[str, type[Shape]] = {
    "hello": _Hello,
    "subscribe": _Subscribe,
    "event": _Event,
    "ping": _Beat,
    "pong": _Beat,
}


class Session:
    def __init__(
        self, workspace: Workspace, trouble: Trouble, harness: Harness, request: web.Request
    ) -> None:
        self._workspace, self._trouble, self._harness = workspace, trouble, harness
        self._request = request
        self._outgoing: asyncio.Queue[str | bytes | tuple[int, str]] = asyncio.Queue()
        self._hearing: Hearing | None = None
        self._delivered = 0
        self._subscribed_at: float | None = None
        self._heard_at = time.monotonic()
        self._unanswered = 0
        self._over = False
        self.accepts: frozenset[str] = frozenset()

    @property
    def live(self) -> bool:
        return self._subscribed_at is not None and not self._over

    async def serve(self) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=FRAME_BYTES + 1, compress=False, timeout=1)
        await socket.prepare(self._request)
        self._harness.sessions.append(self)
        try:
            async with asyncio.TaskGroup() as tasks:
                writer = tasks.create_task(self._write(socket))
                pinger = tasks.create_task(self._ping())
                async for message in socket:
                    if isinstance(message.data, WebSocketError) and message.data.code == 1009:
                        self._workspace.fault("A frame was over 4 MiB, so its socket was closed.")
                    elif message.type is not WSMsgType.ERROR and not self._over:
                        self._receive(message.data)
                pinger.cancel()
                if not socket.closed:
                    self._outgoing.put_nowait((1000, ""))
                await asyncio.wait([writer], timeout=1 if self._over else 0)
                writer.cancel()
        finally:
            self._end()
        return socket

    async def _write(self, socket: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while not isinstance(item := await self._outgoing.get(), tuple):
                await (socket.send_str(item) if isinstance(item, str) else socket.send_bytes(item))
            await socket.close(code=item[0], message=item[1].encode())

    async def _ping(self) -> None:
        limits = self._workspace.limits
        while not self._over:
            await asyncio.sleep(limits.ping)
            if time.monotonic() - self._heard_at > limits.silence:
                self.close(1001, "idle")
            self.send({"frame": "ping", "ts": int(time.time() * 1000)})

    def send(self, frame: Json | str | bytes) -> None:
        if self._over:
            return
        self._unanswered += 1
        if self._unanswered > self._workspace.limits.frames_behind:
            self.fall_behind()
        else:
            self._outgoing.put_nowait(json.dumps(frame) if isinstance(frame, dict) else frame)

    def fall_behind(self) -> None:
        message = "You are too far behind. Reconnect and resume with `since`."
        frame = {"frame": "error", "code": "too_far_behind", "message": message}
        self._outgoing.put_nowait(json.dumps(frame))
        self.close(1008, "too_far_behind")

    def close(self, code: int, reason: str) -> None:
        if not self._over:
            self._outgoing.put_nowait((code, reason))
            self._end()

    def cut(self) -> None:
        self._end()
        if self._request.transport:
            self._request.transport.abort()

    def go_silent(self) -> None:
        self._end()
        if self._request.transport:
            self._request.transport.pause_reading()

    def _end(self) -> None:
        self._over = True
        if self in self._harness.sessions:
            self._harness.sessions.remove(self)
            if not self._harness.sessions:
                self._harness.status = None
            self._workspace.watched.changed()

    def deliver(self, event: Json) -> None:
        if not self.live or self._hearing is None or event["seq"] <= self._delivered:
            return
        self._delivered = event["seq"]
        if heard := self._hearing.of(event):
            self.send({"frame": "event", "event": heard})
            self._receipt(event, heard)

    def _receipt(self, event: Json, heard: Json) -> None:
        """A person's words into a run that is going are followed by a `receipt` frame."""
        if event["actor"]["kind"] != "person" or heard["type"] not in ("message.new", "run.steer"):
            return
        runs = self._workspace.rooms[event["space_id"]].live_runs
        if any(run.agent.harness is self._harness for run in runs):
            how = "steered" if event.get("mode") in ("steer", "interrupt") else "queued"
            key = event["idempotency_key"]
            self.send({"frame": "receipt", "idempotency_key": key, "disposition": how})

    def _receive(self, data: str | bytes) -> None:
        self._heard_at, self._unanswered = time.monotonic(), 0
        try:
            raw = load(data)
            name = str(raw.get("frame"))
            if name not in _FRAMES:
                raise ValueError(f"no frame is called {name}")
            frame, dropped = check(_FRAMES[name], raw, f"the {name} frame")
        except (ValueError, Refused) as error:
            self._fail("invalid_frame", f"That is not a frame that Chips understands: {error}")
            return
        self._workspace.undeclared(f"The {name} frame", dropped)
        if name == "hello":
            self._hello(frame)
        elif name == "ping":
            self.send({"frame": "pong", "ts": frame["ts"]})
        elif name == "pong":
            pass
        elif self._hearing is None:
            self._fail("invalid_frame", f"Say hello before {name}.")
        elif name == "subscribe":
            self._subscribe(frame, self._hearing)
        else:
            self._event(frame["event"])

    def _fail(self, code: str, message: str) -> None:
        self._workspace.fault(f"Chips refused a frame: {message}")
        self.send({"frame": "error", "code": code, "message": message})

    def _hello(self, frame: Json) -> None:
        if frame["protocol"]["min"] > 1:
            self._fail("protocol_unsupported", "This server speaks protocol 1.")
            self.close(1008, "protocol_unsupported")
            return
        workspace, harness = self._workspace, self._harness
        self.accepts = frozenset(frame.get("accepts", ()))
        self._hearing = Hearing(workspace, harness, frame.get("context", {}))
        harness.hellos.append(frame)
        # No `capabilities`, and no `seq`: the real hello has neither.
        manifest = {
            "harness_id": harness.id,
            "display_name": harness.name,
            "owner_id": harness.owner.id,
            "ephemeral": False,
        }
        agents = [agent.manifest() for agent in harness.agents.values()]
        hello = given(
            v=1,
            type="hello",
            id=new_id("evt"),
            ts=timestamp(),
            workspace_id=workspace.id,
            actor={"kind": "system", "id": "system"},
            protocol={"min": 1, "max": 1},
            server=given(name="chipsd", version="stand-in", takes=list(workspace.takes) or None),
            harnesses=[manifest],
            harness=manifest,
            agents=agents if self._hearing.knows_agents else None,
            autonomy=harness.policy.level(None),
            policy=harness.policy.wire() | given(mode=harness.policy.mode),
            spaces=[room.id for room in workspace.rooms.values() if room.holds(harness)],
        )
        self.send({"frame": "event", "event": hello})

    def _subscribe(self, frame: Json, hearing: Hearing) -> None:
        log = self._workspace.log
        if frame["workspace_id"] != self._workspace.id:
            self._fail("forbidden", "You may only subscribe to your own workspace.")
            return
        # As in Chips, a `since` past the newest event is believed: nothing up to it is ever sent.
        self._delivered = frame.get("since", len(log))
        self._subscribed_at = time.monotonic()
        if "events" in self.accepts:
            missed = [heard for heard in map(hearing.of, log[self._delivered :]) if heard]
            self._delivered = max(self._delivered, len(log))
            for start in range(0, len(missed), _PAGE):
                self.send({"frame": "events", "events": missed[start : start + _PAGE]})
        for event in log[self._delivered :]:
            self.deliver(event)
        self._workspace.watched.changed()

    def _event(self, event: Json) -> None:
        self._workspace.received(event)
        key = event.get("idempotency_key")
        if not isinstance(key, str) or not key:
            self._fail("invalid_frame", "Every event carries an idempotency key.")
            return
        if self._trouble.swallows(event):
            return
        refusal = self._trouble.refusal_of(event)
        if refusal is None:
            try:
                ack = door.submit(self._workspace, self._harness, event)
            except Refused as refused:
                refusal = refused
                self._blame(event, refused)
            else:
                if not self._trouble.loses_ack_of(event):
                    self.send({"frame": "ack", **ack})
                return
        self.send(
            {
                "frame": "error",
                "code": refusal.code,
                "message": refusal.message,
                "idempotency_key": key[:200],
            }
        )

    def _blame(self, event: Json, refusal: Refused) -> None:
        """A refusal is a fault, unless no harness could have known to avoid it."""
        workspace = self._workspace
        resent = (self._harness, event["idempotency_key"]) in workspace.keys
        too_soon = refusal.since is not None and (
            self._subscribed_at is None
            or time.monotonic() - max(refusal.since, self._subscribed_at)
            < workspace.limits.crossing
        )
        sentence = f"Chips refused {event.get('type')}: {refusal.message}"
        if resent or too_soon or refusal.code == "stale_file":
            workspace.crossed.append(sentence)
        else:
            workspace.fault(sentence)
