"""What comes with a turn: the lines since the agent last spoke, the files, and the room's note.

The note gives the facts that Chips's gives, in other words. Like Chips's, it ends with the rules.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from .names import handle_of
from .participants import Harness, Member, Person
from .wire import Json, given

if TYPE_CHECKING:
    from .files import Version
    from .message import Message
    from .room import Room

_RULES_ALONE = "All who are here read what you write."
_RULES_TOGETHER = (
    "All who are here read what you write, and an agent acts on it only if you @-mention it."
    " If a message needs nothing from you, answer NO_REPLY and nothing else."
)


def context(
    room: Room,
    harness: Harness,
    budget: tuple[int, int],
    span: tuple[int, int],
    files: Iterable[Version],
    unsaid_by: Member | None = None,
) -> Json:
    """The newest lines between two seqs that fit a budget of lines and characters."""
    (most, chars), (after, before) = budget, span
    lines: list[Json] = []
    truncated = False
    for index in range(bisect_left(room.lines, before, key=lambda e: e["seq"]) - 1, -1, -1):
        event = room.lines[index]
        if event["seq"] <= after:
            break
        line = _line(room, event)
        if line is None or (unsaid_by and "text" in line and line["from"]["id"] == unsaid_by.id):
            continue
        size = len(line["from"]["name"]) + len(line.get("text", "")) + 3
        if len(lines) == most or (size > chars and lines):
            truncated = True
            break
        if size > chars and "text" in line:
            line["text"] = line["text"][: max(chars - len(line["from"]["name"]) - 3, 0)] + "…"
        chars -= size
        lines.append(line)
    lines.reverse()
    return given(
        lines=lines,
        since_seq=after,
        truncated=truncated,
        before=lines[0]["seq"] if lines else before,
        files=[room_file(room, harness, version) for version in files] or None,
    )


def _who(room: Room, id_: str) -> Json:
    member = room.replaced.get(id_) or room.workspace.members.get(id_)
    if member is None:
        return {"id": "system", "kind": "system", "name": "Chips"}
    return given(
        id=member.id,
        kind=member.kind,
        name=member.name,
        role=room.members.get(member),
        workspace_role=member.role if isinstance(member, Person) else None,
    )


def _line(room: Room, event: Json) -> Json | None:
    subject = event.get("participant_id", event["actor"]["id"])
    line = {"seq": event["seq"], "at": event["ts"], "from": _who(room, subject)}
    match event:
        case {"type": "message.post"}:
            files = event.get("attachments", [])
            takers = [_who(room, id_) for id_ in event["addressed_to"]]
            return line | given(
                kind="said",
                message_id="msg" + event["id"].removeprefix("evt"),
                text=event["text"],
                transcript=" ".join(f["transcript"] for f in files if "transcript" in f) or None,
                files=[file["filename"] for file in files] or None,
                addressed_to=[taker["id"] for taker in takers],
                to=[{"id": taker["id"], "name": taker["name"]} for taker in takers] or None,
                held=event.get("held"),
            )
        case {"type": "membership.added"}:
            return line | {"kind": "joined"}
        case {"type": "membership.removed"}:
            return line | {"kind": "left"}
        case {"state": state}:
            return line | {"kind": "archived" if state == "closed" else "unarchived"}
        case {"title": title}:
            return line | {"kind": "renamed", "title": title}
    return None


def room_file(room: Room, harness: Harness, version: Version) -> Json:
    file, by = version.file.wire(), _who(room, version.message.by.id)
    return {
        "name": file["filename"],
        "version": version.number,
        **{name: file[name] for name in ("attachment_id", "sha256", "byte_size", "mime_type")},
        "by": {name: by[name] for name in ("id", "kind", "name")},
        "at": version.message.event["ts"],
        "message_id": version.message.id,
        **room.workspace.files.grant(version.file.id, harness),
    }


def signed(message: Message, harness: Harness) -> list[Json] | None:
    files = message.room.workspace.files
    return [file.wire() | files.grant(file.id, harness) for file in message.files] or None


def quote(answered: Message, harness: Harness, handed: Json | None) -> Json:
    """`replying_to`; with the lines before it, when it is older than the context handed over."""
    room, seq = answered.room, answered.event["seq"]
    line = _line(room, answered.event) or {}
    if len(line["text"]) > 2000:
        line["text"] = line["text"][:1999] + "…"
    older = handed and seq < (handed["before"] if handed["truncated"] else handed["since_seq"] + 1)
    before = context(room, harness, (3, 2000), (0, seq), ())["lines"] if older else None
    return line | given(before=before or None, attachments=signed(answered, harness))


def room_note(room: Room, takers: Sequence[Member], spend: Json) -> Json:
    ordered = sorted(room.members, key=lambda m: (m.kind != "person", room.name_of(m)))
    members = [_member(room, member) for member in ordered]
    listed = ", ".join(
        f"{each['name']} ({', '.join(filter(None, (each['kind'], each.get('handle'))))})"
        for each in members
    )
    facts = [f"In this space: {listed}."]
    for person in ordered:
        if isinstance(person, Person) and person.time_zone:
            now = datetime.now(ZoneInfo(person.time_zone)).isoformat(timespec="minutes")
            facts.append(f"For {person.name} it is now {now} ({person.time_zone}).")
    facts.append(f"This job has cost ${spend['spent_usd']:.2f} of ${spend['ceiling_usd']:.2f}.")
    together = sum(member.kind != "person" for member in ordered) > 1
    rules = _RULES_TOGETHER if together else _RULES_ALONE
    return {
        "members": members,
        "notes": {t.id: " ".join([f"You are {room.name_of(t)}.", *facts, rules]) for t in takers},
        "rules": {taker.id: rules for taker in takers},
    }


def _member(room: Room, member: Member) -> Json:
    name = room.name_of(member)
    return given(
        participant_id=member.id,
        kind="person" if isinstance(member, Person) else "agent",
        name=name,
        harness=member.harness.name if member.harness and member.harness.name != name else None,
        handle=handle_of(name),
        time_zone=member.time_zone if isinstance(member, Person) else None,
    )
