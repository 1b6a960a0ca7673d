"""Who is in the workspace, with what role, and who owns a harness.

These events name no room, so every harness is sent them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .participants import Agent, Harness, Member, Person, Role
from .wire import Json, Refused

if TYPE_CHECKING:
    from .room import Room
    from .workspace import Workspace


def join(workspace: Workspace, person: Person) -> None:
    workspace.members[person.id] = person
    workspace.append(
        "person.joined",
        actor=person,
        participant_id=person.id,
        display_name=person.name,
        role=person.role,
    )


def set_role(workspace: Workspace, person: Person, role: Role, by: Person) -> None:
    """A person's role in each room stays as it was."""
    by.must_administer("change a role")
    if by.role == "admin" and "owner" in (person.role, role):
        raise Refused("forbidden", "An admin neither changes an owner's role nor makes one.")
    if role == person.role:
        raise Refused("invalid_event", f"{person.name} has that role already.")
    everyone = workspace.members.values()
    if [each for each in everyone if isinstance(each, Person) and each.role == "owner"] == [person]:
        raise Refused("forbidden", "The last owner stays one.")
    if role == "guest" and len(_rooms_of(workspace, person)) > 1:
        raise Refused("forbidden", "A guest is in one space at most.")
    person.role = role
    workspace.append("role.changed", actor=by, participant_id=person.id, role=role)


def transfer(workspace: Workspace, harness: Harness, to: Person, by: Person) -> None:
    if by is not harness.owner:
        by.must_administer("hand on somebody else's harness")
    if to.role == "guest":
        raise Refused("invalid_event", "A guest owns no harness.")
    former, harness.owner = harness.owner, to
    workspace.append(
        "harness.transferred",
        actor=by,
        harness_id=harness.id,
        from_owner_id=former.id,
        to_owner_id=to.id,
    )


def remove(workspace: Workspace, person: Person, by: Person) -> None:
    """Their harnesses are handed on, then they leave each room, and last the workspace."""
    by.must_administer("remove a person")
    if person is by or (person.role, by.role) == ("owner", "admin"):
        raise Refused("forbidden", f"{by.name} may not remove {person.name}.")
    person.removed = True
    for harness in workspace.harnesses:
        if harness.owner is person:
            transfer(workspace, harness, by, by)
    who = {"participant_id": person.id, "removed_by": by.id}
    for room in _rooms_of(workspace, person):
        del room.members[person]
        workspace.append("membership.removed", actor=by, room=room, reason="person_removed", **who)
    workspace.append("person.removed", actor=by, display_name=person.name, **who)


def known_to(workspace: Workspace, harness: Harness) -> list[Json]:
    """Whoever shares a room with it.

    So it finds itself, and what it was granted, only where it is in a room under its own id, or
    where it knows no agents and is shown its own as itself.
    """
    shared = (room for room in workspace.rooms.values() if room.holds(harness))
    members: list[Member] = [member for room in shared for member in room.members]
    if "agents" not in harness.capabilities:
        members = [member for member in members if member.harness is not harness] + [harness]
    return [_row(member) for member in dict.fromkeys(members)]


def _row(member: Member) -> Json:
    row: Json = {
        "id": member.id,
        "kind": member.kind,
        "display_name": member.name,
        "owner_id": member.harness and member.harness.owner.id,
        "role": member.role if isinstance(member, Person) else None,
        "capabilities": member.capabilities if isinstance(member, Harness) else None,
        "removed_at": None,
    }
    return row | ({"harness_id": member.harness.id} if isinstance(member, Agent) else {})


def _rooms_of(workspace: Workspace, person: Person) -> list[Room]:
    return [room for room in workspace.rooms.values() if person in room.members]
