"""One run: its status, and its numbered stream of events."""

import asyncio
import json
import time
import uuid
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from chips_hermes.sandbox.hermes22.replies import Json

BACKLOG = 1000
ENDINGS = ("completed", "failed", "cancelled", "interrupted")
CLOSED = b": stream closed\n\n"


@dataclass(eq=False)
class Reader:
    transport: asyncio.Transport
    frames: asyncio.Queue[bytes] = field(default_factory=asyncio.Queue)
    stalled: bool = False


class Run:
    def __init__(self, profile: str, session_id: str | None, body: Json) -> None:
        self.id = f"run_{uuid.uuid4().hex}"
        self.profile = profile
        self.session_id = session_id or self.id
        self.body = body
        self.session_key = ""
        self.durable = False  # A run with an Idempotency-Key outlives a restart.
        self.swept = False
        self.task: asyncio.Task[None] | None = None
        self.readers: set[Reader] = set()
        self.backlog: deque[tuple[int, bytes]] = deque(maxlen=BACKLOG)
        self.asks: dict[str, asyncio.Future[str]] = {}
        self.steers: list[str] = []
        self.status: Json = {"object": "hermes.run", "run_id": self.id, "created_at": time.time()}
        self.set("queued", session_id=self.session_id, model=body.get("model", "hermes-agent"))

    @property
    def state(self) -> str:
        return str(self.status["status"])

    @property
    def ended(self) -> bool:
        return self.state in ENDINGS

    def shown(self) -> Json:
        return self.status

    def set(self, state: str, /, **fields: Any) -> None:
        self.status.update(fields, status=state, updated_at=time.time())
        if state != "waiting_for_approval":
            self.status.pop("approval", None)

    def event(self, name: str, /, **fields: Any) -> Json:
        return {"event": name, "run_id": self.id, "timestamp": time.time(), **fields}

    def emit(self, name: str, /, **fields: Any) -> None:
        """Leaves the state alone: after an ask times out, Hermes still says that it waits."""
        if not self.ended:
            self.status["last_event"] = name
            self.send(self.event(name, **fields))

    def emit_step(self, name: str, call_id: str, /, **fields: Any) -> None:
        self.emit(name, **fields)

    def send(self, event: Json) -> None:
        self.put(json.dumps(event | {"seq": self._next_seq()}))

    def put(self, data: str) -> None:
        self._append(f"id: {self._next_seq()}\ndata: {data}\n\n".encode())

    async def ask(self, command: str, pattern: str, timeout: float, **fields: Any) -> str:
        """Raise an approval. Gives the choice, or "timeout"."""
        request_id = uuid.uuid4().hex
        ask = self.event(
            "approval.request",
            command=command,
            pattern_key=pattern,
            pattern_keys=[pattern],
            request_id=request_id,
            choices=["once", "session", "always", "deny"],
        )
        self.asks[request_id] = asyncio.get_running_loop().create_future()
        self.set("waiting_for_approval", last_event="approval.request", approval=ask | fields)
        self.send(ask | fields)
        try:
            async with asyncio.timeout(timeout):
                return await self.asks[request_id]
        except TimeoutError:
            return "timeout"
        finally:
            self.asks.pop(request_id, None)

    def end(self, state: str, /, **fields: Any) -> None:
        if not self.ended:
            self.set(state, last_event=f"run.{state}", **fields)
            self.send(self.event(f"run.{state}", **fields))
            self._append(CLOSED)

    def attach(self, reader: Reader, last_seq: int | None) -> None:
        after = -1 if last_seq is None else last_seq
        replay = [each for each in self.backlog if each[0] > after]
        reader.frames.put_nowait(b": open\n\n")
        if replay and replay[0][0] > after + 1:
            gap = self.event("replay.truncated", oldest_retained_seq=replay[0][0])
            gap |= {} if last_seq is None else {"requested_seq": last_seq}
            reader.frames.put_nowait(f"data: {json.dumps(gap)}\n\n".encode())
        for _, frame in replay:
            reader.frames.put_nowait(frame)
        if self.ended and not replay:
            reader.frames.put_nowait(CLOSED)
        self.readers.add(reader)

    def _next_seq(self) -> int:
        return self.backlog[-1][0] + 1 if self.backlog else 0

    def _append(self, frame: bytes) -> None:
        self.backlog.append((self._next_seq(), frame))
        for reader in self.readers:
            reader.frames.put_nowait(frame)
