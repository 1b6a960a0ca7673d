"""What tracked processes take, started by the model in the real Hermes."""

import asyncio
import json
import shlex
import signal
import socket
import sys
import time
from pathlib import Path

from bench.figure import Figure
from bench.rig import Rig, on_hermes
from bench.usage import MB
from chips_hermes.features.processes import family
from chips_hermes.features.processes.registry import Registry
from chips_hermes.sandbox.chips import Room
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.script import tool

_SERVERS = 10
_IDLE, _AGENTS = 50, 5
_IDLE_FOR = 60  # As in the row "idle".
# It notes when it could first accept, and later when it crashes. That clock is the machine's.
_SERVER = """\
import os, signal, socket, sys, time
def note(name):
    with open(name, "w") as file:
        file.write(str(time.monotonic()))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
time.sleep(0.3)
note("listening")
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
signal.sigwait([signal.SIGUSR2])
note("crashed")
os._exit(1)
"""


async def tracked(folder: Path) -> list[Figure]:
    """How soon a tracked server is ready and its crash is told, and what 50 idle ones cost."""
    (folder / "server.py").write_text(_SERVER)
    with ScriptedModel() as model:
        hermes = ScratchHermes(folder / "hermes", model)
        hermes.install_plugin()
        async with hermes, on_hermes(folder, hermes.url, hermes.key, hermes.home) as rig:
            registry = Registry(rig.bridge.paths.state)
            rig.chips.set_autonomy(3, cap=3)
            try:
                rooms = await rig.rooms(_AGENTS)
                times = [await _serve_and_crash(rig, registry, folder) for _ in range(_SERVERS)]
                without = await _idle_share(rig)
                for number in range(_IDLE):
                    await _start(rooms[number % _AGENTS], command="sleep 3600", timeout=0)
                more = await _idle_share(rig) - without
                keepers = [kept for process in registry.all() if (kept := process.keeper())]
                if len(keepers) != _IDLE:
                    raise RuntimeError(f"{len(keepers)} of {_IDLE} processes were running.")
                private = max(kept.memory_full_info().uss for kept in keepers) / MB
            finally:
                await family.stop(*registry.all())
    ready, told = map(max, zip(*times, strict=True))
    return [
        Figure("A server listens, until Chips is told: worst of 10", ready * 1000, "ms", 100),
        Figure("A crash, until its room is told: worst of 10", told * 1000, "ms", 2000),
        Figure("50 idle processes: more of a core", more, "%", 0.1),
        Figure("A keeper's private memory: largest of 50", private, "MB", 6),
    ]


async def _serve_and_crash(rig: Rig, registry: Registry, folder: Path) -> tuple[float, float]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    room, first = rig.chips.home, len(rig.chips.sent)
    command = f"exec {shlex.quote(sys.executable)} server.py {port}"
    await _start(room, command=command, id="web", cwd=str(folder), port=port)
    ready = rig.arrivals("step.log", first)[-1] - float((folder / "listening").read_text())

    first, (process,) = len(rig.chips.sent), registry.all()
    server = process.leader()
    assert server
    server.send_signal(signal.SIGUSR2)
    await room.until(lambda: "crashed" in room.replies[-1].text)
    return ready, rig.arrivals("message.post", first)[0] - float((folder / "crashed").read_text())


async def _start(room: Room, **arguments: object) -> None:
    run = await room.turn(f"{tool('process_start', **arguments)} [[result]]")
    if run.state != "done" or not json.JSONDecoder().raw_decode(run.reply)[0]["ok"]:
        raise RuntimeError(f"A process did not start: {run!r}")


async def _idle_share(rig: Rig) -> float:
    await rig.usage.settle()
    cpu, began = rig.usage.cpu, time.monotonic()
    await asyncio.sleep(_IDLE_FOR)
    return (rig.usage.cpu - cpu) / (time.monotonic() - began) * 100
