"""What the workflow engine adds to its steps, and what waiting costs."""

import asyncio
import json
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from bench.figure import Figure
from bench.rig import ANSWER, MESSAGE, Rig, on_stand_in
from chips_hermes.bridge.control import client

_ONE_SECOND = "[[stream 11 10]]"
_BRANCHES, _ROUNDS = 6, 5
_GATES, _IDLE_FOR = 1000, 60


async def branches(folder: Path) -> list[Figure]:
    """Six one-second branches against one, on a gateway with room for them."""
    async with on_stand_in(folder) as rig:
        for count in (1, _BRANCHES):
            names = [f"a{number}" for number in range(count)]
            steps = [_agent(name, "start", _ONE_SECOND) for name in names]
            await _save(rig, f"wide-{count}", *steps, _output(*names))
        rounds = [
            (await _timed(rig, "wide-1"), await _timed(rig, f"wide-{_BRANCHES}"))
            for _ in range(1 + _ROUNDS)
        ]
    one, six = map(median, zip(*rounds[1:], strict=True))
    return [
        Figure("Workflow: six one-second branches against one", six / one, "×", 1.5),
        Figure("One branch", one * 1000, "ms"),
        Figure("Six branches", six * 1000, "ms"),
    ]


async def steps(folder: Path) -> list[Figure]:
    """The time for each agent step of a chain, less a bare client's, on an instant Hermes."""
    async with on_stand_in(folder) as rig:
        for nodes in (50, 500):
            names = ["start", *(f"a{number}" for number in range(nodes - 2))]
            chain = (_agent(name, parent, MESSAGE) for parent, name in pairwise(names))
            await _save(rig, f"chain-{nodes}", *chain, _output(names[-1]))
        await _timed(rig, "chain-50")
        asked = (await rig.posted("/v1/runs"))[-1]["body"]
        bare = median([await rig.bare.run(asked | {"session_id": f"bare-{n}"}) for n in range(50)])
        short = median([await _timed(rig, "chain-50") for _ in range(_ROUNDS)]) / 48 - bare
        long = await _timed(rig, "chain-500") / 498 - bare
        if rig.chips.home.replies[-1].text != ANSWER:
            raise RuntimeError("The chain's output did not reach the room.")
        turn = median([await _whole_turn(rig) for _ in range(50)]) - bare
    return [
        Figure("Workflow: time added to an agent step, 50 nodes", short * 1000, "ms", 25),
        Figure("Workflow: time added to an agent step, 500 nodes", long * 1000, "ms", 25),
        Figure("Workflow: a step among 500 against one among 50", long / short, "×", 1.2),
        Figure("Time added to a chat turn, up to its ending", turn * 1000, "ms"),
    ]


async def gates(folder: Path) -> list[Figure]:
    """A bridge with 1,000 runs that each wait at a gate with a deadline, for a minute."""
    async with on_stand_in(folder) as rig:
        gate = {"id": "gate", "type": "approval", "question": "Go on?", "timeout_minutes": 4320}
        await _save(rig, "gate", gate, _output("gate"))
        for _ in range(_GATES):
            await _call(rig, "run", workflow="gate")
        for _ in range(_GATES):
            if not (await (await rig.chips.home.next_run()).ended()).cards[0].pending:
                raise RuntimeError("A gate does not wait.")
        await rig.usage.settle()
        cpu = rig.usage.cpu
        await asyncio.sleep(_IDLE_FOR)
        share = (rig.usage.cpu - cpu) / _IDLE_FOR * 100
        return [
            Figure("Workflow: share of a core while 1,000 gates wait", share, "%", 0.1),
            Figure("Resident memory", rig.usage.resident, "MB"),
        ]


def _agent(name: str, parent: str, prompt: str) -> dict[str, Any]:
    return {"id": name, "type": "agent", "prompt": prompt, "after": [parent]}


def _output(*parents: str) -> dict[str, Any]:
    return {"id": "out", "type": "output", "after": parents}


async def _call(rig: Rig, verb: str, **arguments: object) -> dict[str, Any]:
    state = rig.bridge.paths.state
    return await asyncio.to_thread(client.call, state, f"workflow.{verb}", arguments)


async def _save(rig: Rig, name: str, *nodes: dict[str, Any]) -> None:
    start = {"id": "start", "type": "trigger", "trigger_mode": "manual"}
    await _call(rig, "save", text=json.dumps({"name": name, "nodes": [start, *nodes]}))


async def _whole_turn(rig: Rig) -> float:
    """Time a turn with no engine, of which every agent step has one."""
    began = time.monotonic()
    await rig.turn(rig.chips.home)
    return time.monotonic() - began


async def _timed(rig: Rig, name: str) -> float:
    """Seconds from asking for a run to Chips having its end."""
    began = time.monotonic()
    await _call(rig, "run", workflow=name)
    run = await (await rig.chips.home.next_run()).ended()
    if run.state != "done" or not run.reply or run.ended_at is None:
        raise RuntimeError(f"A workflow went wrong: {run!r}")
    return run.ended_at - began
