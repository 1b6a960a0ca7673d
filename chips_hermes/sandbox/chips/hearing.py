"""What one harness is sent of the log, and in what shape.

A replay is judged by the rooms that the harness is in now. So a harness that was away while its
agent left a room hears that it left, but nothing of the room: not even the `run.cancel`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import briefing
from .participants import Agent, Harness, Member
from .wire import Json, given

if TYPE_CHECKING:
    from .message import Message
    from .room import Room
    from .workspace import Workspace

_DIRECTORY = {"agent.registered", "agent.updated", "agent.deleted"}
# Events of a room that also reach whoever they name in these fields.
_NAMING = {
    "membership.added": ("participant_id",),
    "membership.removed": ("participant_id",),
    "membership.replaced": ("from", "to"),
    "agent.attached": ("agent_id",),
    "agent.released": ("agent_id",),
    "agent.fork": ("agent_id",),
    "agent.asked": ("harness_id",),
    "space.created": ("asked_of",),
}
_ONLY_WITH_AGENTS = {
    "agent.registered",
    "agent.updated",
    "agent.attached",
    "agent.released",
    "agent.fork",
    "agent.asked",
    "membership.replaced",
    "message.held",
}


class Hearing:
    def __init__(self, workspace: Workspace, harness: Harness, budget: Json) -> None:
        self._workspace, self._harness = workspace, harness
        # Read once for a socket: a grant changed later shows only on the next one.
        self.knows_agents = "agents" in harness.capabilities
        self._budget = (min(budget.get("lines", 40), 200), min(budget.get("chars", 16_000), 32_000))

    def of(self, event: Json) -> Json | None:
        if not self._sees(event) or (not self.knows_agents and event["type"] in _ONLY_WITH_AGENTS):
            return None
        return self.shown(self._shaped(event))

    def page(self, since: int, limit: int, room: Room | None) -> Json:
        """A page of the log, each event as it was logged. With a `room`, no other room's talk."""
        workspace = self._workspace
        seen = [event for event in workspace.log[since:] if self._sees(event, room)]
        page = [e for e in seen[:limit] if self.knows_agents or e["type"] not in _ONLY_WITH_AGENTS]
        cursor = seen[limit - 1]["seq"] if len(seen) > limit else None
        return {"events": [self.shown(event) for event in page], "next_cursor": cursor}

    def shown(self, body: Json) -> Json:
        return body if self.knows_agents else self._without_agents(body)

    def _mine(self, id_: str | None) -> Member | None:
        member = self._workspace.members.get(id_ or "")
        return member if member and member.harness is self._harness else None

    def _sees(self, event: Json, only: Room | None = None) -> bool:
        type_, room = event["type"], self._workspace.rooms.get(event.get("space_id", ""))
        if room is None:
            if type_ not in _DIRECTORY and type_ != "message.held":
                return True
            agent = self._workspace.members[event["agent_id"]]
            beside = isinstance(agent, Agent) and agent.room and agent.room.holds(self._harness)
            return agent.harness is self._harness or (type_ in _DIRECTORY and bool(beside))
        if event["seq"] < room.erased_at:
            return False
        if not room.holds(self._harness) or only not in (None, room):
            named = [event.get(field) for field in _NAMING.get(type_, ())]
            return any(map(self._mine, [*named, *event.get("also_asked_of", ())]))
        if type_ == "feedback":
            return self._workspace.messages[event["message_id"]].by.harness is self._harness
        return True

    def _shaped(self, event: Json) -> Json:
        messages = self._workspace.messages
        if event["type"] == "message.post":
            message = messages["msg" + event["id"].removeprefix("evt")]
            return self._message(message, event["addressed_to"])
        if event["type"] == "message.handed" and self._mine(event["agent_id"]):
            heard = self._message(messages[event["message_id"]], [event["agent_id"]])
            heard.pop("working_turns", None)
            return heard | {"id": event["id"], "seq": event["seq"], "handed": True}
        if event["type"] == "lane.updated" and "attachments" in event:
            grant = self._workspace.files.grant
            signed = [f | grant(f["attachment_id"], self._harness) for f in event["attachments"]]
            return event | {"attachments": signed}
        if event["type"] == "agent.attached" and self._mine(event["agent_id"]) and self._budget[0]:
            room, seq = self._workspace.rooms[event["space_id"]], event["seq"]
            if seq > room.erased_at:
                files = [v for v in room.files.newest if v.message.event["seq"] < seq]
                lines = briefing.context(room, self._harness, self._budget, (0, seq), files)
                return event | {"catch_up": lines}
        return event

    def _message(self, message: Message, addressed: list[str]) -> Json:
        event, room = message.event, message.room
        takers = [taker for taker in map(self._mine, addressed) if taker]
        working = [
            {"agent_id": run.agent.id, "run_id": run.id}
            for run in room.live_runs
            if self.knows_agents
            and run.working
            and run.agent.harness is self._harness
            and run.agent not in (message.by, *takers)
        ]
        said = given(
            message_id=message.id,
            attachments=briefing.signed(message, self._harness),
            working_turns=working or None,
        ) | {"from": room.speaker(message.by)}
        if message.by.harness is self._harness and not (takers and self.knows_agents):
            # Its own words come back as `message.post`, even when its other agents overhear them.
            return event | said if working else event
        kept = ("v", "id", "ts", "workspace_id", "space_id", "run_id", "seq", "idempotency_key")
        heard = said | given(**{name: event.get(name) for name in (*kept, "mentions", "reply_to")})
        heard |= {
            "type": "message.new" if takers else "message.overheard",
            "actor": {"kind": "system", "id": "system"},
            "text": message.text,
            "addressed_to": addressed,
            "for": [taker.id for taker in takers],
        }
        heard |= self._turn(message, takers) if takers else given(held=event.get("held"))
        if answered := self._workspace.messages.get(event.get("reply_to", "")):
            heard["replying_to"] = briefing.quote(answered, self._harness, heard.get("context"))
        return heard

    def _turn(self, message: Message, takers: list[Member]) -> Json:
        turn = {"room": briefing.room_note(message.room, takers, message.spend)}
        if self._budget[0]:
            span = (min(message.marks.get(taker, 0) for taker in takers), message.event["seq"])
            alone = takers[0] if len(takers) == 1 else None
            turn["context"] = briefing.context(
                message.room, self._harness, self._budget, span, message.room_files, alone
            ) | {"spend": message.spend}
        if message.exchange:
            others = [id_ for id_ in message.event["addressed_to"] if not self._mine(id_)]
            turn["exchange"] = message.exchange | {"also_for": others}
        return turn

    def _without_agents(self, value: Any, field: str = "") -> Any:
        """To a harness without `agents`, its agents are itself and any other is a harness."""
        if isinstance(value, dict):
            return {
                self._without_agents(name): self._without_agents(inner, name)
                for name, inner in value.items()
                if name != "for"
            }
        if isinstance(value, list):
            each = [self._without_agents(inner, field) for inner in value]
            return list(dict.fromkeys(each)) if all(isinstance(e, str) for e in each) else each
        if isinstance(value, str) and self._mine(value):
            return self._harness.id
        return "harness" if value == "agent" and field.endswith("kind") else value
