"""How long one turn takes, with nothing else going on."""

import asyncio
from pathlib import Path
from statistics import median

from bench.figure import Figure, p99
from bench.rig import Rig, on_real_hermes, on_stand_in, version_of
from chips_hermes.hermes.briefs import GUARDED
from chips_hermes.sandbox.model import Request, ScriptedModel
from chips_hermes.turn.prompt import instructions

_WARM_UP = 5
_REAL_PAIRS = 120
_MORE_BY_SHARE, _MORE_IN_MS = 0.1, 25  # The target is met by either.
_PAIRS = 600
_REST = 0.01  # Lets what follows a reply be done, such as a new copy of the context window.
_AROUND = 5  # Turn N stands for the median of turns N - 5 to N + 5.


async def real(folder: Path) -> list[Figure]:
    """Message to reply on the real Hermes with the plugin, against a bare client."""
    with ScriptedModel() as model:
        async with on_real_hermes(folder, model) as rig:
            version = await version_of(rig.bare)
            pairs = [await _real_pair(rig, model) for _ in range(_WARM_UP + _REAL_PAIRS)]
    bridged, bare = (median(times) * 1000 for times in zip(*pairs[_WARM_UP:], strict=True))
    allowed = max(bare * _MORE_BY_SHARE, _MORE_IN_MS)
    return [
        Figure(
            f"Hermes {version}: message to reply, more than a bare client",
            bridged - bare,
            "ms",
            allowed,
        ),
        Figure("Against a bare client", bridged / bare, "×"),
        Figure("Through the bridge, median", bridged, "ms"),
        Figure("Bare client, median", bare, "ms"),
    ]


async def _real_pair(rig: Rig, model: ScriptedModel) -> tuple[float, float]:
    """A turn, then a bare run that gives the model the same words, in a session as long.

    It leaves out the two marks by which the plugin knows a run of the bridge's. With them, the bare
    run would wait for the bridge too, and hide that part of what the bridge adds.
    """
    bridged = await rig.turn(rig.chips.home)
    shown = model.requests[-1]
    body = {
        "session_id": "bare",
        "input": shown.message.replace("[Chips, ", "[", 1),
        "instructions": _instructions_in(shown).replace(GUARDED, ""),
        "conversation_history": shown.history,
    }
    await asyncio.sleep(0.1)  # Hermes tidies up after a run.
    bare = await rig.bare.run(body)
    again = model.requests[-1]
    given = (again.history, again.message, _instructions_in(again))
    if given != (shown.history, body["input"], body["instructions"]):
        raise RuntimeError("The bare client did not give the model what the bridge did.")
    if "process_start" in (*again.tools, *again.deferred_tools):
        raise RuntimeError("The plugin took the bare client's run for the bridge's.")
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
