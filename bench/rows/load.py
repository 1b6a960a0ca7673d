"""How the bridge does while much is streaming."""

import asyncio
import bisect
import random
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

from bench.figure import Figure, p99
from bench.rig import is_whole, on_stand_in
from chips_hermes.sandbox.chips import Room

_RATE = 25  # Deltas a second in each room.
_ACTS, _ACTING_FOR = 200, 120  # So many of each act, or as many as fit into so many seconds.


async def control(folder: Path) -> list[Figure]:
    """A person's yes or Stop reaching Hermes while 200 rooms stream, and while 10 do."""
    return [*await _amid(200, folder / "many", 50), *await _amid(10, folder / "few", None)]


async def _amid(count: int, folder: Path, limit: float | None) -> list[Figure]:
    async with on_stand_in(folder) as rig:
        room, *others = await rig.rooms(count + 1)
        for each in others:
            each.say(f"[[stream {_RATE * 5 * _ACTING_FOR} {_RATE}]]")
            await asyncio.sleep(0.013)  # So that they are not in step.
        streams = [await each.next_run() for each in others]
        for run in streams:
            await run.room.until(lambda run=run: "Writing…" in run.thinking)
        began, cpu = time.monotonic(), rig.usage.cpu
        pauses = random.Random(0)
        yeses = _delays(await _repeat(_say_yes, room, pauses), await rig.posted("/approval"))
        stops = await _repeat(_stop, room, pauses)
        await rig.turn(room)  # It waits for the last Stop.
        stops = _delays(stops, await rig.posted("/stop"))
        share = (rig.usage.cpu - cpu) / (time.monotonic() - began)
        for run in streams:
            run.stop()  # Chips refuses this if one of them has ended early.
    return [
        Figure(f"A yes reaching Hermes while {count} rooms stream, p99", p99(yeses), "ms", limit),
        Figure(f"A Stop reaching Hermes while {count} rooms stream, p99", p99(stops), "ms", limit),
        Figure(f"A yes, median of {len(yeses)}", median(yeses), "ms"),
        Figure(f"A Stop, median of {len(stops)}", median(stops), "ms"),
        Figure("The bridge's share of a core meanwhile", share * 100, "%"),
    ]


async def _repeat(
    act: Callable[[Room, float], Awaitable[float]], room: Room, pauses: random.Random
) -> list[float]:
    times: list[float] = []
    until = time.monotonic() + _ACTING_FOR
    while len(times) < _ACTS and time.monotonic() < until:
        times.append(await act(room, pauses.uniform(0.02, 0.06)))
    return times


async def _say_yes(room: Room, pause: float) -> float:
    room.say("[[run rm -rf build]]")
    run = await room.next_run()
    card = await run.next_card()
    await asyncio.sleep(pause)
    card.approve()
    at = time.monotonic()
    await run.ended()
    return at


async def _stop(room: Room, pause: float) -> float:
    room.say(f"[[run ls]] [[stream 1000 {_RATE}]]")
    run = await room.next_run()
    await run.room.until(lambda: run.steps and run.steps[0].status != "started")
    await asyncio.sleep(pause)
    run.stop()
    return time.monotonic()


def _delays(acts: list[float], requests: list[dict]) -> list[float]:
    """In ms. Both processes read the machine's one monotonic clock."""
    first = {each["path"]: each["at"] for each in reversed(requests)}
    return [(at - act) * 1000 for act, at in zip(acts, sorted(first.values()), strict=True)]


async def deltas(folder: Path) -> list[Figure]:
    """One run of 100,000 deltas, at 5,000 a second."""
    count, rate = 100_000, 5000
    async with on_stand_in(folder) as rig:
        await rig.turn(rig.chips.home)
        first, cpu = len(rig.chips.sent), rig.usage.cpu
        run = await rig.chips.home.turn(f"[[stream {count} {rate}]]")
        cpu = rig.usage.cpu - cpu
        # From when the last delta was due, so a Hermes that the bridge held back counts too.
        due = (await rig.posted("/v1/runs"))[-1]["at"] + count / rate
        behind = rig.arrivals("message.post", first)[0] - due
        updates = rig.arrivals("run.status", first)
    return [
        Figure("100,000 deltas: the reply, after the last delta", behind * 1000, "ms", 1000),
        Figure("Replies that are not whole", int(not is_whole(run, count)), "", 0),
        Figure("Most thinking updates in a second", _most_within(updates, 1), "", 2),
        Figure("The bridge's share of a core meanwhile", cpu / (count / rate) * 100, "%"),
    ]


def _most_within(times: list[float], span: float) -> int:
    return max(bisect.bisect(times, at + span) - index for index, at in enumerate(times))
