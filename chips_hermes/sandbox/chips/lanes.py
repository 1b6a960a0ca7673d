"""A lane: a run that a lead routed to an agent, and what the lead is told of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .wire import Json

if TYPE_CHECKING:
    from .participants import Agent, Harness, Person
    from .room import Room
    from .run import Run

_STATE_OF_A_RUN = {"done": "completed", "paused": "waiting"}
_DELIVERY = {"completed": "queued_to_lead", "failed": "failed", "cancelled": "failed"}


@dataclass(eq=False, repr=False)
class Lane:
    """One routed task. `run` is the work, and `state` is what its lead was last told."""

    id: str
    task: Json
    lead: Agent | Harness
    lead_run: Run | None
    person: Person  # Whom it is for.
    run: Run
    trail: list[Json]
    linked: list[Room]  # Where its news is written.
    state: str = "running"  # Chips never calls a lane queued.
    updates: list[Json] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Lane {self.state}: {self.run!r}>"

    @property
    def label(self) -> str | None:
        return self.task.get("label")

    @property
    def taken(self) -> bool:
        """Whether its agent has sent `run.started`, which Chips does not ask for."""
        return any(event["type"] == "run.started" for event in self.run.events)

    def where(self) -> Json:
        """Give the `lane` of an ack."""
        return {"lane_id": self.id, "run_id": self.run.id, "space_id": self.run.room.id}

    def tell_lead(self, *, with_cost: bool = True) -> None:
        """Write a `lane.updated` if its state has moved. A failure's error is not passed on."""
        run = self.run
        state = _STATE_OF_A_RUN.get(run.chips_state, run.chips_state)
        if state == self.state:
            return
        self.state = state
        news: Json = {"state": state, "delivery": _DELIVERY.get(state, "pending")}
        if state == "completed":
            files = [file.wire() for file in run.files[:20]]
            news |= {"summary": run.summary, "attachments": files or None}
        if with_cost and run.ended_at and any("cost" in usage for usage in run.usage):
            news["cost_usd"] = run.cost
        for room in self.linked:
            if room.state != "erased":
                told = room.workspace.append("lane.updated", room=room, lane_id=self.id, **news)
                self.updates.append(told)


def cancel_led_by(lead_run: Run) -> None:
    """Cancel the lanes that a run opened, and theirs, even below one that has ended."""
    for lane in lead_run.lanes:
        run = lane.run
        if run.ended_at is None:
            why = {"by": "system", "reason": "The lead's run was cancelled."}
            run.room.workspace.append("run.cancel", room=run.room, run_id=run.id, **why)
            lane.tell_lead(with_cost=False)
        cancel_led_by(run)
