"""Numbers each command that the model calls for, so that a mark or a card names its one cause."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from chips_hermes.sandbox.chips import Run
from chips_hermes.sandbox.model import Request, ScriptedModel
from chips_hermes.sandbox.script import Step, spoken

_UNNUMBERED = "CALL"
_SHOWN = re.compile(r"echo (\d+) (\d+) >>")
_SCRIPT = re.compile(r"^([A-Z][a-z]+ \d+\.) \[\[", re.MULTILINE)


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


def script_in(words: str) -> str | None:
    """Name the last script in some words, such as "Errand 7."."""
    return next(reversed(_SCRIPT.findall(words)), None)


def yes_at(runs: Iterable[Run], call: Call) -> float | None:
    """Say when a card that showed this very call was first approved."""
    cards = (card for run in runs for card in run.cards if card.decision == "approved")
    times = (card.answered_at or 0 for card in cards if shown_in(card.text) == call)
    return min(times, default=None)


class NumberingModel(ScriptedModel):
    """Keeps when it made each call, by the call's number."""

    def __init__(self) -> None:
        super().__init__(self._answer_the_bridge, record=False)
        self.called_at: list[float] = []
        # By a script's name: when it first came, and what its calls returned.
        self.heard_at: dict[str, float] = {}
        self.results: dict[str, list[str]] = {}
        # Each may give the script for words that the bridge wrote itself.
        self.improvisers: list[Callable[[Request], str]] = []

    def _answer_the_bridge(self, request: Request) -> str:
        return "".join(improvise(request) for improvise in self.improvisers)

    async def reply(self, body: dict[str, Any]) -> Step:
        request = Request(body)
        if request.tools and (name := script_in(spoken(request.message))):
            self.heard_at.setdefault(name, request.at)
            self.results[name] = request.results
        step = await super().reply(body)
        for call in step.calls:
            # Hermes 0.22 offers some tools only through another.
            arguments = (
                call.arguments["calls"][0]["arguments"]
                if call.name == "tool_call"
                else call.arguments
            )
            if "command" not in arguments:
                continue
            number = f" {len(self.called_at)} >>"
            self.called_at.append(time.monotonic())
            arguments["command"] = arguments["command"].replace(f" {_UNNUMBERED} >>", number, 1)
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
