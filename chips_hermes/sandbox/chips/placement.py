"""Who is in which room. An agent is in one at a time, and leaving one stops its work there.

The order of events matters to a harness, which hears a room only while it is in it: the cancels
come first, then the membership, then `agent.released`.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, cast

from . import message
from .wire import Refused

if TYPE_CHECKING:
    from .participants import Agent, Harness, Member, Person
    from .room import Room
    from .workspace import Workspace

_STOPPED_BECAUSE = {
    "archived": "The space was archived.",
    "deleted": "The space was deleted.",
    "moved": "The agent was moved to another space.",
    "agent_archived": "The agent was archived.",
    "removed": "The agent was taken out of the space.",
    "agent_deleted": "The agent was deleted.",
}


def _as_agent(member: Member) -> Agent | None:
    return cast("Agent", member) if member.kind == "agent" else None


def must_take_agents(room: Room) -> None:
    if room.is_home:
        raise Refused("invalid_event", "A Main space takes people, and no other agent.")
    if room.state != "open":
        raise Refused("invalid_event", f"That space is {room.state}.")


def add(room: Room, member: Member, by: Person) -> None:
    if getattr(member, "removed", False):
        raise Refused("not_found", f"{member.name} was removed from the workspace.")
    if agent := _as_agent(member):
        by.must_administer("put an agent in a space")
        _must_be_placeable(agent, room)
        if agent.room:
            raise Refused("forbidden", f"{agent.name} is in another space: move it instead.")
    put_in(room, member, by)


def move(agent: Agent, room: Room, by: Person) -> None:
    _must_be_placeable(agent, room)
    left = agent.room
    if left is room:
        return
    if left:
        take_out(left, agent, by, "moved", moved_to=room.id)
    put_in(room, agent, by, moved_from=left and left.id)


def _must_be_placeable(agent: Agent, room: Room) -> None:
    must_take_agents(room)
    if agent.lead:
        raise Refused("forbidden", "The Main agent stays in its Main space.")
    if agent.deleted_at or agent.state == "archived":
        raise Refused("forbidden", f"{agent.name} was archived or deleted.")


def put_in(
    room: Room, member: Member, by: Member | None, role: str = "member", **fields: Any
) -> None:
    role = "guest" if getattr(member, "role", None) == "guest" else role
    room.members[member] = role
    if agent := _as_agent(member):
        agent.room, agent.released_from = room, None
    added = room.workspace.append(
        "membership.added",
        actor=by,
        room=room,
        participant_id=member.id,
        participant_kind=member.kind,
        role=role,
        **fields,
    )
    room.marks[member] = added["seq"]
    if agent:
        _attached(room, agent, by, **fields)


def replace(room: Room, old: Agent | Harness, agent: Agent, by: Harness | None) -> None:
    """An agent takes the place of its harness, or of another of its agents."""
    room.members[agent] = room.members.pop(old)
    room.marks[agent] = room.marks.pop(old, 0)
    room.replaced[old.id] = agent
    if former := _as_agent(old):
        former.room, former.last_room = None, room
    agent.room = room
    ends: dict[str, Any] = {"from": old.id, "to": agent.id}
    room.workspace.append("membership.replaced", actor=by, room=room, **ends)
    _attached(room, agent, by)


def _attached(room: Room, agent: Agent, by: Member | None, **fields: Any) -> None:
    room.workspace.append(
        "agent.attached", room=room, agent_id=agent.id, by=by.id if by else "system", **fields
    )
    while agent.held:
        held = agent.held.pop(0)
        files = [room.workspace.files.by_id[a["attachment_id"]] for a in held["attachments"]]
        words = {"text": held["text"], "held_since": held["ts"], "from_held": held["id"]}
        message.post(room, agent, words, files)


def _stop_work(room: Room, reason: str, by: Member, whose: Member | None = None) -> None:
    for run in list(room.live_runs):
        # One may have ended just now, as a lane of the run before it.
        if run.ended_at is None and whose in (None, run.agent):
            run.cancel(None, by, _STOPPED_BECAUSE[reason])


def take_out(room: Room, member: Member, by: Member, reason: str, **fields: Any) -> None:
    agent = _as_agent(member)
    if agent and agent.lead and room.is_home:
        raise Refused("forbidden", "The Main agent stays in its Main space.")
    _stop_work(room, reason, by, member)
    del room.members[member]
    room.left_at = time.monotonic()
    if agent:
        agent.room, agent.last_room = None, room
        agent.released_from = room if reason in ("archived", "agent_archived") else None
    room.workspace.append(
        "membership.removed",
        actor=by if by.kind == "person" and reason != "archived" else None,
        room=room,
        participant_id=member.id,
        removed_by=by.id,
        reason=None if reason == "removed" else reason,
        **fields,
    )
    if agent:
        room.released.append(agent)
        room.workspace.append(
            "agent.released", room=room, agent_id=agent.id, by=by.id, reason=reason, **fields
        )


def update_room(room: Room, by: Member, **fields: Any) -> None:
    """`space.updated`, and what follows from it.

    A harness whose agents an archive released does not hear the unarchive itself: only
    `membership.added` and `agent.attached`.
    """
    state = fields.get("state")
    if room.is_home and state == "closed" and by.kind == "person":
        raise Refused("invalid_event", "A harness's home is always there: it is not archived.")
    side = "person" if by.kind == "person" else "harness"
    if "title" in fields and (side == "person" or not room.titled_by_person):
        room.title, room.titled_by_person = fields["title"], side == "person"
    if state:
        room.state, room.moved_by = state, side
    room.is_home = fields.get("home", room.is_home)
    room.workspace.append("space.updated", actor=by, room=room, **fields)
    if state == "closed":
        _stop_work(room, "archived", by)
        for agent in room.agents:
            take_out(room, agent, by, "archived")
    elif state == "open":
        for agent in room.released:
            if agent.released_from is room and not agent.deleted_at:
                put_in(room, agent, None)


def set_agent_state(workspace: Workspace, agent: Agent, state: str, by: Member) -> None:
    """Archiving a room's only agent archives the room, and restoring the agent reopens it."""
    if agent.state == state:
        return
    agent.state = state
    name = agent.name
    if state == "archived":
        workspace.names.release(agent)
    else:
        agent.name = workspace.names.take(name, agent)
    renamed = agent.name if agent.name != name else None
    workspace.append("agent.updated", actor=by, agent_id=agent.id, state=state, name=renamed)
    if state == "archived":
        _leave_for_good(agent, by, "agent_archived")
    elif (room := agent.released_from) and room.state == "open":
        put_in(room, agent, None)
    elif room and room.state == "closed" and room.closed_with is agent:
        update_room(room, by, state="open")


def _leave_for_good(agent: Agent, by: Member, reason: str) -> None:
    if room := agent.room:
        take_out(room, agent, by, reason)
        if not room.agents and not room.is_home:
            room.closed_with = agent
            update_room(room, by, state="closed")


def delete_agent(workspace: Workspace, agent: Agent, by: Person) -> None:
    _leave_for_good(agent, by, "agent_deleted")
    _deleted(workspace, agent, by)


def _deleted(workspace: Workspace, agent: Agent, by: Person) -> None:
    agent.deleted_at = time.monotonic()
    del agent.harness.agents[agent.key]
    agent.harness.deleted_keys.add(agent.key)
    workspace.names.release(agent)
    workspace.append(
        "agent.deleted",
        actor=by,
        agent_id=agent.id,
        harness_id=agent.harness.id,
        key=agent.key,
        name=agent.name,
        by=by.id,
    )


def erase(room: Room, by: Person, agent_too: bool) -> None:
    """Chips writes `agent.deleted` for `agent_too`; `delete` on a release is only in old logs."""
    workspace, agents = room.workspace, room.agents
    if room.members.get(by) != "owner" or agent_too:
        by.must_administer("erase this space")
    if room.is_home or (room.kind == "direct" and not room.key and not room.asked_of):
        raise Refused("invalid_event", "This direct space is how they reach you: it is not erased.")
    if agent_too and len(agents) != 1:
        raise Refused("invalid_event", "An agent goes with its space only as the one there.")
    _stop_work(room, "deleted", by)
    room.members.clear()
    room.state, room.left_at = "erased", time.monotonic()
    for agent in agents:
        agent.room, agent.last_room = None, room
    room.erased_at = workspace.append("space.erased", actor=by, erased=[room.id])["seq"]
    room.watched.changed()
    for agent in agents:
        workspace.append("agent.released", room=room, agent_id=agent.id, by=by.id, reason="deleted")
        if agent_too:
            _deleted(workspace, agent, by)
