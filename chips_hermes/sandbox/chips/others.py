"""Somebody else's harness, played by a test. Its events pass the same door as any harness's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import door
from .wire import Json, Refused, given, new_id

if TYPE_CHECKING:
    from .lanes import Lane
    from .participants import Agent, Harness, Person
    from .run import Run
    from .workspace import Workspace


class Others:
    """What the agents made by `chips.other_agent` can do with lanes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def delegate(
        self,
        lead: Agent,
        to: Agent | Harness,
        goal: str,
        *,
        on_behalf_of: Person | None = None,
        within: Run | None = None,
        **fields: Any,
    ) -> Lane:
        """Route a task, from the run `within` or from a new one. `fields` go on the `task`.

        A lead in no room is put in a new one with the person. Refused if no lane was opened.
        """
        person = on_behalf_of or self._workspace.owner
        run = within or self._start(lead, person)
        task = {"task_id": new_id("lane"), "to": to.id, "goal": goal, "on_behalf_of": person.id}
        ack = self._send(lead, "task", run_id=run.id, **task | fields)
        if "lane" not in ack:
            raise Refused("invalid_event", run.steps[-1].title)
        return self._workspace.lanes[ack["lane"]["lane_id"]]

    def take(self, lane: Lane) -> None:
        """Send `run.started` on a lane that was routed to one of them. Its lead hears nothing."""
        self._report(lane, "run.started", space_id=lane.run.room.id, goal=lane.run.goal)

    def step(self, lane: Lane, title: str, summary: str | None = None) -> None:
        step = given(step_id=new_id("step"), status="done", title=title, summary=summary)
        self._report(lane, "step.log", **step)

    def finish(
        self,
        lane: Lane,
        answer: str,
        *,
        cost: float | None = None,
        files: Mapping[str, bytes | str] | None = None,
    ) -> None:
        """Post the answer and complete the lane, whether or not it was taken."""
        uploads = [
            self._workspace.files.attach(name, content, lane.run.agent.harness, None).id
            for name, content in (files or {}).items()
        ]
        self._report(lane, "message.post", text=answer, upload_ids=uploads)
        if cost is not None:
            spent = {"usd": cost, "estimated": True}
            self._report(lane, "usage", scope="run", model="another model", cost=spent)
        self._report(lane, "run.completed", summary=answer)

    def fail(self, lane: Lane, error: str) -> None:
        self._report(lane, "run.failed", error=error)

    def _start(self, lead: Agent, person: Person) -> Run:
        room = lead.room or self._workspace.open_room("group", lead.name, self._workspace.owner)
        for member in (lead, person):
            if member not in room.members:
                room.add(member)
        self._send(lead, "run.started", space_id=room.id, run_id=new_id("run"), goal="Delegate")
        return room.runs[-1]

    def _report(self, lane: Lane, type_: str, **fields: Any) -> None:
        self._send(lane.run.agent, type_, run_id=lane.run.id, **fields)

    def _send(self, agent: Agent | Harness, type_: str, **fields: Any) -> Json:
        if not agent.harness.bystander:
            raise ValueError(f"{agent.name} is not an other_agent: its own harness speaks for it.")
        event = {"type": type_, "idempotency_key": new_id("key"), "actor": agent.actor, **fields}
        return door.submit(self._workspace, agent.harness, event)
