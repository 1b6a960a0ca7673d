"""What becomes of agents and rooms: asked for, moved, archived and deleted.

Leaving a room stops the work there and puts its session away. Only a delete that the harness's
owner asked for destroys a session. Nothing here ever touches a folder or a profile.
"""

import time
from collections.abc import Callable
from typing import Any

from chips_hermes.bridge.hub import Hub
from chips_hermes.chips import events
from chips_hermes.store.records import Room


def on_space_created(hub: Hub, event: events.SpaceCreated) -> None:
    if hub.roster.harness in (event.asked_of, *event.also_asked_of):
        untitled = event.asked_of == hub.roster.harness and not event.title
        claim(hub, event.space_id, untitled=untitled)


def claim(hub: Hub, space: str, *, untitled: bool) -> None:
    if not hub.store.rooms.in_space(space):
        room = hub.roster.room(hub.roster.harness, space)
        room.unclaimed, room.untitled = True, untitled
        hub.store.rooms.save(room)
        hub.chores.claim(room, "")


def on_space_updated(hub: Hub, event: events.SpaceUpdated) -> None:
    for room in hub.store.rooms.in_space(event.space_id):
        if event.state == "closed":
            _leave(hub, room)
        elif event.state == "open" and hub.roster.actor(room) is None:
            hub.roster.room(room.agent, room.space)  # An agent hears `agent.attached` instead.


def on_space_erased(hub: Hub, event: events.SpaceErased) -> None:
    for space in event.erased:
        for room in hub.store.rooms.in_space(space):
            _leave(hub, room, destroy=event.actor.id == hub.roster.owner)


def on_removed(hub: Hub, event: events.MembershipRemoved) -> None:
    if event.participant_id == hub.roster.harness:
        for room in hub.store.rooms.in_space(event.space_id):
            if hub.roster.actor(room) is None:
                _leave(hub, room)


def on_registered(hub: Hub, event: events.AgentRegistered) -> None:
    if event.harness_id == hub.roster.harness and hub.store.agents.get(event.agent_id) is None:
        hub.roster.learn(events.Listed.model_validate(event.model_dump()))


def on_updated(hub: Hub, event: events.AgentUpdated) -> None:
    if (agent := hub.store.agents.get(event.agent_id)) and event.name:
        agent.name = event.name
        hub.store.agents.save(agent)


def on_deleted(hub: Hub, event: events.AgentDeleted) -> None:
    if agent := hub.store.agents.get(event.agent_id):
        destroy = event.by == hub.roster.owner
        for room in hub.store.rooms.of_agent(event.agent_id):
            _leave(hub, room, destroy=destroy)
        hub.chores.forget(agent, destroy=destroy)


def on_attached(hub: Hub, event: events.AgentAttached) -> None:
    if hub.store.agents.get(event.agent_id) and event.space_id:
        room = hub.roster.room(event.agent_id, event.space_id)
        if event.catch_up.lines or event.catch_up.files:
            room.catch_up = event.catch_up.model_dump(mode="json", exclude_defaults=True)
            hub.store.rooms.save(room)


def on_released(hub: Hub, event: events.AgentReleased) -> None:
    if room := hub.roster.find(event.agent_id, event.space_id):
        deleted = event.delete or event.reason == "deleted"
        _leave(hub, room, destroy=deleted and event.by == hub.roster.owner)


def on_fork(hub: Hub, ask: events.ForkAsked) -> None:
    if hub.store.agents.get(ask.agent_id):
        hub.chores.fork(ask.id, ask.space_id, ask.agent_id, hub.time_of(ask, time.time()))


def on_agent_asked(hub: Hub, ask: events.AgentAsked) -> None:
    if ask.harness_id == hub.roster.harness:
        hub.chores.make_agent(ask.id, ask.space_id, ask.name, hub.time_of(ask, time.time()))


def _leave(hub: Hub, room: Room, *, destroy: bool = False) -> None:
    if room.present:
        room.present = False
        hub.store.rooms.save(room)
        hub.courier.withdraw(room.id)
        hub.turns.abandon(room.id)
        if not destroy:
            hub.chores.put_away(room, True)
    if destroy:
        hub.chores.delete(room)


ROUTES: dict[type[events.Event], Callable[[Hub, Any], None]] = {
    events.SpaceCreated: on_space_created,
    events.SpaceUpdated: on_space_updated,
    events.SpaceErased: on_space_erased,
    events.MembershipRemoved: on_removed,
    events.AgentRegistered: on_registered,
    events.AgentUpdated: on_updated,
    events.AgentDeleted: on_deleted,
    events.AgentAttached: on_attached,
    events.AgentReleased: on_released,
    events.ForkAsked: on_fork,
    events.AgentAsked: on_agent_asked,
}
