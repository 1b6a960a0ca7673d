"""How long the command takes to start, against loading its three large libraries."""

import asyncio
import time
from pathlib import Path
from statistics import median
from subprocess import DEVNULL

from bench.figure import Figure
from bench.rig import Rig, on_stand_in

_ROUNDS = 15
# A bare `import` of pydantic or websockets loads next to nothing.
_IMPORTS = "import httpx, websockets.asyncio.client; from pydantic import BaseModel"


async def start(folder: Path) -> list[Figure]:
    """`--help`, `status`, and start to connected, against importing the libraries."""
    async with on_stand_in(folder) as rig:
        python = str((await rig.become_the_service()).python)
        await rig.turn(rig.chips.home)
        command = rig.bridge.command
        rounds = [
            (
                await _to_its_end(rig, python, "-I", "-c", _IMPORTS),
                await _to_its_end(rig, *command, "--help"),
                await _to_its_end(rig, *command, "status"),
                await _to_connected(rig),
            )
            for _ in range(_ROUNDS)
        ]
    imports, help_, status, connected = map(median, zip(*rounds, strict=True))
    return [
        Figure("`--help`, against importing the libraries", help_ / imports, "×", 1),
        Figure("`status`, against importing the libraries", status / imports, "×", 1),
        Figure("Start to connected, against importing the libraries", connected / imports, "×", 2),
        Figure("Importing httpx, pydantic and websockets", imports * 1000, "ms"),
    ]


async def _to_its_end(rig: Rig, *command: str) -> float:
    began = time.monotonic()
    child = await asyncio.create_subprocess_exec(*command, env=rig.bridge.env, stdout=DEVNULL)
    if code := await child.wait():
        raise RuntimeError(f"{' '.join(command)} ended with exit code {code}.")
    return time.monotonic() - began


async def _to_connected(rig: Rig) -> float:
    """Until Chips has its subscription, from when a message would be heard."""
    await rig.bridge.stop()
    await rig.chips.disconnected()
    began = time.monotonic()
    await rig.bridge.start(wait=False, service=True)
    await rig.chips.connected()
    took = time.monotonic() - began
    await rig.usage.settle()
    return took
