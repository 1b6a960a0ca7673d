"""How the bridge does when thousands of rooms speak at once, across many gateways."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from bench.bare import Bare
from bench.figure import Figure
from bench.rig import Gateway, Rig, is_whole, on_hermes, stand_in
from chips_hermes.sandbox.chips import Room

_RUNS_AT_ONCE = 10  # As a real gateway takes.
_DELTAS = 50
_PATIENCE = 900  # Longer than the bridge lets a message wait for Hermes.


async def rooms(
    folder: Path, gateways: int = 20, sizes: tuple[int, int] = (200, 2000), seconds: float = 20
) -> list[Figure]:
    """200 rooms answered across 20 gateways, then 2,000."""
    async with _on_gateways(folder, gateways) as (rig, fleet):
        # The gateways' own agents come first, so room N is served by gateway N modulo their count.
        opened = [
            rig.chips.open_room(name, await rig.chips.agent(name))
            for name in map(_name, range(gateways))
        ]
        lost, costs, waits, notes = 0, [], [], []
        for count in sizes:
            while len(opened) < count:
                opened += await asyncio.gather(
                    *(_fork(rig, room, len(opened) + n) for n, room in enumerate(opened[:gateways]))
                )
            for room in opened:
                if not room.runs:  # A room's first turn also makes its folder.
                    await rig.turn(room)
            await rig.usage.settle()
            await asyncio.gather(*map(_runs_asked_of, fleet))
            before, cpu = [len(room.runs) for room in opened], rig.usage.cpu
            with rig.usage.watching() as resident:
                elapsed = await _burst(opened, seconds)
            costs.append((rig.usage.cpu - cpu) / len(opened) * 1000)
            waits.append(elapsed / len(opened))
            await rig.usage.settle()  # So that a second answer would have come.
            lost += sum(
                [is_whole(run, _DELTAS) for run in room.runs[first:]] != [True]
                for room, first in zip(opened, before, strict=True)
            )
            for asked in await asyncio.gather(*map(_runs_asked_of, fleet)):
                lost += abs(len(asked) - len(opened) // gateways)
            notes += [
                Figure(f"{len(opened):,} rooms: CPU time for a turn", costs[-1], "ms"),
                Figure("Until the last ending", elapsed, "s"),
                Figure("Most memory", max(resident), "MB"),
            ]
    against = f"{sizes[1]:,} rooms against {sizes[0]:,}"
    return [
        Figure(f"Turns lost or doubled, of {sum(sizes):,} on {gateways} gateways", lost, "", 0),
        Figure(f"CPU time for a turn, {against}", costs[1] / costs[0], "×", 1.5),
        Figure(f"Elapsed time for a turn, {against}", waits[1] / waits[0], "×", 1.5),
        *notes,
    ]


@asynccontextmanager
async def _on_gateways(folder: Path, count: int) -> AsyncIterator[tuple[Rig, list[Gateway]]]:
    """Start a bridge with an agent for each gateway. Main, never forked, shares the first."""
    async with AsyncExitStack() as stack:
        fleet = [
            await stack.enter_async_context(
                stand_in(folder / f"hermes-{number}", "--max-runs", str(_RUNS_AT_ONCE))
            )
            for number in range(count)
        ]
        keys = {f"GATEWAY_{number}_KEY": gateway.key for number, gateway in enumerate(fleet)}
        agents = [
            {
                "name": _name(number),
                "url": fleet[number].url,
                "keyEnv": variable,
                "runsAtOnce": _RUNS_AT_ONCE,
            }
            for number, variable in enumerate(keys)
        ]
        config = {"agents": [{"name": "Main"}, *agents]}
        async with on_hermes(folder, *fleet[0], config, keys) as rig:
            yield rig, fleet


def _name(number: int) -> str:
    return f"Gateway {number}"


async def _fork(rig: Rig, original: Room, number: int) -> Room:
    """Open a room with a fork of another's agent, which stays on that agent's gateway."""
    room = rig.chips.open_room(f"Room {number}")
    await room.ask_for_fork(original.agent).joined()
    return room


async def _burst(rooms: list[Room], seconds: float) -> float:
    """Speak in every room at once, and give the seconds until the last answer has ended."""
    for room in rooms:
        room.say(f"[[stream {_DELTAS} {_DELTAS / seconds}]]")
    began = time.monotonic()
    with suppress(TimeoutError):  # What is still unanswered counts as lost.
        async with asyncio.timeout(_PATIENCE):
            for room in rooms:
                await (await room.next_run(_PATIENCE)).ended(_PATIENCE)
    return time.monotonic() - began


async def _runs_asked_of(gateway: Gateway) -> set[str]:
    """Give the key of each run asked for since the last call. One that was put off counts once."""
    bare = Bare(gateway.url, gateway.key)
    async with bare.http:
        received = await bare.get("/stand-in/received")
    return {each["headers"]["idempotency-key"] for each in received if each["path"] == "/v1/runs"}
