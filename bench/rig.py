"""The real command, between the stand-in Chips in this process and a Hermes in another."""

import asyncio
import gc
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

from bench.bare import Bare
from bench.usage import Usage
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import Chips, Limits, Room, Run
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.service import copy

ANSWER = "It is done."
MESSAGE = f"Please tidy up the notes from today. [[say {ANSWER}]]"
_ROOMS_AT_ONCE = 10


class Gateway(NamedTuple):
    """How to reach one Hermes."""

    url: str
    key: str
    home: Path


@dataclass(frozen=True)
class Rig:
    chips: Chips
    bridge: Bridge
    bare: Bare

    @property
    def usage(self) -> Usage:
        return Usage(self.bridge.pid)

    async def turn(self, room: Room) -> float:
        """Seconds from Chips sending the message to Chips receiving the reply."""
        first = len(self.chips.sent)
        room.say(MESSAGE)
        began = time.monotonic()  # The frame is made, and leaves at the next await.
        check_answered(await (await room.next_run()).ended())
        return self.arrivals("message.post", first)[0] - began

    def arrivals(self, kind: str, first: int) -> list[float]:
        """When Chips received each such event, of the bridge's events from number `first` on."""
        sent = zip(self.chips.sent[first:], self.chips.sent_at[first:], strict=True)
        return [at for event, at in sent if event["type"] == kind]

    async def rooms(self, count: int) -> list[Room]:
        """New rooms, each with an agent of its own."""
        rooms: list[Room] = []
        while left := min(count - len(rooms), _ROOMS_AT_ONCE):
            first = len(self.chips.workspace.rooms)
            titles = (f"Room {first + number}" for number in range(left))
            rooms += await asyncio.gather(*map(self.chips.room_with_agent, titles))
        await self.usage.settle()
        return rooms

    async def become_the_service(self) -> copy.Copy:
        """Run the bridge as `keep` leaves it: from a copy without the development tools."""
        await self.bridge.stop()
        await self.chips.disconnected()
        made = copy.make(self.bridge.home)
        self.bridge.command = [str(made.command)]
        await self.bridge.start(service=True)
        await self.usage.settle()
        return made

    async def posted(self, path_end: str) -> list[dict[str, Any]]:
        """The stand-in Hermes's record of such POSTs. Each call empties its whole record."""
        received = await self.bare.get("/stand-in/received")
        return [r for r in received if r["method"] == "POST" and r["path"].endswith(path_end)]


def check_answered(run: Run) -> None:
    if run.state != "done" or not run.reply.endswith(ANSWER):  # A notice may come first.
        raise RuntimeError(f"A turn went wrong: {run!r}")


def is_whole(run: Run, words: int) -> bool:
    """Check that a run replied with every word of a stream, in order."""
    return run.state == "done" and run.reply.split() == [f"w{each}" for each in range(words)]


@asynccontextmanager
async def on_hermes(
    folder: Path,
    url: str,
    key: str,
    home: Path,
    config: dict[str, Any] | None = None,
    env: dict[str, str] | None = None,
) -> AsyncIterator[Rig]:
    bare = Bare(url, key)
    # The stand-in keeps its whole log. Pauses to collect it would be charged to the bridge.
    gc.disable()
    try:
        async with Chips(Limits(wait=300, frames_behind=10**6)) as chips, bare.http:
            with Bridge(folder / "bridge", home, config, env) as bridge:
                await bridge.start(chips.link())
                await chips.connected()
                await chips.home.next_reply()
                rig = Rig(chips, bridge, bare)
                await rig.usage.settle()
                yield rig
                if chips.faults:
                    raise RuntimeError(f"Chips found a fault: {chips.faults[0]}")
    finally:
        gc.enable()


@asynccontextmanager
async def on_real_hermes(folder: Path, model: ScriptedModel) -> AsyncIterator[Rig]:
    """Run with the plugin and every feature, on 0.19 or the Hermes that HERMES_BIN names."""
    hermes = ScratchHermes(folder / "hermes", model)
    hermes.install_plugin()
    config = {"manageGateway": True}  # As it is for users.
    async with hermes, on_hermes(folder, hermes.url, hermes.key, hermes.home, config) as rig:
        yield rig


async def version_of(bare: Bare) -> str:
    return str((await bare.get("/health"))["version"])


@asynccontextmanager
async def stand_in(folder: Path, *options: str) -> AsyncIterator[Gateway]:
    """Run the stand-in Hermes in a process of its own."""
    command = ("-m", "chips_hermes.sandbox.hermes22", str(folder), *options)
    hermes = await asyncio.create_subprocess_exec(sys.executable, *command, stdin=PIPE, stdout=PIPE)
    try:
        assert hermes.stdout
        said = json.loads(await hermes.stdout.readline())
        yield Gateway(said["url"], said["key"], Path(said["home"]))
    finally:
        if hermes.returncode is None:
            hermes.kill()
        await hermes.wait()


@asynccontextmanager
async def on_stand_in(folder: Path, *options: str) -> AsyncIterator[Rig]:
    config = {"agents": [{"runsAtOnce": 9999}]}  # The stand-in has no threads to run out of.
    async with (
        stand_in(folder / "hermes", *options) as gateway,
        on_hermes(folder, *gateway, config) as rig,
    ):
        yield rig
