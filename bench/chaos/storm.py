"""Plays a plan: each errand goes to its kind of work, while faults fall on the bridge."""

import asyncio
import json
import math
import os
import re
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from bench.chaos import calls, hermeses
from bench.chaos.lanes import Lanes
from bench.chaos.pauses import Pauses
from bench.chaos.plan import FREEZES, Blow, Errand, Fault
from bench.chaos.processes import Processes
from bench.chaos.projects import Projects
from bench.chaos.relay import Relay
from bench.chaos.verdict import Verdict
from bench.chaos.work import Scene, Work
from bench.chaos.workflows import Workflows
from chips_hermes.base.net import http_client
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import Chips, Limits
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.script import spoken

WORKS: dict[str, type[Work]] = {
    "chat": Work,
    "projects": Projects,
    "lanes": Lanes,
    "pauses": Pauses,
    "processes": Processes,
    "workflows": Workflows,
}
# No more is written while so many messages for each agent have no ending. Two wait behind each
# turn, or the order of a queue would never show.
WAITING = 3
HOOK_TIMEOUT = 30  # Hermes 0.22's, after which it skips a plugin's hook.
HERMES_WAIT = "45"  # So that a turn outlasts a freeze past that timeout, but not by minutes.
_BEFORE_THE_WAIT = 120  # The bridge's requests take this long, at most, to find Hermes silent.


async def play(
    steps: Sequence[Errand | Blow],
    folder: Path,
    *,
    against: str = "real",
    patience: float = 120,
    tell: Callable[[str], object] = lambda _: None,
) -> Verdict:
    """`patience` is how long all rooms may go without an ending before their turns hang."""
    choice = hermeses.named(against)
    freezes = any(isinstance(step, Blow) and step.fault in FREEZES for step in steps)
    wait = os.environ.get("CHIPS_HERMES_WAIT") or (HERMES_WAIT if freezes else "")
    with calls.NumberingModel() as model:
        hermes = choice.make(folder / "hermes", model)
        # On a busy machine a Stop takes a while to reach the bridge.
        chips = Chips(Limits(wait=patience, crossing=15))
        async with hermes, chips, Relay(hermes, folder / "relay") as relay:
            verdict = Verdict(hermes=await choice.label(hermes), plugin=choice.plugin)
            tell(f"This is {verdict.hermes}.")
            with Bridge(folder / "bridge", relay.home, env={"CHIPS_HERMES_WAIT": wait}) as bridge:
                scene = Scene(
                    chips, bridge, hermes, model, verdict, calls.Timeline(model.called_at)
                )
                await _Storm(scene, relay).play(steps, tell)
            (folder / "chips.jsonl").write_text("\n".join(map(json.dumps, chips.log)))
            return verdict


class _Storm:
    """Holds the work of one round, and the faults that are under way."""

    def __init__(self, scene: Scene, relay: Relay) -> None:
        self._scene, self._relay = scene, relay
        self._chips, self._bridge, self._hermes = scene.chips, scene.bridge, scene.hermes
        self._verdict, self._timeline = scene.verdict, scene.timeline
        self._works: dict[str, Work] = {}
        self._killed_at = 0.0
        self._outages = asyncio.TaskGroup()
        self._hermes_up, self._chips_up = asyncio.Lock(), asyncio.Lock()

    async def play(self, steps: Sequence[Errand | Blow], tell: Callable[[str], object]) -> None:
        chips = self._chips
        async with AsyncExitStack() as stack:
            for name in dict.fromkeys(step.work for step in steps if isinstance(step, Errand)):
                self._works[name] = await stack.enter_async_context(WORKS[name](self._scene))
            await self._bridge.start(chips.link())
            for work in self._works.values():
                await work.open()
            async with self._outages:
                with suppress(TimeoutError):  # The verdict names the turns that hang.
                    await self._take(steps, tell)
            await self._revive_hermes()
            for work in self._works.values():
                with suppress(TimeoutError):  # The verdict names what is missing.
                    await work.settle()
            with suppress(TimeoutError):
                await chips.until(lambda: not chips.faults, timeout=15)
            await self._until_hermes_is_idle()
            self._note_stops()
            for work in self._works.values():
                await work.judge()
            said = (reply.text for room in chips.rooms for reply in room.replies)
            if notices := sum("has not loaded the chips plugin" in text for text in said):
                self._verdict.seen["notices that Hermes had not loaded the plugin"] = notices
            if chips.faults:
                self._verdict.breaches["faults in Chips"] = chips.faults

    async def _take(self, steps: Sequence[Errand | Blow], tell: Callable[[str], object]) -> None:
        began = time.monotonic()
        for step in steps:
            if isinstance(step, Blow):
                await self._strike(step)
                continue
            await self._until_fewer_than(WAITING * len(self._scene.seats))
            await self._revive_hermes()
            self._works[step.work].give(step)
            if step.number % 50 == 49:
                tell(f"{step.number + 1} messages in {time.monotonic() - began:.0f} s")
        await self._until_fewer_than(1)

    async def _until_hermes_is_idle(self) -> None:
        """Let the runs that outlived their turns in a freeze do whatever they are going to."""
        if not self._timeline.freezes:
            return
        await self._revive_hermes()
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(self._chips.limits.wait),
                http_client(self._hermes.url, self._hermes.key) as client,
            ):
                idle_looks = 0
                while idle_looks < 3:  # A request that waited in its socket is no run at first.
                    await asyncio.sleep(1)
                    checks = (await client.get("/health/detailed")).json()["readiness"]["checks"]
                    busy = checks["background_queues"]["active_api_runs"]
                    idle_looks = 0 if busy else idle_looks + 1

    def _note_stops(self) -> None:
        for run, at in self._relay.stopped_at.items():
            words = spoken(json.loads(self._relay.asked.get(run, b"{}")).get("input", ""))
            if named := re.match(r"Errand (\d+)\.", words):
                self._timeline.stop_sent_at.setdefault(int(named[1]), at)

    async def _until_fewer_than(self, count: int) -> None:
        def waiting() -> int:
            self._bridge.check_running()
            return sum(len(seat.waiting) for seat in self._scene.seats)

        while (before := waiting()) >= count:
            began = time.monotonic()
            try:
                await self._chips.until(lambda: waiting() < before)
            except TimeoutError:
                if all(thaw < began for _, thaw in self._timeline.freezes):
                    raise

    async def _strike(self, blow: Blow) -> None:
        trouble = self._chips.trouble
        if not blow.early:
            await self._bridge.connected(self._chips.limits.wait)
        await asyncio.sleep(blow.pause)
        self._verdict.faults[blow.fault] += 1
        match blow.fault:
            case Fault.KILL:
                self._bridge.check_running()
                if any(work.spares_children(blow) for work in self._works.values()):
                    await self._bridge.stop(signal.SIGKILL)
                else:
                    await self._bridge.kill()
                self._killed_at = time.monotonic()
                await self._bridge.start(wait=False)
            case Fault.CUT_CHIPS:
                trouble.cut_sockets()
            case Fault.HALF_OPEN:
                trouble.half_open()
            case Fault.LOSE_ACKS:
                trouble.lose_acks(times=5)
            case Fault.CHIPS_AWAY:
                self._outages.create_task(self._take_chips_away(3 * blow.pause))
            case Fault.CUT_HERMES:
                self._relay.cut()
            case Fault.STALL_HERMES:
                self._relay.stall_streams()
            case Fault.KILL_HERMES | Fault.STOP_HERMES:
                self._outages.create_task(self._restart_hermes(blow.fault is Fault.KILL_HERMES))
            case Fault.FREEZE_TO_FAILURE | Fault.FREEZE_PAST_HOOKS | Fault.FREEZE_BRIEFLY:
                await self._freeze_hermes(blow)

    async def _freeze_hermes(self, blow: Blow) -> None:
        """Return once Hermes is frozen, so that it happens amid the messages before the blow."""
        if not isinstance(hermes := self._hermes, ScratchHermes):
            raise TypeError("Only a real Hermes can be frozen.")
        frozen = asyncio.Event()

        async def freeze() -> None:
            async with self._hermes_up:
                with hermes.frozen():
                    began = time.monotonic()
                    self._timeline.freezes.append((began, math.inf))
                    frozen.set()
                    await self._last_out(blow)
                    self._timeline.freezes[-1] = (began, time.monotonic())

        self._outages.create_task(freeze())
        await frozen.wait()

    async def _last_out(self, blow: Blow) -> None:
        if blow.fault is not Fault.FREEZE_TO_FAILURE:
            least = HOOK_TIMEOUT + 1 if blow.fault is Fault.FREEZE_PAST_HOOKS else 0
            await asyncio.sleep(least + 4 * blow.pause)
            return
        going = [
            run
            for seat in self._scene.seats
            for run in seat.runs
            if run.state == "running" and (not run.lane or run.lane.taken)
        ]
        # Each kill of the bridge starts its wait afresh, and they end when the rooms are full.
        longest = float(self._bridge.env["CHIPS_HERMES_WAIT"]) + _BEFORE_THE_WAIT
        longest += self._chips.limits.wait
        began = time.monotonic()
        while (left := max(began, self._killed_at) + longest - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await self._chips.until(lambda: all(run.ended_at for run in going), timeout=left)
                return
        if hung := [f"{run} outlasted a frozen Hermes." for run in going if not run.ended_at]:
            self._verdict.breaches["hanging"] += hung

    async def _take_chips_away(self, seconds: float) -> None:
        async with self._chips_up:
            await self._chips.go_away()
            await asyncio.sleep(seconds)
            await self._chips.come_back()

    async def _revive_hermes(self) -> None:
        """Start a gateway that has ended by itself, or every later turn would fail honestly."""
        hermes = self._hermes
        if isinstance(hermes, ScratchHermes) and not (hermes.pid or self._hermes_up.locked()):
            self._verdict.faults["Hermes ended by itself"] += 1
            await self._restart_hermes(kill=True)

    async def _restart_hermes(self, kill: bool) -> None:
        async with self._hermes_up:
            self._relay.refuse()
            await (self._hermes.kill() if kill else self._hermes.stop())
            await self._hermes.start()
            await self._relay.listen()
