"""Numbers each command that the model calls for, so that a mark or a card names its one cause."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chips_hermes.sandbox.chips import Room
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.script import Step

_UNNUMBERED = "CALL"
_SHOWN = re.compile(r"echo (\d+) (\d+) >>")


class Call(NamedTuple):
    errand: int
    number: int


def marking(errand: int, marks: str) -> str:
    """Give the command that adds a call to a file of marks."""
    return f"echo {errand} {_UNNUMBERED} >> {marks}"


def shown_in(text: str) -> Call | None:
    found = _SHOWN.search(text)
    return Call(int(found[1]), int(found[2])) if found else None


def marked_in(marks: Path) -> list[Call]:
    lines = marks.read_text().splitlines() if marks.exists() else []
    return [Call(*map(int, line.split())) for line in lines]


def yes_at(room: Room, call: Call) -> float | None:
    """Say when a card that showed this very call was first approved."""
    cards = (card for run in room.runs for card in run.cards if card.decision == "approved")
    times = (card.answered_at or 0 for card in cards if shown_in(card.text) == call)
    return min(times, default=None)


class NumberingModel(ScriptedModel):
    """Keeps when it made each call, by the call's number."""

    def __init__(self) -> None:
        super().__init__(record=False)
        self.called_at: list[float] = []

    async def reply(self, body: dict[str, Any]) -> Step:
        step = await super().reply(body)
        for call in step.calls:
            number = f" {len(self.called_at)} >>"
            self.called_at.append(time.monotonic())
            command = call.arguments["command"]
            call.arguments["command"] = command.replace(f" {_UNNUMBERED} >>", number, 1)
        return step


@dataclass
class Timeline:
    """What Chips does not show of a storm. Times are monotonic."""

    called_at: list[float]  # By a call's number.
    freezes: list[tuple[float, float]] = field(default_factory=list)
    # By errand: when the bridge first told Hermes to stop it.
    stop_sent_at: dict[int, float] = field(default_factory=dict)
    # Each had left its mark when a person first said yes to it.
    early: set[Call] = field(default_factory=set)

    def noticed(self, at: float) -> float:
        """Give the first moment at which Hermes can have acted on what happened `at`."""
        return next((thaw for began, thaw in self.freezes if began <= at < thaw), at)
