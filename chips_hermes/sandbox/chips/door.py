"""How a harness's event gets in. The rules are asked in Chips's order, and the key last.

So an event that was applied and is sent again is a duplicate only while the rules would still
take it: on a run that has since ended, it is refused.
"""

from __future__ import annotations

from collections.abc import Container
from typing import TYPE_CHECKING

from . import message, placement, routing
from .asks import Card, Question, approvers_of
from .events import NOT_A_HARNESS_S, OF_A_RUN, SENDABLE
from .participants import Agent, Harness
from .run import Run
from .shapes import check
from .wire import NO_REPLY, Json, Refused

if TYPE_CHECKING:
    from .files import Attachment
    from .room import Room
    from .workspace import Workspace

_STAMPED = ("type", "ts", "seq", "actor", "workspace_id", "space_id")


def submit(workspace: Workspace, harness: Harness, raw: Json) -> Json:
    """The fields of the `ack`, or Refused."""
    entry = _Entry(workspace, harness, raw)
    key = raw["idempotency_key"]
    first = workspace.keys.get((harness, key))
    if first is None:
        entry.land()
        if entry.run and entry.run.lane:
            entry.run.lane.tell_lead()
    elif entry.differs_from(first):
        workspace.fault(f"{raw['type']} reused the key {key!r} of a {first['type']}, and was lost.")
    event = workspace.keys[harness, key]
    ack = {"idempotency_key": key, "seq": event["seq"], "duplicate": first is not None}
    if event.get("held") and entry.room:
        talk = {"count": entry.room.referee.count + 1, "allowance": workspace.limits.talk_hold}
        ack |= {"held": True, "exchange": talk}
    lane = workspace.lanes.get(event.get("task_id", ""))
    if lane and lane.lead.id == event["actor"]["id"]:
        ack["lane"] = lane.where()
    return ack


class _Entry:
    """One event on its way in. Making one asks every rule; `land` applies it."""

    def __init__(self, workspace: Workspace, harness: Harness, raw: Json) -> None:
        self.workspace, self.harness = workspace, harness
        self.type = str(raw.get("type"))
        self.event = self._validate(raw)
        self.fields = {name: value for name, value in self.event.items() if name not in _STAMPED}
        self.files = [self._upload(id_) for id_ in self.event.get("upload_ids", [])]
        self.run = workspace.runs.get(self.event.get("run_id", ""))
        self.space_id: str | None = self.event.get("space_id") or (
            self.run.room.id if self.run else None
        )
        self.room = workspace.rooms.get(self.space_id or "")
        self.speaker = self._speaker()
        self.roomless = self._said_in_no_room()
        if not self.roomless:
            self._check_run()
            self._check_room()
            self._check_answer()

    def _validate(self, raw: Json) -> Json:
        if self.type not in SENDABLE:
            if self.type.startswith(NOT_A_HARNESS_S):
                raise Refused("forbidden", f"{self.type} is not a harness's to send")
            raise Refused("invalid_event", f"{self.type} is no event that the stand-in knows")
        event, dropped = check(SENDABLE[self.type], raw, self.type)
        self.workspace.undeclared(self.type, dropped)
        if event.get("workspace_id", self.workspace.id) != self.workspace.id:
            raise Refused("forbidden", "an event goes only to its sender's workspace")
        return event

    def _upload(self, id_: str) -> Attachment:
        file = self.workspace.files.by_id.get(id_)
        if file is None or not file.sha256 or file.uploader is not self.harness:
            raise Refused("invalid_event", f"{id_} is no finished upload of this harness")
        return file

    def _speaker(self) -> Agent | Harness:
        """The agent named; or, for the harness itself, its one agent in the room."""
        actor = self.event.get("actor", self.harness.actor)
        named = self.workspace.members.get(actor["id"])
        if named is None or named.harness is not self.harness or named.kind != actor["kind"]:
            raise Refused("forbidden", "a harness speaks only as itself or one of its own agents")
        if isinstance(named, Agent):
            if named.deleted_at:
                raise Refused("forbidden", "that agent was deleted", since=named.deleted_at)
            return named
        if self.room is None or self.harness in self.room.members:
            return self.harness
        mine = [agent for agent in self.room.agents if agent.harness is self.harness]
        if len(mine) > 1:
            raise Refused("invalid_event", "this harness has several agents there: name the actor")
        return mine[0] if mine else self.harness

    def _said_in_no_room(self) -> bool:
        """Whether these are the words of an agent in no room, which Chips keeps for its next."""
        if self.type != "message.post" or (self.room and self.speaker in self.room.members):
            return False
        if self.space_id and (self.room is None or self.room.state == "erased"):
            return False
        if self.speaker is self.harness and self.room:
            left = (a for a in self.room.released if a.harness is self.harness and not a.room)
            self.speaker = next((a for a in left if a.last_room is self.room), self.harness)
        if not isinstance(self.speaker, Agent):
            return False
        if self.speaker.room and self.room is None:
            self.room, self.space_id = self.speaker.room, self.speaker.room.id
        return self.speaker.room is None

    def _check_run(self) -> None:
        run_id, run = self.event.get("run_id"), self.run
        if run_id is None:
            if self.type in OF_A_RUN:
                self.workspace.fault(f"{self.type} was sent without a run.")
            return
        if self.type == "run.started" and "space_id" not in self.event:
            raise Refused("invalid_event", "a run starts in a space: run.started names one")
        if run is None or run.room.state == "erased":
            if self.type != "run.started":
                erased_at = run.room.left_at if run else None
                raise Refused("not_found", f"no run {run_id} in this workspace", since=erased_at)
        elif run.agent.harness is not self.harness or run.room is not self.room:
            raise Refused("forbidden", f"run {run_id} is another harness's, or another space's")
        else:
            run.must_take(self.type)

    def _check_room(self) -> None:
        room, event = self.room, self.event
        if self.space_id is None:
            if self.type in ("message.post", "space.updated"):
                raise Refused("invalid_event", f"{self.type} names a space, or a run in one")
            return
        if room is None or (self.speaker not in room.members and self.type != "approval.resolved"):
            raise Refused(
                "forbidden",
                "an event goes only into a space that its sender is a member of",
                since=room.left_at if room else None,
            )
        if self.type == "space.updated":
            changed = {"title", "state", "home"} & event.keys()
            if not changed:
                raise Refused("invalid_event", "a space.updated says what changed")
            if room.opened_by is not self.harness and (changed, room.kind) != ({"home"}, "direct"):
                raise Refused("forbidden", "a harness retitles or closes only a space it opened")
        if self.type == "message.post":
            self._check_post(room)

    def _check_post(self, room: Room) -> None:
        if "session_ref" in self.event and self.event["session_ref"] not in room.session_refs:
            raise Refused("invalid_event", "session_ref names no session of this space")
        if "reply_to" in self.event:
            answered = self.workspace.messages.get(self.event["reply_to"])
            if answered is None:
                raise Refused("not_found", "a reply answers a message, and there is no such one")
            if answered.room is not room:
                raise Refused("invalid_event", "that message was said in another space")
        if self.event.get("replaces", {}).keys() - {file.id for file in self.files}:
            raise Refused("invalid_event", "replaces names a file that this message does not carry")

    def _check_answer(self) -> None:
        if self.type == "approval.resolved":
            card = self.workspace.cards.get(self.event["approval_id"])
            if card is None or card.run is not self.run:
                raise Refused("forbidden", "a harness settles only an ask of its own run")
            card.must_be_settleable(self.event)
        elif self.type == "question.answered":
            question = self.workspace.questions.get(self.event["ask_id"])
            if question is None or question.run is not self.run:
                raise Refused("forbidden", "a harness answers only a question its own run asked")
            question.must_be_pending()
            if self.event["timed_out"]:
                raise Refused("invalid_event", "a timeout is Chips's to say")

    def differs_from(self, first: Json) -> bool:
        if first["type"] in ("message.held", "turn.passed") or self.roomless:
            return self.type != "message.post"
        telling = ("type", "run_id", "step_id", "status", "approval_id", "ask_id", "task_id")
        return any(first.get(name) != self.event.get(name) for name in telling)

    def land(self) -> None:
        workspace, room, run, fields = self.workspace, self.room, self.run, self.fields
        if self.roomless:
            self._hold()
        elif room and self.type == "message.post":
            self._post(room)
        elif room and self.type == "space.updated":
            placement.update_room(room, self.speaker, **fields)
        elif self.type == "approval.resolved":
            workspace.cards[fields["approval_id"]].resolve("harness", self.speaker, fields)
        elif self.type == "question.answered":
            workspace.questions[fields["ask_id"]].resolve(self.speaker, fields)
        elif run and self.type == "approval.request":
            fields["approvers"] = approvers_of(run, fields.get("approvers", []))
            event = self._append()
            if self._is_new(fields["approval_id"], workspace.cards):
                card = workspace.cards[fields["approval_id"]] = Card(run, event)
                run.cards.append(card)
                card.put_to_policy()
        elif self.type == "task":
            routing.route(workspace, self._append(), self.speaker)
        elif run and self.type == "question.ask":
            event = self._append()
            if self._is_new(fields["ask_id"], workspace.questions):
                question = workspace.questions[fields["ask_id"]] = Question(run, event)
                run.questions.append(question)
        else:
            self._note()
            self._append()
            if run and self.type == "usage":
                run.charge(fields)

    def _is_new(self, ask_id: str, known: Container[str]) -> bool:
        """Count an ask's second coming as a fault: Chips forgets its answer, and takes another."""
        if ask_id in known:
            self.workspace.fault(f"{ask_id} was asked again under a new key, which reopens it.")
        return ask_id not in known

    def _append(self) -> Json:
        return self.workspace.append(self.type, actor=self.speaker, room=self.room, **self.fields)

    def _note(self) -> None:
        workspace, room, fields = self.workspace, self.room, self.fields
        if room and self.type == "run.started" and "run_id" in fields and self.run is None:
            run = workspace.runs[fields["run_id"]] = Run(room, self.speaker, fields)
            room.runs.append(run)
            room.live_runs[run] = None
        elif room and self.type == "session.started":
            room.session_refs.add(fields["session_ref"])
        elif self.run and self.type == "message.heard":
            if heard := workspace.messages.get(fields["message_id"]):
                heard.heard_by.append(self.run)
            else:
                workspace.fault(f"message.heard named {fields['message_id']}, which nobody said.")
        elif self.type == "approval.executed":
            if card := workspace.cards.get(fields["approval_id"]):
                card.outcome, fields["approvers"] = fields["outcome"], card.approvers or None
            if fields["outcome"] == "executed" and not (card and card.decision == "approved"):
                workspace.fault(f"An action was executed with no yes to it as shown: {card!r}.")

    def _post(self, room: Room) -> None:
        for new, old in self.fields.pop("replaces", {}).items():
            file, was = self.workspace.files.by_id[new], self.workspace.files.by_id.get(old)
            # What is no version of this file in this room is left out, not refused.
            if was and was.filename == file.filename and room in was.rooms:
                room.files.must_be_current(file, was)
                file.replaces = was
        change = self.fields.get("change")
        if change and not room.project.is_work_of(self.speaker.id, change):
            del self.fields["change"]
        if self.files or not NO_REPLY.fullmatch(self.fields["text"]):
            message.post(room, self.speaker, self.fields, self.files)
            return
        kept = {name: self.fields.get(name) for name in ("idempotency_key", "run_id", "reply_to")}
        passed = self.workspace.append("turn.passed", actor=self.speaker, room=room, **kept)
        room.marks[self.speaker] = (self.run.events[0] if self.run else passed)["seq"]

    def _hold(self) -> None:
        agent = self.speaker
        assert isinstance(agent, Agent)
        if agent.last_room is None:
            # The first words of an agent that was never in a room open one with the owner.
            room = self.workspace.open_room("direct", agent.name, self.harness.owner)
            placement.put_in(room, agent, None)
            self._post(room)
            return
        held = self.workspace.append(
            "message.held",
            actor=agent,
            idempotency_key=self.fields["idempotency_key"],
            agent_id=agent.id,
            text=self.fields["text"],
            attachments=[file.wire() for file in self.files],
        )
        agent.held.append(held)
