"""Turn a `task` into a lane. One that cannot be routed is not refused: it becomes a step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import placement, registry
from .lanes import Lane
from .participants import Agent, Harness, Person
from .run import Run
from .wire import Json, given, new_id

if TYPE_CHECKING:
    from .room import Room
    from .workspace import Workspace

_DEEPEST = 3
_PASSED_ON = ("constraints", "deadline", "origin", "label")  # Its attachments are not.


class _Kept(Exception):
    """The work stays in the lead's run, for this reason."""


def route(workspace: Workspace, task: Json, lead: Agent | Harness) -> None:
    """Open the lane of a `task` that has just landed, or write why there is none."""
    routing = _Routing(workspace, task, lead)
    try:
        routing.open_lane()
    except _Kept as kept:
        routing.flatten(f"Kept in this run: {kept}")


class _Routing:
    """One task on its way to a lane. The questions are asked in Chips's order."""

    def __init__(self, workspace: Workspace, task: Json, lead: Agent | Harness) -> None:
        self.workspace, self.task, self.lead = workspace, task, lead
        self.room = workspace.rooms.get(task.get("space_id", ""))
        self.lead_run = workspace.runs.get(task.get("run_id", ""))
        self.named_home = workspace.rooms.get(task.get("home", ""))

    def open_lane(self) -> None:
        if known := self.workspace.lanes.get(self.task["task_id"]):
            if known.lead is self.lead:
                return
            raise _Kept("that lane id belongs to another lead.")
        person = self._person()
        taker = self._taker()
        trail = self._trail(person, taker)
        home = self._home(person, taker)
        run = Run(home, taker, {"run_id": new_id("run"), "goal": self.task["goal"]})
        linked = self._linked()
        lane = Lane(
            self.task["task_id"], self.task, self.lead, self.lead_run, person, run, trail, linked
        )
        run.lane = self.workspace.lanes[lane.id] = lane
        self.workspace.runs[run.id] = run
        home.live_runs[run] = None
        home.lanes.append(lane)
        if self.lead_run:
            self.lead_run.lanes.append(lane)
        run.append(
            "run.requested",
            None,
            idempotency_key=f"{lane.id}-requested",
            lane_id=lane.id,
            goal=run.goal,
            on_behalf_of=person.id,
            requested_by=self.lead.id,
            specialist_id=taker.harness.id,
            agent_id=taker.id if isinstance(taker, Agent) else None,
            trail=trail,
            autonomy=self.task.get("autonomy", 1),  # Chips does not hold it to the lead's level.
            link_to=[room.id for room in linked] or None,
            **{name: self.task.get(name) for name in _PASSED_ON},
        )
        if self.room:
            self.room.watched.changed()

    def flatten(self, note: str) -> None:
        key = f"{self.task['task_id']}-flattened"
        if (self.lead.harness, key) in self.workspace.keys:
            return
        said: Json = {"actor": self.lead, "room": self.room, "idempotency_key": key}
        if self.lead_run:
            step = {"step_id": key, "status": "done", "title": note}
            self.workspace.append("step.log", run_id=self.lead_run.id, **said, **step)
        elif self.room:
            self.workspace.append("checkpoint", label=note, **said)

    def _person(self) -> Person:
        person = self.workspace.members.get(self.task["on_behalf_of"])
        if not isinstance(person, Person):
            raise _Kept(f"{self.task['on_behalf_of']} is not a person here.")
        if person is self.lead.harness.owner or (self.room and person in self.room.members):
            return person
        raise _Kept(f"{person.name} is not in this space, so the work cannot be on their behalf.")

    def _taker(self) -> Agent | Harness:
        own = self.lead.harness
        if "child" in self.task:
            key, name = f"lane:{self.task['task_id']}", self.task["child"]["label"]
            return own.agents.get(key) or registry.make_agent(self.workspace, own, key, name, None)
        named = self.workspace.members.get(self.task["to"])
        if named is None or isinstance(named, Person):
            raise _Kept(f"no harness or agent {self.task['to']} to route to.")
        if isinstance(named, Agent):
            if named.deleted_at:
                raise _Kept(f"{named.name} was removed from the workspace.")
            return named
        if named is not own or self.named_home is None:
            return named.main
        if own in self.named_home.members:
            return own
        there = [agent for agent in self.named_home.agents if agent.harness is own]
        if len(there) > 1:
            raise _Kept(f"{self.named_home.id} has more than one of your agents; name one.")
        return there[0] if there else own.main

    def _trail(self, person: Person, taker: Agent | Harness) -> list[Json]:
        """A hop is a harness's, so one harness's agents can never be seen to loop."""
        run, own = self.lead_run, self.lead.harness
        above = run.lane if run else None
        goal = above.task["goal"] if above else run and run.goal
        hop = given(participant_id=own.id, run_id=run and run.id, goal=goal)
        trail = [*(above.trail if above else [{"participant_id": person.id}]), hop]
        chain = [entry["participant_id"] for entry in trail[1:]]
        if taker.harness is not own and taker.harness.id in chain:
            raise _Kept(f"{taker.name} is already in this chain.")
        if len(chain) > _DEEPEST:
            raise _Kept(f"the chain is {len(chain)} deep, past the limit.")
        return trail

    def _home(self, person: Person, taker: Agent | Harness) -> Room:
        if "home" in self.task:
            named, is_own = self.named_home, taker.harness is self.lead.harness
            members = named.members if named else {}
            if named and taker in members and (is_own or self.lead in members):
                return named
            if not (named and is_own and named.opened_by is taker.harness):
                whose = (
                    "the specialist is in" if self.lead in members and not is_own else "of yours"
                )
                raise _Kept(f"{self.task['home']} is not a space {whose}.")
        assert isinstance(taker, Agent)  # A harness takes a lane only in a home that it is in.
        if taker.room:
            return taker.room
        home = self.workspace.open_room(
            "direct", taker.name, person, by_chips=True, opened_for=person.id
        )
        placement.put_in(home, taker, None)
        return home

    def _linked(self) -> list[Room]:
        linked = [self.room] if self.room else []
        also = self.workspace.rooms.get(self.task.get("link_to", ""))
        if also and also not in linked and self.lead in also.members:
            linked.append(also)
        return linked
