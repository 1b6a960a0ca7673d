"""Plays a plan: people write, answer cards and press Stop, while faults fall on the bridge."""

import asyncio
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.chaos.plan import Blow, Errand, Fault, Kind
from bench.chaos.relay import Relay
from bench.chaos.verdict import Verdict
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import Chips, Limits, Refused, Room
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from chips_hermes.sandbox.model import ScriptedModel

HERMESES = ("0.19", "0.19+plugin", "0.22")
ROOMS = 6
WAITING = 2 * ROOMS  # No more is written while so many messages have no ending.


async def play(
    steps: Sequence[Errand | Blow],
    folder: Path,
    *,
    against: str = "0.19",
    patience: float = 120,
    tell: Callable[[str], object] = lambda _: None,
) -> Verdict:
    """`patience` is how long all rooms may go without an ending before their turns hang."""
    with ScriptedModel(record=False) as model:
        hermes = (
            Hermes22(folder / "hermes", model, settings=Settings(execute=True))
            if against == "0.22"
            else ScratchHermes(folder / "hermes", model)
        )
        if against == "0.19+plugin" and isinstance(hermes, ScratchHermes):
            hermes.install_plugin()
        # On a busy machine a Stop takes a while to reach the bridge.
        chips = Chips(Limits(wait=patience, crossing=15))
        async with hermes, chips, Relay(hermes, folder / "relay") as relay:
            with Bridge(folder / "bridge", relay.home) as bridge:
                return await _Storm(chips, bridge, hermes, relay).play(steps, tell)


class _Storm:
    def __init__(
        self, chips: Chips, bridge: Bridge, hermes: ScratchHermes | Hermes22, relay: Relay
    ) -> None:
        self._chips, self._bridge, self._hermes, self._relay = chips, bridge, hermes, relay
        self._sent: dict[Room, list[Errand]] = {}
        self._verdict = Verdict()
        self._outages = asyncio.TaskGroup()
        self._hermes_up, self._chips_up = asyncio.Lock(), asyncio.Lock()

    async def play(self, steps: Sequence[Errand | Blow], tell: Callable[[str], object]) -> Verdict:
        chips, began = self._chips, time.monotonic()
        await self._bridge.start(chips.link())
        for number in range(ROOMS):
            self._sent[await chips.room_with_agent(f"Room {number}")] = []
        chips.subscribe(self._react)
        async with self._outages:
            with suppress(TimeoutError):  # The verdict names the turns that hang.
                for step in steps:
                    if isinstance(step, Blow):
                        await self._strike(step)
                        continue
                    await self._until_fewer_than(WAITING)
                    room = min(self._sent, key=self._waiting)
                    self._sent[room].append(step)
                    room.say(step.words(shlex.quote(str(self._marks(room)))))
                    if step.number % 50 == 49:
                        tell(f"{step.number + 1} messages in {time.monotonic() - began:.0f} s")
                await self._until_fewer_than(1)
        with suppress(TimeoutError):
            await chips.until(lambda: not chips.faults, timeout=15)
        for room, errands in self._sent.items():
            marks = self._marks(room).read_text().split() if self._marks(room).exists() else []
            self._verdict.judge(room, errands, [int(mark) for mark in marks])
        if chips.faults:
            self._verdict.breaches["faults in Chips"] = chips.faults
        return self._verdict

    def _marks(self, room: Room) -> Path:
        return self._hermes.work / f"{list(self._sent).index(room)}.marks"

    def _waiting(self, room: Room) -> int:
        return len(self._sent[room]) - len(room.runs) + len(room.live_runs)

    async def _until_fewer_than(self, count: int) -> None:
        def waiting() -> int:
            self._bridge.check_running()
            return sum(map(self._waiting, self._sent))

        while (before := waiting()) >= count:
            await self._chips.until(lambda: waiting() < before)

    def _react(self, event: dict[str, Any]) -> None:
        if event["type"] not in ("approval.request", "run.started"):
            return

        def act() -> None:
            run = self._chips.workspace.runs[event["run_id"]]
            with suppress(Refused):  # It has ended, or expired, meanwhile.
                if event["type"] == "approval.request":
                    card = self._chips.workspace.cards[event["approval_id"]]
                    shown = f"echo {errand.number} >>" in card.text
                    card.approve() if shown and errand.kind is not Kind.DENIED else card.deny()
                elif errand.kind is Kind.STOPPED:
                    run.stop()

        goal = event.get("goal") or self._chips.workspace.runs[event["run_id"]].goal
        room = self._chips.workspace.rooms[event["space_id"]]
        for errand in self._sent[room]:
            if goal.startswith(errand.name):
                asyncio.get_running_loop().call_later(errand.pause, act)
                break

    async def _strike(self, blow: Blow) -> None:
        trouble = self._chips.trouble
        if not blow.early:
            await self._bridge.connected(self._chips.limits.wait)
        await asyncio.sleep(blow.pause)
        self._verdict.faults[blow.fault] += 1
        match blow.fault:
            case Fault.KILL:
                self._bridge.check_running()
                await self._bridge.kill()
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

    async def _take_chips_away(self, seconds: float) -> None:
        async with self._chips_up:
            await self._chips.go_away()
            await asyncio.sleep(seconds)
            await self._chips.come_back()

    async def _restart_hermes(self, kill: bool) -> None:
        async with self._hermes_up:
            self._relay.refuse()
            await (self._hermes.kill() if kill else self._hermes.stop())
            await self._hermes.start()
            await self._relay.listen()
