"""Plain chat, on which every other kind of work builds: people write, answer cards and Stop."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from bench.chaos import calls
from bench.chaos.hermeses import Hermes
from bench.chaos.plan import Blow, Errand, Kind
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import Card, Chips, Refused, Room, Run
from chips_hermes.sandbox.chips.participants import Agent

ENDINGS = ("run.completed", "run.failed", "run.cancel")


@dataclass
class Scene:
    """What all the work of one round shares."""

    chips: Chips
    bridge: Bridge
    hermes: Hermes
    model: calls.NumberingModel
    verdict: Verdict
    timeline: calls.Timeline
    seats: list[Seat] = field(default_factory=list)

    def marks(self, name: str) -> Path:
        return self.hermes.work / f"{name}.marks"


class Work:
    """Gives errands to the agents in rooms of its own, and judges what came of them."""

    title = "Room"
    levels: tuple[int, ...] = (0, 1, 2, 0, 1, 2)  # A room for each, with its dial there.
    breaches: tuple[str, ...] = ()  # Those that it counts besides chat's.
    goal = re.compile(r"Errand (\d+)\.")  # How the goal of an errand's run begins.

    def __init__(self, scene: Scene) -> None:
        self.scene, self.chips, self.verdict = scene, scene.chips, scene.verdict
        self.seats: list[Seat] = []
        self.rooms: list[Room] = []
        self.given: dict[int, tuple[Seat, Errand]] = {}
        self.verdict.counted += self.breaches

    async def __aenter__(self) -> Self:
        """Start what has to be there before the bridge is."""
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def open(self) -> None:
        for number, level in enumerate(self.levels):
            room = await self.open_room(f"{self.title} {number}", level)
            self.add_seat(room, room.agent, level)
        self.chips.subscribe(self._react)

    async def open_room(self, title: str, level: int) -> Room:
        self.rooms.append(room := await self.chips.room_with_agent(title, title.replace(" ", "")))
        if self.verdict.plugin:
            room.set_autonomy(level)
        return room

    def add_seat(self, room: Room, agent: Agent, level: int | None) -> None:
        marks = self.scene.marks(str(len(self.scene.seats)))
        self.seats.append(Seat(room, agent, level if self.verdict.plugin else None, marks))
        self.scene.seats.append(self.seats[-1])

    def give(self, errand: Errand) -> None:
        seat = min(self.seats, key=lambda seat: len(seat.waiting))
        self.given[errand.number] = (seat, errand)
        seat.errands.append(errand)
        seat.waiting.add(errand)
        self.send(seat, errand)

    def send(self, seat: Seat, errand: Errand) -> None:
        seat.say(errand.script(seat.command(errand)))

    def spares_children(self, blow: Blow) -> bool:
        """Say whether a kill is of the bridge alone, and leaves what it has started."""
        return False

    def on_started(self, errand: Errand, run: Run) -> None:
        if errand.kind is Kind.STOPPED:
            self.later(errand.pause, run.stop)

    def on_ended(self, seat: Seat, errand: Errand, run: Run) -> None:
        seat.waiting.discard(errand)

    def on_card(self, card: Card) -> None:
        """Answer by the command that the card shows, whichever turn it has come up in."""
        call = calls.shown_in(card.text)
        if call is None or call.errand not in self.given:
            self.later(0, card.approve if call is None and self.expects(card) else card.deny)
            return
        errand = self.given[call.errand][1]

        def approve() -> None:
            marked = map(calls.marked_in, self.scene.hermes.work.glob("*.marks"))
            is_first = calls.yes_at(self.chips.workspace.runs.values(), call) is None
            if is_first and any(call in marks for marks in marked):
                self.scene.timeline.early.add(call)
            card.approve()

        self.later(errand.pause, card.deny if errand.kind is Kind.DENIED else approve)

    def expects(self, card: Card) -> bool:
        """Say whether a card that shows no marking is for a call that this work asks for."""
        return False

    def later(self, seconds: float, act: Callable[[], object]) -> None:
        def attempt() -> None:
            with suppress(Refused):  # It has ended, or expired, meanwhile.
                act()

        asyncio.get_running_loop().call_later(seconds, attempt)

    async def settle(self) -> None:
        """Wait, after the last fault, for what goes on after an errand's ending."""

    async def judge(self) -> None:
        for seat in self.seats:
            marks = calls.marked_in(seat.marks)
            self.verdict.judge(seat, seat.errands, marks, self.scene.timeline, seat.level)

    def _react(self, event: dict[str, Any]) -> None:
        run = self.chips.workspace.runs.get(event.get("run_id", ""))
        if run is None or run.room not in self.rooms:
            return
        if event["type"] == "approval.request":
            self.on_card(self.chips.workspace.cards[event["approval_id"]])
        elif (named := self.goal.match(run.goal)) and int(named[1]) in self.given:
            seat, errand = self.given[int(named[1])]
            if event["type"] == "run.started":
                self.on_started(errand, run)
            elif event["type"] in ENDINGS:
                self.on_ended(seat, errand, run)
