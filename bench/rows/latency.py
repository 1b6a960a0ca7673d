"""How long one turn takes, with nothing else going on."""

import asyncio
from pathlib import Path
from statistics import median

from bench.figure import Figure, p99
from bench.rig import Rig, on_hermes, on_stand_in
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.model import Request, ScriptedModel
from chips_hermes.turn.prompt import instructions

_WARM_UP = 5
_REAL_PAIRS = 120
_PAIRS = 600
_REST = 0.01  # Lets what follows a reply be done, such as a new copy of the context window.
_AROUND = 5  # Turn N stands for the median of turns N - 5 to N + 5.


async def real(folder: Path) -> list[Figure]:
    """Message to reply on the real Hermes, against a bare client."""
    figures = []
    for plugged, name in ((False, "no plugin"), (True, "with the plugin")):
        with ScriptedModel() as model:
            hermes = ScratchHermes(folder / name / "hermes", model)
            if plugged:
                hermes.install_plugin()
            async with hermes, on_hermes(folder / name, hermes.url, hermes.key, hermes.home) as rig:
                pairs = [await _real_pair(rig, model) for _ in range(_WARM_UP + _REAL_PAIRS)]
        bridged, bare = map(median, zip(*pairs[_WARM_UP:], strict=True))
        figures += [
            Figure(f"Real Hermes, {name}: against a bare client", bridged / bare, "×", 1.1),
            Figure("Through the bridge, median", bridged * 1000, "ms"),
            Figure("Bare client, median", bare * 1000, "ms"),
        ]
    return figures


async def _real_pair(rig: Rig, model: ScriptedModel) -> tuple[float, float]:
    """A turn, then a bare run that gives the model the same words, in a session as long."""
    bridged = await rig.turn(rig.chips.home)
    shown = model.requests[-1]
    body = {
        "session_id": "bare",
        "input": shown.message,
        "instructions": _instructions_in(shown),
        "conversation_history": shown.history,
    }
    await asyncio.sleep(0.1)  # Hermes tidies up after a run.
    bare = await rig.bare.run(body)
    again = model.requests[-1]
    if (again.text, _instructions_in(again)) != (shown.text, body["instructions"]):
        raise RuntimeError("The bare client did not give the model what the bridge did.")
    await asyncio.sleep(0.1)
    return bridged, bare


def _instructions_in(request: Request) -> str:
    """Hermes puts a run's instructions at the end of its own prompt."""
    return request.system[request.system.index(instructions(None)[:60]) :]


async def added(folder: Path) -> list[Figure]:
    """The time that the bridge adds, on an instant stand-in Hermes."""
    async with on_stand_in(folder) as rig:
        bridged, bare = [], []
        cpu = rig.usage.cpu
        for _ in range(_WARM_UP + _PAIRS):
            await asyncio.sleep(_REST)
            bridged.append(await rig.turn(rig.chips.home))
            await asyncio.sleep(_REST)
            (asked,) = [each for each in await rig.posted("/v1/runs") if _is_the_bridges(each)]
            bare.append(await rig.bare.run(asked["body"] | {"session_id": "bare"}))
        cpu = (rig.usage.cpu - cpu) / len(bridged)
    floor = median(bare[_WARM_UP:])
    extra = [(each - floor) * 1000 for each in bridged[_WARM_UP:]]
    return [
        Figure("Time added to a turn, median", median(extra), "ms", 25),
        Figure("Time added to a turn, p99", p99(extra), "ms", 50),
        Figure("Bare client, median", floor * 1000, "ms"),
        Figure("The bridge's CPU time for a turn", cpu * 1000, "ms"),
        Figure("Time added to the first turn after a start", (bridged[0] - floor) * 1000, "ms"),
    ]


def _is_the_bridges(request: dict) -> bool:
    return request["body"]["session_id"] != "bare"


async def long(folder: Path) -> list[Figure]:
    """Turn 1,000 of one room against turn 10, in the bridge's own CPU time."""
    figures = []
    for option, name in (("--remember", "as on 0.22"), ("--needs-history", "as on 0.19")):
        async with on_stand_in(folder / name, option) as rig:
            old, young = await rig.rooms(2)
            for room, turn in ((old, 1000), (young, 10)):
                for _ in range(turn - _AROUND - 1):
                    await rig.turn(room)
            costs: dict[object, list[float]] = {old: [], young: []}
            for room in (old, young) * (2 * _AROUND + 1):
                await asyncio.sleep(0.05)
                before = rig.usage.cpu
                await rig.turn(room)
                await asyncio.sleep(0.05)  # It has yet to hear that its ending arrived.
                costs[room].append((rig.usage.cpu - before) * 1000)
        late, early = median(costs[old]), median(costs[young])
        figures += [
            Figure(f"Turn 1,000 against turn 10, {name}", late / early, "×", 2),
            Figure("CPU time for turn 10", early, "ms"),
            Figure("CPU time for turn 1,000", late, "ms"),
        ]
    return figures
