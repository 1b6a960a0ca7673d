"""Chips's conformance kit, played here: the golden scenario, then a check of each capability.

It is stricter than the kit in three ways. Any of `chips.faults` fails it, where the kit only warns
of some. Every change that it asks must be answered, not only the first. And where the kit finds
only Main to fork and passes `forks` with a warning, this also forks an agent that can be.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from .grade import REQUIRED_ROWS
from .participants import LIVES_IN_CHIPS, MANAGED_FROM_CHIPS, Agent, Harness
from .wire import Json, Refused

if TYPE_CHECKING:
    from .server import Chips
    from .setting import Setting

_COPIED = ("context_files", "models", "heartbeats", "context_windows", "jobs")
_RESTART_BEATS = 3


@dataclass
class Report:
    rows: dict[str, bool] = field(default_factory=dict)
    # For each granted capability: "passed", "failed", or "declared" where no check can see it.
    outcomes: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.errors and all(self.rows[row] for row in REQUIRED_ROWS)

    @property
    def levels(self) -> dict[str, int]:
        """How many it has of each level's six capabilities."""
        has = {name for name, outcome in self.outcomes.items() if outcome != "failed"}
        return {
            "Lives in Chips": len(has.intersection(LIVES_IN_CHIPS)),
            "Managed from Chips": len(has.intersection(MANAGED_FROM_CHIPS)),
        }


class Kit:
    def __init__(self, chips: Chips, beat: float) -> None:
        self._chips, self._beat = chips, beat
        self._report = Report()

    async def play(self, message: str) -> Report:
        chips, report = self._chips, self._report
        granted = (await chips.connected()).capabilities
        await self._golden(message)
        checks: dict[str, Callable[[], Awaitable[None]]] = {
            "new_spaces": self._new_room,
            "forks": self._fork,
            "new_agents": self._new_agent,
            **{name: partial(self._setting, name) for name in _COPIED},
            "restarts": self._restart,
        }
        report.outcomes = dict.fromkeys(granted, "declared")
        for name in filter(granted.__contains__, checks):
            try:
                await checks[name]()
                report.outcomes[name] = "passed"
            except (TimeoutError, Refused) as error:
                report.outcomes[name] = "failed"
                report.errors.append(f"{name}: {error}")
        report.rows = chips.rows
        report.errors += chips.faults
        for run in chips.workspace.runs.values():
            if run.error:
                report.notes.append(f"A run failed: {run.error}")
            if any("cost" not in usage for usage in run.usage):
                report.notes.append("A usage had no cost, so Chips would price it.")
        return report

    async def _golden(self, message: str) -> None:
        """Say yes to each card, and take each question's default, until a run ends."""
        home = self._chips.home
        read = len(home.events)
        home.say(message)
        while True:
            try:
                event = await home.until(partial(_at, home.events, read), self._beat, "the run")
            except TimeoutError as error:
                self._report.errors.append(f"The golden scenario stalled. {error}")
                return
            read += 1
            match event:
                case {"type": "approval.request", "approval_id": id_}:
                    if (card := self._chips.workspace.cards[id_]).pending:
                        card.approve()
                case {"type": "question.ask", "ask_id": id_}:
                    if (question := self._chips.workspace.questions[id_]).pending:
                        question.answer()
                case {"type": "run.completed" | "run.failed"}:
                    return

    async def _new_room(self) -> None:
        room = self._chips.ask_for_room("Sort the holiday photos by month.")
        await room.claimed(self._beat)
        if room.title is None:
            self._report.notes.append("The new room was claimed with no title.")
        try:
            await room.until(lambda: room.replies and not room.live_runs, self._beat)
        except TimeoutError:
            self._report.warnings.append("The new room was claimed, but not answered in time.")

    async def _fork(self) -> None:
        chips = self._chips
        placed = [agent for agent in chips.agents if agent.room and not agent.lead]
        if not any(agent.room is chips.home for agent in placed):
            self._report.warnings.append("The kit finds no agent but Main in its room to fork.")
        if not placed:
            placed = [(await chips.room_with_agent("Original", timeout=self._beat)).agent]
        await chips.open_room("Forked").ask_for_fork(placed[0]).joined(self._beat)

    async def _new_agent(self) -> None:
        await self._chips.room_with_agent("Newcomer", timeout=self._beat)

    async def _setting(self, capability: str) -> None:
        def copied() -> list[Setting]:
            owners: list[Agent | Harness] = [*self._chips.agents, self._chips.harness]
            settings = (each for owner in owners for each in owner.settings.values())
            return [each for each in settings if each.capability == capability and each.copy]

        settings = await self._chips.until(copied, self._beat, "a copy")
        changes = [change for each in settings if (change := each.ask_unchanged())]
        if not changes:
            self._report.notes.append(f"{capability}: nothing in the copies can be changed.")
        for change in changes:
            if await change.answered(self._beat) != "saved":
                self._report.notes.append(f"{capability}: a change was refused: {change.message}")

    async def _restart(self) -> None:
        harness = self._chips.harness
        hellos, statuses = len(harness.hellos), len(harness.statuses)
        if not self._chips.restart():
            raise Refused("invalid_event", "No socket listed `restart` in its hello.")

        def back() -> Json | None:
            if len(harness.statuses) > statuses:
                return harness.statuses[-1]
            return {"state": "ok"} if len(harness.hellos) > hellos and harness.connected else None

        status = await self._chips.until(back, self._beat * _RESTART_BEATS, "a status or a socket")
        if status["state"] != "ok":
            raise Refused("invalid_event", f"It came back in trouble: {status['reason']}")


def _at(events: list[Json], index: int) -> Json | None:
    return events[index] if index < len(events) else None
