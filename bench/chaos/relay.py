"""A TCP relay on loopback between the bridge and a Hermes, which breaks the line on demand.

async with Relay(hermes, folder) as relay:      # Give the bridge `relay.home` as Hermes's home.
    relay.cut()
    trap = relay.trap("POST /v1/runs ", "lose the answer"); await trap.sprung()
"""

import asyncio
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from chips_hermes.sandbox.home import HermesHome
from chips_hermes.sandbox.loopback import HOST, free_port
from chips_hermes.sandbox.waiting import until

# Bytes are sent as the whole answer, and Hermes is not asked.
Mishap = Literal["lose the request", "withhold the answer", "lose the answer"] | bytes

_OF_THE_ANSWER = ("withhold the answer", "lose the answer")
_REQUEST = re.compile(rb"[A-Z]+ /\S* HTTP/1\.1")
_STOP = re.compile(r"POST /v1/runs/([^/]+)/stop ")
_RUN_ID = re.compile(rb'"run_id": *"([^"]+)"')


@dataclass
class Trap:
    request: str  # A pattern for the request's first line.
    mishap: Mishap
    done: bool = False

    async def sprung(self) -> None:
        await until(lambda: self.done, f"a request like {self.request!r}")


@dataclass(eq=False)
class _Link:
    bridge: asyncio.StreamWriter
    streaming: bool = False
    stalled: bool = False
    trap: Trap | None = None
    asking: bytes | None = None  # A request for a run, as far as it has come.


class Relay:
    def __init__(self, hermes: HermesHome, home: Path) -> None:
        self.home, self.keys = home, hermes.keys
        self.requests: list[str] = []  # The first line of each.
        self.asked: dict[str, bytes] = {}  # By run: the body of the request that began it.
        self.stopped_at: dict[str, float] = {}  # By run: when its first stop came. Monotonic.
        self._port, self._target = free_port(), hermes.port
        self._links: set[_Link] = set()
        self._traps: list[Trap] = []
        home.mkdir(parents=True, exist_ok=True)
        shutil.copy(hermes.home / "config.yaml", home)
        (home / "plugins").symlink_to(hermes.home / "plugins")
        env = (hermes.home / ".env").read_text()
        (home / ".env").write_text(env.replace(f"PORT={hermes.port}", f"PORT={self._port}"))

    async def __aenter__(self) -> Self:
        await self.listen()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.refuse()
        self.cut()
        await until(lambda: not self._links, "the relay's connections to close")

    async def listen(self) -> None:
        self._server = await asyncio.start_server(self._carry, HOST, self._port)

    def refuse(self) -> None:
        """Take no new connection until `listen`, as a Hermes that is down takes none."""
        self._server.close()

    def cut(self) -> None:
        for link in self._links:
            link.bridge.transport.abort()

    def stall_streams(self) -> None:
        """The event streams that are open stay so, and carry nothing more."""
        for link in self._links:
            link.stalled |= link.streaming

    def inject(self, data: bytes) -> None:
        """Add to each open event stream. Call it while Hermes is silent."""
        for link in self._links:
            if link.streaming:
                link.bridge.write(b"%x\r\n%s\r\n" % (len(data), data))

    async def streaming(self) -> None:
        await until(lambda: any(link.streaming for link in self._links), "an event stream")

    def trap(self, request: str, mishap: Mishap) -> Trap:
        """Have `mishap` befall the next request that matches."""
        self._traps.append(Trap(request, mishap))
        return self._traps[-1]

    async def _carry(self, asks: asyncio.StreamReader, bridge: asyncio.StreamWriter) -> None:
        if not self._server.is_serving():  # Accepted just before `refuse`, so `cut` missed it.
            bridge.transport.abort()
            return
        self._links.add(link := _Link(bridge))
        try:
            with suppress(OSError):
                answers, hermes = await asyncio.open_connection(HOST, self._target)
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._forward(link, asks, hermes))
                    group.create_task(self._answer(link, answers))
        finally:
            bridge.close()
            self._links.remove(link)

    async def _forward(
        self, link: _Link, asks: asyncio.StreamReader, hermes: asyncio.StreamWriter
    ) -> None:
        with suppress(OSError):
            while data := await asks.read(1 << 16):
                if first := _REQUEST.match(data):
                    self._begin(link, first[0].decode())
                if link.asking is not None:
                    link.asking += data
                if link.trap is None or link.trap.mishap in _OF_THE_ANSWER:
                    hermes.write(data)
        hermes.close()

    def _begin(self, link: _Link, request: str) -> None:
        self.requests.append(request)
        link.streaming = False
        link.asking = b"" if request.startswith("POST /v1/runs ") else None
        if stop := _STOP.match(request):
            self.stopped_at.setdefault(stop[1], time.monotonic())
        link.trap = next((t for t in self._traps if re.search(t.request, request)), None)
        if link.trap:
            self._traps.remove(link.trap)
            if isinstance(link.trap.mishap, bytes):
                link.bridge.write(link.trap.mishap)
            link.trap.done = link.trap.mishap not in _OF_THE_ANSWER

    async def _answer(self, link: _Link, answers: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await answers.read(1 << 16):
                if link.asking and (run := _RUN_ID.search(data)):
                    self.asked[run[1].decode()] = link.asking.partition(b"\r\n\r\n")[2]
                if link.trap:
                    link.trap.done = True
                    if link.trap.mishap == "lose the answer":
                        break
                elif not (link.stalled or link.bridge.is_closing()):
                    link.streaming |= b"text/event-stream" in data
                    link.bridge.write(data)
        link.bridge.close()
