"""A message, and who it is for: Chips decides that once, as it is said."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .names import handles_in, mentioned
from .wire import Json, Refused, given

if TYPE_CHECKING:
    from .files import Attachment, Version
    from .participants import Member, Person
    from .room import Room
    from .run import Run


@dataclass(eq=False, repr=False)
class Message:
    room: Room
    by: Member
    event: Json
    files: list[Attachment]
    at: float = field(default_factory=time.monotonic)
    heard_by: list[Run] = field(default_factory=list)  # The runs that sent `message.heard`.
    # How the room stood when it was said, so that a replay hands over the same.
    marks: dict[Member, int] = field(default_factory=dict)
    room_files: tuple[Version, ...] = ()
    spend: Json = field(default_factory=dict)
    exchange: Json | None = None

    def __repr__(self) -> str:
        return f"<Message by {self.by.name}: {self.text!r:.200}>"

    @property
    def id(self) -> str:
        return "msg" + str(self.event["id"]).removeprefix("evt")

    @property
    def text(self) -> str:
        return str(self.event["text"])

    @property
    def change(self) -> str | None:
        """The commit that the room shows with it, if Chips kept one."""
        return self.event.get("change")

    @property
    def held(self) -> bool:
        """Whether Chips kept it from the agents that it named."""
        return "held" in self.event

    def correct(self, text: str, by: Person | None = None) -> None:
        """Press "Not right?", with a note."""
        if self.by.kind == "person":
            raise Refused("invalid_event", "A correction is on a message that an agent said.")
        self._feedback(by, kind="correction", text=text)

    def edit(self, text: str) -> None:
        """The log, and so a replay, keeps the first words."""
        self._amend("message.edited", text=text)

    def delete(self) -> None:
        self._amend("message.deleted")

    def _amend(self, type_: str, **fields: Any) -> None:
        workspace = self.room.workspace
        workspace.append(type_, actor=self.by, room=self.room, message_id=self.id, **fields)

    def react(self, emoji: str, by: Person | None = None) -> None:
        self._feedback(by, kind="reaction", reaction=emoji)

    def _feedback(self, by: Person | None, **fields: Any) -> None:
        person = by or self.room.workspace.owner
        fields["from"] = self.room.acting(person)
        self.room.workspace.append(
            "feedback", actor=person, room=self.room, message_id=self.id, **fields
        )


def post(room: Room, author: Member, fields: Json, files: list[Attachment]) -> Message:
    workspace = room.workspace
    mentions = _mentions(room, fields["text"])
    takers, everyone = _address(room, author, mentions, fields)
    if "from_held" in fields:
        takers, everyone = [], False
    from_agent = author.kind != "person"
    held = bool(from_agent and takers and room.referee.holding)
    event = workspace.stamp(
        "message.post",
        actor=author,
        room=room,
        **fields,
        **given(
            attachments=[file.wire() for file in files] or None,
            mentions=mentions or None,
            addressed_to=[] if held else [taker.id for taker in takers],
            addressed_to_all=(everyone and not held) or None,
            held=held or None,
        ),
    )
    message = Message(room, author, event, files, marks=dict(room.marks))
    workspace.messages[message.id] = message
    room.messages.append(message)
    for file in files:
        file.rooms.append(room)
    made_something = [room.files.add(file, message) for file in files]
    if from_agent:
        room.replies.append(message)
        room.referee.agent_said(message, takers, any(made_something))
        run = workspace.runs.get(event.get("run_id", ""))
        if run:
            run.messages.append(message)
        room.marks[author] = (run.events[0] if run else event)["seq"]
    else:
        room.last_addressed[author] = None if everyone else takers
        room.referee.person_acted(event)
    message.room_files, message.spend = room.files.newest, room.referee.spend
    workspace.publish(event)
    return message


def _mentions(room: Room, text: str) -> list[str]:
    if "@" not in text:
        return []
    harnesses = [member.harness for member in room.members]
    # A harness's one agent in a room answers to the harness's name too.
    aliases = {
        member.id: member.harness.name
        for member in room.members
        if member.harness and harnesses.count(member.harness) == 1
    }
    return mentioned(text, {member.id: room.name_of(member) for member in room.members}, aliases)


def _address(
    room: Room, author: Member, mentions: list[str], fields: Json
) -> tuple[list[Member], bool]:
    """The agents that take a turn, and whether that is simply all of them."""
    agents: dict[str, Member] = {
        member.id: member for member in room.members if member.harness and member is not author
    }
    to = fields.get("to")
    if "all" in handles_in(fields["text"]) or (to == "all" and not mentions):
        return list(agents.values()), True
    # An @ or a pick decides, even when it names only people.
    if picked := mentions or to:
        return [agents[id_] for id_ in picked if id_ in agents], False
    if answered := room.workspace.messages.get(fields.get("reply_to", "")):
        speaker = room.replaced.get(answered.by.id, answered.by)
        if speaker.id in agents:
            return [speaker], False
    if author.kind != "person":
        return [], False
    if len(agents) == 1:
        return list(agents.values()), False
    last = room.last_addressed.get(author)
    still_here = [agent for agent in last or [] if agent.id in agents]
    return (still_here, False) if still_here or last == [] else (list(agents.values()), True)
