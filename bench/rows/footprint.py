"""What the bridge holds of the machine, at rest and after much work."""

import asyncio
import os
from pathlib import Path

from bench.figure import Figure
from bench.rig import Rig, on_real_hermes, on_stand_in
from bench.usage import MB
from chips_hermes.sandbox.chips import Room
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.script import say

_IDLE_FOR = 60  # Whole rounds of all that recurs: Chips's ping, and each look at Hermes.
_TURNS, _ROOMS = 10_000, 10


async def idle(folder: Path) -> list[Figure]:
    """The login service after one turn, for a minute."""
    with ScriptedModel() as model:
        async with on_real_hermes(folder, model) as rig:
            await rig.become_the_service()
            await rig.turn(rig.chips.home)
            await rig.usage.settle()
            before = rig.usage.cpu
            await asyncio.sleep(_IDLE_FOR)
            resident, cpu = rig.usage.resident, rig.usage.cpu - before
    return [
        Figure("Idle: resident memory", resident, "MB", 60),
        Figure("Idle: share of a core", cpu / _IDLE_FOR * 100, "%", 0.1),
    ]


async def memory(folder: Path) -> list[Figure]:
    """Memory after 10,000 turns, and while a 100 MB file moves each way."""
    async with on_stand_in(folder / "turns") as rig:
        rooms = await rig.rooms(_ROOMS)
        await rig.turn(rooms[0])
        before = rig.usage.resident
        await asyncio.gather(*(_converse(rig, room) for room in rooms))
        grown = (rig.usage.resident / before - 1) * 100
    async with on_stand_in(folder / "file") as rig:
        await rig.turn(rig.chips.home)
        file = folder / "large.bin"
        file.write_bytes(os.urandom(100 * MB))
        with rig.usage.watching() as resident:
            run = await rig.chips.home.turn(
                say("MEDIA:incoming/large.bin"), files={file.name: file}
            )
        if [each.read() for each in run.files] != [file.read_bytes()]:
            raise RuntimeError(f"The file did not come back as it was sent: {run!r}")
    return [
        Figure("More memory after 10,000 turns than after one", grown, "%", 10),
        Figure("More memory while 100 MB moves each way", max(resident) - resident[0], "MB", 20),
    ]


async def _converse(rig: Rig, room: Room) -> None:
    for _ in range(_TURNS // _ROOMS):
        await rig.turn(room)
