"""A harness's own doors: registering its agents, and claiming or opening its rooms."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from . import placement
from .names import is_form_of
from .participants import Agent, Harness
from .shapes import ABSENT, Name, Shape, length
from .wire import Json, Refused, given

if TYPE_CHECKING:
    from .room import Room
    from .workspace import Workspace

ASK_STANDS = 60


class Registration(Shape):
    key: Annotated[str, length(1, 400)]
    name: Name
    lead: bool = False
    state: Literal["active", "archived"] = ABSENT
    forked_from: str = ABSENT
    made_for: str = ABSENT
    space_id: str = ABSENT


class Opening(Shape):
    key: Annotated[str, length(1, 400)]
    title: Annotated[str, length(0, 200)] = ABSENT
    space_id: str = ABSENT


class Attaching(Shape):
    space_id: str
    replacing: str


@dataclass(eq=False)
class AgentAsk:
    """A person's ask for a new agent, or for a copy of `original`, in a room."""

    room: Room
    harness: Harness
    event: Json
    asked_at: float
    original: Agent | None = None
    agent: Agent | None = None

    async def joined(self, timeout: float | None = None) -> Agent:
        wanted = f"a copy of {self.original.name}" if self.original else "a new agent"
        return await self.room.until(lambda: self.agent, timeout, f"{wanted} to join")


def make_agent(
    workspace: Workspace,
    harness: Harness,
    key: str,
    name: str,
    by: Harness | None,
    *,
    lead: bool = False,
    original: Agent | None = None,
) -> Agent:
    if key in harness.deleted_keys and key != harness.id:
        raise Refused("forbidden", "That agent was deleted.")
    agent = Agent(workspace, harness, key, name)
    agent.name = workspace.names.take(name, agent)
    agent.lead, agent.forked_from = lead, original
    workspace.members[agent.id] = harness.agents[key] = agent
    workspace.append(
        "agent.registered",
        actor=by,
        agent_id=agent.id,
        harness_id=harness.id,
        key=key,
        name=agent.name,
        lead=lead,
        forked_from=original and original.id,
    )
    return agent


def register(workspace: Workspace, harness: Harness, body: Json) -> Json:
    key, name = body["key"].strip(), body["name"].strip()
    agent = harness.agents.get(key)
    _check_registration(harness, agent, key, name, body)
    original = workspace.members.get(body.get("forked_from", ""))
    if "forked_from" in body and not (isinstance(original, Agent) and original.harness is harness):
        raise Refused("invalid_event", "A copy is of one of this harness's own agents.")
    assert original is None or isinstance(original, Agent)

    created = agent is None
    if agent is None:
        agent = make_agent(
            workspace, harness, key, name, harness, lead=body["lead"], original=original
        )
    renamed = _rename(workspace, agent, name)
    placement.set_agent_state(workspace, agent, body.get("state", agent.state), harness)
    if body["lead"]:
        for each in harness.agents.values():
            if each.lead != (each is agent):
                each.lead = each is agent
                workspace.append("agent.updated", actor=harness, agent_id=each.id, lead=each.lead)
    placed = _answer_ask(workspace, agent, original, body) if "space_id" in body else {}
    return agent.view() | {"created": created, "renamed": renamed} | placed


def _check_registration(
    harness: Harness, known: Agent | None, key: str, name: str, body: Json
) -> None:
    problems = {
        "Send a key and a name.": not key or not name,
        "No other harness's id is a key.": key.startswith("hrn_") and key != harness.id,
        "Send forked_from or made_for, not both.": "forked_from" in body and "made_for" in body,
        "Send space_id with made_for.": "made_for" in body and "space_id" not in body,
        "Send forked_from or made_for with space_id.": "space_id" in body
        and not {"forked_from", "made_for"} & body.keys(),
        "The Main agent is not archived.": body.get("state") == "archived"
        and (body["lead"] or (known is not None and known.lead)),
        "This harness has a Main agent already.": body["lead"]
        and key != harness.id
        and any(agent.lead and agent.key != key for agent in harness.agents.values()),
    }
    for problem, found in problems.items():
        if found:
            raise Refused("invalid_event", problem)


def _rename(workspace: Workspace, agent: Agent, name: str) -> bool:
    if agent.named_by or is_form_of(agent.name, name):
        return False
    before, agent.name = agent.name, workspace.names.take(name, agent)
    if agent.name != before:
        workspace.append("agent.updated", actor=agent.harness, agent_id=agent.id, name=agent.name)
    return agent.name != before


def _answer_ask(workspace: Workspace, agent: Agent, original: Agent | None, body: Json) -> Json:
    """A late or unasked-for agent is made all the same, and left in no room."""
    room = workspace.rooms.get(body["space_id"])
    if room and agent.room is room:
        return {"attached": False}
    ask = room.asks.get(original.id if original else body["made_for"]) if room else None
    if ask is None or ask.harness is not agent.harness:
        why = "Nobody asked for this agent in that space."
    elif ask.agent:
        why = "That ask has its agent already."
    elif time.monotonic() - ask.asked_at >= ASK_STANDS:
        why = "The space stopped waiting after a minute."
    elif ask.room.state != "open":
        why = "The space was archived while it waited."
    elif agent.room:
        why = "The agent is in another space."
    else:
        ask.agent = agent
        answers = {"fork_of" if original else "made_for": ask.event["id"]}
        placement.put_in(ask.room, agent, agent.harness, **answers)
        return {"attached": True}
    return {"attached": False, "why": why}


def open_or_claim(workspace: Workspace, harness: Harness, body: Json) -> Json:
    key, title = body["key"].strip(), body.get("title", "").strip() or None
    room = harness.keyed_rooms.get(key)
    done = {"created": False, "retitled": False, "joined": False, "claimed": False}
    asked = workspace.rooms.get(body.get("space_id", ""))
    if asked and asked.asked_second and asked.asked_of is harness:
        seated = key in harness.agents and harness.agents[key].room is asked
        if not seated:
            _seat_agent(workspace, harness, _claimable(workspace, harness, key, asked.id), key)
            del harness.asked_rooms[asked.id]
        return {"space_id": asked.id} | done | {"claimed": not seated}
    if "space_id" in body and not (room and room.id == body["space_id"]):
        room = _claimable(workspace, harness, key, body["space_id"])
        title = None if room.titled_by_person else title
        room.title = title or room.title
        workspace.append(
            "space.claimed",
            actor=harness,
            room=room,
            external_key=f"{harness.id}:{key}",
            title=title,
        )
        del harness.asked_rooms[room.id]
        done |= {"claimed": True, "retitled": title is not None}
    elif room is None or room.state == "erased":
        room = workspace.open_room("direct", title, harness.owner, opened_for=harness.owner.id)
        room.titled_by_person = False
        placement.put_in(room, harness, harness)
        done["created"] = True
    elif title and title != room.title and not room.titled_by_person:
        placement.update_room(room, harness, title=title)
        done["retitled"] = True
        if "follows_rooms" in harness.capabilities and key in harness.agents:
            _rename(workspace, harness.agents[key], title[:120])
    if harness in room.members:
        _seat_agent(workspace, harness, room, key)
    return {"space_id": room.id} | done


def _claimable(workspace: Workspace, harness: Harness, key: str, space_id: str) -> Room:
    room = workspace.rooms.get(space_id)
    if room is None or room.state == "erased":
        raise Refused("not_found", "No space by that id here.")
    if room.asked_of is not harness:
        raise Refused("forbidden", "Nobody asked this harness for that space.")
    if room.key or key in harness.keyed_rooms:
        raise Refused("invalid_event", "That space has a key already, or that key has a space.")
    if harness not in room.members:
        raise Refused("forbidden", "This harness was taken out of that space.")
    if key in harness.agents and harness.agents[key].room:
        raise Refused("invalid_event", "That key's agent is in another space.")
    return room


def _seat_agent(workspace: Workspace, harness: Harness, room: Room, key: str) -> None:
    if not room.asked_second:
        room.key, room.opened_by = key, harness
        harness.keyed_rooms[key] = room
    workspace.names.release(room)
    titled = room.title if "follows_rooms" in harness.capabilities else None
    name = room.held_name or (titled or harness.name)[:120]
    agent = harness.agents.get(key) or make_agent(workspace, harness, key, name, None)
    if room.held_name and not agent.named_by:
        agent.rename(room.held_name)
    if agent.room or room.state != "open":
        placement.take_out(room, harness, harness, "removed")
        return
    placement.replace(room, harness, agent, None)
    if room.asked_of and not room.asked_second:
        workspace.append("space.lead_set", room=room, agent_id=agent.id)


def attach(workspace: Workspace, harness: Harness, agent_id: str, body: Json) -> Json:
    agent, old = workspace.members.get(agent_id), workspace.members.get(body["replacing"])
    room = workspace.rooms.get(body["space_id"])
    if not isinstance(agent, Agent) or not isinstance(old, Agent | Harness) or room is None:
        raise Refused("not_found", "No agent or space of that id here.")
    if agent.harness is not harness or old.harness is not harness:
        raise Refused("forbidden", "A harness attaches its own agents, in the place of its own.")
    settled = agent is old or (agent.room is room and old not in room.members)
    if not settled:
        if old not in room.members or agent.room:
            raise Refused("invalid_event", "That place is not held, or the agent is in a space.")
        if room.is_home:
            raise Refused("forbidden", "The Main agent stays in its Main space.")
        placement.replace(room, old, agent, harness)
    return {"agent_id": agent_id, **body, "attached": not settled}


def rooms_of(harness: Harness) -> Json:
    def listed(room: Room) -> Json:
        return {"space_id": room.id, "title": room.title, "state": room.state}

    return {
        "spaces": [
            listed(room) | given(key=key, shared=False, moved_by=room.moved_by)
            for key, room in harness.keyed_rooms.items()
            if room.state != "erased"
        ],
        "asked": [
            listed(room) | {"asked_by": room.opened_by.id, "asked_at": room.events[0]["ts"]}
            for room in harness.asked_rooms.values()
            if harness in room.members
        ],
    }
