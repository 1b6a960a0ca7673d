"""The lanes that the bridge has asked Chips for, and the run that Chips gave each.

Chips names a lane's run, but work must not wait for that. So a lane of the bridge's own has a
`local` run id, which is exchanged for Chips's as each event leaves or arrives. One that Chips
does not route is shown as steps of its lead.
"""

from typing import Any, Literal

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.outbox.outbox import Event, Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import AFTER_THE_END, LaneTask
from chips_hermes.store.table import Schema, Table

_ONLY_FOR_A_RUN = ("run.", "context.", "message.heard")


class Lane(Record):
    id: str
    conversation: str
    at: float
    lead: str | None = None  # The run that leads it.
    local: str | None = None  # None if the lane is another agent's to work.
    state: Literal["asked", "routed", "flat"] = "asked"
    run: str | None = None  # Chips's, once it is routed.
    space: str = ""
    seq: int = 0  # Of its task, in Chips's log.
    cancelled: bool = False
    asks: list[str] = Field(default_factory=list)  # The cards of a flat one.


LANES = Schema("lanes", Lane, indexed=("run", "lead"))


def own_lane(run: str) -> str:
    """Give the id of the lane whose local run id this is."""
    return ids.derive("lane", run)


class Lanes(Table[Lane]):
    """Asks for lanes, and says on which of Chips's runs each event of one belongs."""

    def __init__(self, runtime: Runtime, directory: Directory, outbox: Outbox) -> None:
        super().__init__(runtime.db, LANES)
        self._runtime, self._directory, self._outbox = runtime, directory, outbox
        runtime.hooks.undelivered.add(self._on_undelivered)

    def open(
        self, conversation: str, run: str, *, lead: str | None, goal: str, label: str | None = None
    ) -> None:
        """Have what is sent under the id `run` shown as a lane of `lead`, in the same room."""
        record, harness = self._directory.conversations[conversation], self._directory.harness
        is_here = any(member.participant_id == record.asker for member in record.members)
        task = LaneTask(
            idempotency_key=own_lane(run),
            run_id=lead,
            task_id=own_lane(run),
            to=record.agent,
            home=record.space,
            goal=goal.strip() or "A task",
            label=label or None,
            on_behalf_of=record.asker if is_here else harness.owner,
        )
        self.ask(conversation, task, local=run)

    def show_within(self, conversation: str, run: str, *, lead: str) -> None:
        """Have the steps, cards and cost that are sent under the id `run` shown as `lead`'s."""
        if own_lane(run) not in self:
            lane = self._new(own_lane(run), conversation, lead, run)
            self.put(lane.id, lane.model_copy(update={"state": "flat"}))

    def ask(self, conversation: str, task: LaneTask, local: str | None = None) -> None:
        """Send a task, once. `Changes` is notified of its id when Chips has answered."""
        if task.task_id not in self:
            self.put(task.task_id, self._new(task.task_id, conversation, task.run_id, local))
            self._outbox.send(conversation, task)

    def answered(self, lane_id: str, ack: dict[str, Any]) -> None:
        """Take in a task's ack, which has no lane if Chips did not route it."""
        match ack:
            case {"lane": {"run_id": str(run), "space_id": str(space)}}:
                self.routed(lane_id, run, space, ack["seq"] if type(ack.get("seq")) is int else 0)
            case _ if (lane := self.get(lane_id)) and lane.state == "asked":
                self._save(lane.model_copy(update={"state": "flat"}))

    def routed(self, lane_id: str, run: str, space: str, seq: int = 0) -> None:
        if lane := self.get(lane_id):
            lane.state, lane.run, lane.space, lane.seq = "routed", run, space, lane.seq or seq
            self._save(lane)

    def as_chips_knows(self, event: Event) -> Event | None:
        """Put an event on the run that it is shown on. None if it has no place there."""
        lane = self.get(own_lane(event["run_id"])) if event.get("run_id") else None
        if lane is None:
            return event
        kind, is_post = event["type"], event["type"] == "message.post"
        if lane.cancelled and kind not in AFTER_THE_END:
            return None
        if lane.run:
            return event | {"run_id": lane.run}
        if lane.state == "asked" or lane.lead is None:  # Its task was withdrawn, or it has no lead.
            return {name: event[name] for name in event.keys() - {"run_id"}} if is_post else None
        if kind.startswith(_ONLY_FOR_A_RUN):
            return None
        moved = event | {"run_id": lane.lead}
        if "step_id" in event:
            moved["step_id"] = f"{lane.id[-8:]}-{event['step_id']}"[:120]
        if (ask := event.get("approval_id") or event.get("ask_id")) and ask not in lane.asks:
            lane.asks.append(ask)
            self.put(lane.id, lane)
        return self.as_chips_knows(moved)

    def as_the_bridge_knows(self, run: str, ask: str | None) -> str:
        """Give the id under which the bridge has a run of Chips's, or the part that has `ask`."""
        local = next((lane.local for lane in self.where("run", run) if lane.local), run)
        while ask and (inner := [lane for lane in self.where("lead", local) if ask in lane.asks]):
            local = inner[0].local or ""
        return local

    def prune(self, before: float) -> None:
        self._db.rows("DELETE FROM lanes WHERE json_extract(body, '$.at') < ?", before)

    def _new(self, id_: str, conversation: str, lead: str | None, local: str | None) -> Lane:
        now = self._runtime.clock.now()
        return Lane(id=id_, conversation=conversation, at=now, lead=lead, local=local)

    def _save(self, lane: Lane) -> None:
        self.put(lane.id, lane)
        self._runtime.changes.notify(lane.id)

    def _on_undelivered(self, _: str, event: Event) -> None:
        if event["type"] == "task":
            self.answered(event["task_id"], {})
