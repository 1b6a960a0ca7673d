"""How the bridge does while much is streaming."""

import asyncio
import bisect
import random
import time
from pathlib import Path
from statistics import median

from bench.figure import Figure, p99
from bench.rig import on_stand_in
from chips_hermes.sandbox.chips import Room, Run

_RATE = 25  # Deltas a second in each of 200 rooms.
_ACTS = 200
_BURST_DELTAS, _BURST_SECONDS = 50, 20  # Long enough for all 2,000 to have begun.


async def control(folder: Path) -> list[Figure]:
    """A person's yes or Stop reaching Hermes while 200 rooms stream."""
    async with on_stand_in(folder) as rig:
        room, *others = await rig.rooms(201)
        for each in others:
            each.say(f"[[stream {_RATE * 300} {_RATE}]]")
            await asyncio.sleep(0.013)  # So that they are not in step.
        streams = [await each.next_run() for each in others]
        for run in streams:
            await run.room.until(lambda run=run: "Writing…" in run.thinking)
        began, cpu = time.monotonic(), rig.usage.cpu
        pauses = random.Random(0)
        yeses = [await _say_yes(room, pauses.uniform(0.02, 0.06)) for _ in range(_ACTS)]
        yeses = _delays(yeses, await rig.posted("/approval"))
        stops = [await _stop(room, pauses.uniform(0.02, 0.06)) for _ in range(_ACTS)]
        await rig.turn(room)  # It waits for the last Stop.
        stops = _delays(stops, await rig.posted("/stop"))
        share = (rig.usage.cpu - cpu) / (time.monotonic() - began)
        for run in streams:
            run.stop()  # Chips refuses this if one of them has ended early.
    return [
        Figure("A yes reaching Hermes while 200 rooms stream, p99", p99(yeses), "ms", 50),
        Figure("A Stop reaching Hermes while 200 rooms stream, p99", p99(stops), "ms", 50),
        Figure("A yes, median", median(yeses), "ms"),
        Figure("A Stop, median", median(stops), "ms"),
        Figure("The bridge's share of a core meanwhile", share * 100, "%"),
    ]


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


async def rooms(folder: Path) -> list[Figure]:
    """200 rooms streaming at once, then 2,000."""
    async with on_stand_in(folder) as rig:
        opened: list[Room] = []
        lost, costs, waits, notes = 0, [], [], []
        for count in (200, 2000):
            new = await rig.rooms(count - len(opened))
            opened += new
            for room in new:  # A room's first turn also makes its folder.
                await rig.turn(room)
            await rig.usage.settle()
            await rig.posted("/v1/runs")
            cpu = rig.usage.cpu
            with rig.usage.watching() as resident:
                runs, late = await _burst(opened)
            costs.append((rig.usage.cpu - cpu) / count * 1000)
            waits.append(late / count)
            starts = [each["at"] for each in await rig.posted("/v1/runs")]
            lost += sum(not _is_whole(run, _BURST_DELTAS) for run in runs)
            lost += abs(len(starts) - count)
            notes += [
                Figure(f"{count:,} rooms: CPU time for a turn", costs[-1], "ms"),
                Figure("Most runs going at once", _most_within(starts, _BURST_SECONDS), ""),
                Figure("The last ending, later than one stream takes", late, "s"),
                Figure("Most memory", max(resident), "MB"),
            ]
    return [
        Figure("Turns lost or doubled, of 2,200", lost, "", 0),
        Figure("CPU time for a turn, 2,000 rooms against 200", costs[1] / costs[0], "×", 1.5),
        Figure("Elapsed time for a turn, 2,000 rooms against 200", waits[1] / waits[0], "×", 1.5),
        *notes,
    ]


async def _burst(rooms: list[Room]) -> tuple[list[Run], float]:
    for room in rooms:
        room.say(f"[[stream {_BURST_DELTAS} {_BURST_DELTAS / _BURST_SECONDS}]]")
    began = time.monotonic()
    runs = [await (await room.next_run()).ended() for room in rooms]
    # The first delta is sent at once, so a stream is one interval short.
    stream = _BURST_SECONDS * (1 - 1 / _BURST_DELTAS)
    return runs, time.monotonic() - began - stream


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
        Figure("Replies that are not whole", int(not _is_whole(run, count)), "", 0),
        Figure("Most thinking updates in a second", _most_within(updates, 1), "", 2),
        Figure("The bridge's share of a core meanwhile", cpu / (count / rate) * 100, "%"),
    ]


def _is_whole(run: Run, words: int) -> bool:
    return run.state == "done" and run.reply.split() == [f"w{each}" for each in range(words)]


def _most_within(times: list[float], span: float) -> int:
    return max(bisect.bisect(times, at + span) - index for index, at in enumerate(times))
