"""A run as a person sees it, and what they can do to one."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import lanes
from .wire import Json, Refused

if TYPE_CHECKING:
    from .asks import Card, Question
    from .files import Attachment
    from .message import Message
    from .participants import Agent, Harness, Member, Person
    from .room import Room

# Where each event takes a run that is in each state. In any other state it stays where it is.
_MOVES = {
    "run.started": {"waiting": "running", "paused": "running"},
    "approval.request": {"running": "waiting"},
    "question.ask": {"running": "waiting"},
    "approval.resolved": {"waiting": "running"},
    "question.answered": {"waiting": "running"},
    "run.pause": {"running": "paused"},
    "run.resume": {"paused": "running"},
}
_ENDINGS = {"run.completed": "done", "run.failed": "failed", "run.cancel": "cancelled"}
_AFTER_THE_END = {"approval.resolved", "approval.executed", "question.answered", "usage"}


@dataclass
class Step:
    """All that the `step.log` events of one step said, the later over the earlier."""

    id: str
    status: str = "started"  # Or "planned", "done" or "failed".
    title: str = ""
    tool: str = ""
    kind: str = ""
    summary: str = ""
    error: str = ""
    duration_ms: int | None = None
    planned: bool = False


class Run:
    def __init__(self, room: Room, agent: Agent | Harness, started: Json) -> None:
        self.id: str = started["run_id"]
        self.room = room
        self.agent = agent
        self.goal: str = started["goal"]
        self.session: str = started.get("session_ref") or self.id
        self.chips_state = "running"  # As `state`, but "waiting" from an ask to the next answer.
        self.pausable = False
        self.events: list[Json] = []
        self.messages: list[Message] = []
        self.thinking: list[str] = []  # Each `run.status`'s verb phrase.
        self.usage: list[Json] = []
        self.cost = 0.0
        self.context: Json | None = None  # The last `context.usage`.
        self.cards: list[Card] = []
        self.questions: list[Question] = []
        self.lane: lanes.Lane | None = None  # The lane that it is the work of.
        self.lanes: list[lanes.Lane] = []  # The lanes that it opened.
        self.passed = False  # It answered NO_REPLY.
        self.summary = ""
        self.error = ""
        self.retryable = False
        self.started_at = time.monotonic()
        self.ended_at: float | None = None
        self._heard_at = self.started_at
        self._steps: dict[str, Step] = {}
        self._cards_read = self._questions_read = self._lanes_read = 0

    def __repr__(self) -> str:
        outcome = self.error or self.reply
        return f"<Run {self.state}: {self.goal!r:.80} -> {outcome!r:.200}>"

    @property
    def state(self) -> str:
        """One of "running", "paused", "done", "failed" and "cancelled"."""
        return "running" if self.chips_state == "waiting" else self.chips_state

    @property
    def working(self) -> bool:
        """Whether it is open, and was heard from within `Limits.quiet_turn`."""
        quiet_for = time.monotonic() - self._heard_at
        return self.ended_at is None and quiet_for <= self.room.workspace.limits.quiet_turn

    @property
    def reply(self) -> str:
        """Its messages' words, with a blank line between two."""
        return "\n\n".join(message.text for message in self.messages)

    @property
    def files(self) -> list[Attachment]:
        return [file for message in self.messages for file in message.files]

    @property
    def steps(self) -> list[Step]:
        """Its rows, as "What the run did" lists them: those only planned too."""
        return list(self._steps.values())

    @property
    def plan(self) -> list[Step]:
        """The steps that a plan named."""
        return [step for step in self.steps if step.planned]

    async def ended(self, timeout: float | None = None) -> Run:
        await self.room.until(lambda: self.ended_at, timeout, f"the end of {self!r}")
        return self

    async def next_card(self, timeout: float | None = None) -> Card:
        """Each card once, in order. One that a rule answered comes too, already decided."""
        await self._more(lambda: len(self.cards) > self._cards_read, timeout, "a card")
        self._cards_read += 1
        return self.cards[self._cards_read - 1]

    async def next_question(self, timeout: float | None = None) -> Question:
        await self._more(lambda: len(self.questions) > self._questions_read, timeout, "a question")
        self._questions_read += 1
        return self.questions[self._questions_read - 1]

    async def next_lane(self, timeout: float | None = None) -> lanes.Lane:
        """Each lane that it opened once, in order."""
        await self._more(lambda: len(self.lanes) > self._lanes_read, timeout, "a lane")
        self._lanes_read += 1
        return self.lanes[self._lanes_read - 1]

    async def step_started(self, timeout: float | None = None) -> Step:
        """Its first step that is more than planned."""

        def begun() -> list[Step]:
            return [step for step in self.steps if step.status != "planned"]

        await self._more(begun, timeout, "a step")
        return begun()[0]

    async def _more(self, there: Any, timeout: float | None, wanted: str) -> None:
        await self.room.until(lambda: there() or self.ended_at, timeout, wanted)
        if not there():
            seen = self.room.workspace.describe(self.events)
            raise TimeoutError(f"Waited for {wanted}, but the run ended:\n{seen}")

    def stop(self, by: Person | None = None) -> None:
        """The run has ended on Chips's side when this returns."""
        person = by or self.room.workspace.owner
        self.must_take("run.cancel")
        self.cancel(person, person, None)

    def pause(
        self, reason: str | None = None, by: Person | None = None, *, unoffered: bool = False
    ) -> None:
        """Press Pause, which the apps offer only once a status has said `pausable`.

        The server does not check that, so `unoffered` sends it all the same.
        """
        if not (self.pausable or unoffered):
            raise Refused("invalid_event", "There is no Pause: no status said `pausable`.")
        if self.chips_state != "running":
            raise Refused("invalid_event", f"A run that is {self.chips_state} cannot be paused.")
        self._press("run.pause", by, reason=reason)

    def resume(self, by: Person | None = None) -> None:
        if self.chips_state != "paused":
            raise Refused("invalid_event", f"A run that is {self.chips_state} is not paused.")
        self._press("run.resume", by)

    def _press(self, type_: str, by: Person | None, **fields: Any) -> None:
        person = by or self.room.workspace.owner
        self.room.acting(person)
        self.append(type_, person, by=person.id, **fields)

    def steer(
        self,
        text: str,
        mode: Literal["steer", "followup", "interrupt"] = "steer",
        by: Person | None = None,
    ) -> None:
        person = by or self.room.workspace.owner
        self.must_take("run.steer")
        words: Json = {"mode": mode, "text": text, "from": self.room.acting(person)}
        self.append("run.steer", person, **words)

    def cancel(self, actor: Person | None, by: Member, reason: str | None) -> None:
        self.append("run.cancel", actor, by=by.id, reason=reason)
        lanes.cancel_led_by(self)

    def append(self, type_: str, actor: Member | None, /, **fields: Any) -> Json:
        fields["run_id"] = self.id
        event = self.room.workspace.append(type_, actor=actor, room=self.room, **fields)
        # An answer by a rule or by the clock is no news to a lane's lead.
        if self.lane and (actor or type_ == "run.cancel"):
            self.lane.tell_lead()
        return event

    def must_take(self, type_: str) -> None:
        if self.ended_at and type_ not in _AFTER_THE_END:
            raise Refused(
                "invalid_event",
                f"{type_} was refused: the run has ended as {self.state}",
                since=self.ended_at if self.state == "cancelled" else None,
            )

    def charge(self, usage: Json) -> None:
        """A report for the run is its total so far; one for a step or a lane is added."""
        if "cost" in usage:
            usd = usage["cost"]["usd"]
            more = usd - self.cost if usage["scope"] == "run" else usd
            self.cost += more
            self.room.referee.charge(max(more, 0))

    def record(self, event: Json) -> None:
        self.events.append(event)
        moves = _MOVES.get(event["type"], {})
        self.chips_state = moves.get(self.chips_state, self.chips_state)
        self._heard_at = time.monotonic()
        match event["type"]:
            case "run.started":
                self.goal, self.session = event["goal"], event.get("session_ref", self.session)
                self._steps, self.cost = {}, 0.0
                self._replan(event.get("plan", []))
            case "run.plan":
                self._replan(event["plan"])
            case "run.status":
                self.pausable = self.pausable or event.get("pausable", False)
                self.thinking.append(event["verb_phrase"])
            case "step.log":
                step = self._steps.setdefault(event["step_id"], Step(event["step_id"]))
                for name in (vars(step).keys() - {"id"}) & event.keys():
                    setattr(step, name, event[name])
            case "usage":
                self.usage.append(event)
            case "context.usage":
                self.context = event
            case "turn.passed":
                self.passed = True
            case ending if ending in _ENDINGS:
                self.chips_state, self.ended_at = _ENDINGS[ending], time.monotonic()
                self.summary, self.error = event.get("summary", ""), event.get("error", "")
                self.retryable = event.get("retryable", False)
                del self.room.live_runs[self]

    def _replan(self, plan: list[Json]) -> None:
        """Replace every step that has not ended, even one in progress."""
        self._steps = {step.id: step for step in self.steps if step.status in ("done", "failed")}
        for row in plan:
            step = Step(row["step_id"], "planned", row["title"], planned=True)
            self._steps.setdefault(step.id, step)
