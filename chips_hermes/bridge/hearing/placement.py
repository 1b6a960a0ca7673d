"""What becomes of agents and rooms: asked for, moved, archived and deleted.

Leaving a room stops the work there and puts its session away. A session is destroyed only where
Chips told the harness's owner that it would be. Nothing here ever touches a folder or a profile.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chips_hermes.bridge.chores import enlisting
from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.roster import claim_key
from chips_hermes.chips import events
from chips_hermes.errors import ConfigError
from chips_hermes.store.records import Room

log = logging.getLogger(__name__)


def on_space_created(hub: Hub, event: events.SpaceCreated) -> None:
    if hub.roster.harness in (event.asked_of, *event.also_asked_of):
        first = event.asked_of == hub.roster.harness
        claim(hub, event.space_id, keyed=first, untitled=first and not event.title)


def claim(hub: Hub, space: str, *, keyed: bool, untitled: bool) -> None:
    if not hub.store.rooms.in_space(space):
        room = hub.roster.room(hub.roster.harness, space)
        room.unclaimed, room.keyed, room.untitled = True, keyed, untitled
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
        rooms = hub.store.rooms.in_space(space)
        # With an agent there, Chips asks whether that goes too, and a yes is `agent.deleted`.
        unasked = event.actor.id == hub.roster.owner and not any(room.present for room in rooms)
        for room in rooms:
            _leave(hub, room)
            hub.chores.wipe(room)
            if unasked and room.keyed:
                hub.chores.delete_keyed(room)


def on_added(hub: Hub, event: events.MembershipAdded) -> None:
    """All that a harness without `agents` hears of an unarchive."""
    harness = hub.roster.harness
    if event.participant_id == harness and hub.roster.find(harness, event.space_id):
        hub.roster.room(harness, event.space_id)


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
        hub.roster.changed()


def on_deleted(hub: Hub, event: events.AgentDeleted) -> None:
    store, destroy = hub.store, event.by == hub.roster.owner
    if event.agent_id == hub.roster.harness:
        # Without `agents`, each agent goes by the harness's id. Only its key says which this was.
        rooms = store.rooms.of_agent(event.agent_id)
        rooms, agent = [room for room in rooms if claim_key(room.space) == event.key], None
    else:
        rooms, agent = store.rooms.of_agent(event.agent_id), store.agents.get(event.agent_id)
    for room in rooms:
        _leave(hub, room, destroy=destroy)
    if agent:
        hub.chores.forget(agent, destroy=destroy)


def on_attached(hub: Hub, event: events.AgentAttached) -> None:
    if not (hub.store.agents.get(event.agent_id) and event.space_id):
        return
    known = {room.id: room.present for room in hub.store.rooms.in_space(event.space_id)}
    room = hub.roster.room(event.agent_id, event.space_id)
    if known.get(room.id):
        return  # It took the harness's place, whose turns are its own, and has missed nothing.
    # On a return, its session has its own words.
    lines = [each for each in event.catch_up.lines if each.sender.id != room.agent]
    catch_up = event.catch_up.model_copy(update={"lines": tuple(lines)} if room.id in known else {})
    room.catch_up = catch_up.model_dump(mode="json", exclude_defaults=True) or None
    hub.store.rooms.save(room)


def on_released(hub: Hub, event: events.AgentReleased) -> None:
    if event.reason == "deleted" and hub.store.agents.get(event.agent_id):
        for each in hub.store.rooms.in_space(event.space_id):
            hub.store.rooms.save(replace(each, keyed=False))  # The room held an agent.
    if room := hub.roster.find(event.agent_id, event.space_id):
        _leave(hub, room, destroy=event.delete and event.by == hub.roster.owner)


def on_fork(hub: Hub, ask: events.ForkAsked) -> None:
    at = hub.time_of(ask, time.time())
    if (original := hub.store.agents.get(ask.agent_id)) and enlisting.stands(at):
        try:
            hub.chores.fork(ask.id, ask.space_id, original, at)
        except ConfigError as error:
            log.warning("A copy was not made. %s", error)


def on_agent_asked(hub: Hub, ask: events.AgentAsked) -> None:
    if ask.harness_id == hub.roster.harness:
        hub.chores.make_agent(ask.id, ask.space_id, ask.name, hub.time_of(ask, time.time()))


def _leave(hub: Hub, room: Room, *, destroy: bool = False) -> None:
    if room.present:
        room.present = False
        hub.store.rooms.save(room)
        hub.courier.withdraw(room.id)
        hub.turns.abandon(room.id)
        hub.store.once_committed(lambda: hub.changed(room.id))
        hub.roster.changed()
        if not destroy:
            hub.chores.put_away(room)
    if destroy:
        hub.chores.delete(room)


ROUTES: dict[type[events.Event], Callable[[Hub, Any], None]] = {
    events.SpaceCreated: on_space_created,
    events.SpaceUpdated: on_space_updated,
    events.SpaceErased: on_space_erased,
    events.MembershipAdded: on_added,
    events.MembershipRemoved: on_removed,
    events.AgentRegistered: on_registered,
    events.AgentUpdated: on_updated,
    events.AgentDeleted: on_deleted,
    events.AgentAttached: on_attached,
    events.AgentReleased: on_released,
    events.ForkAsked: on_fork,
    events.AgentAsked: on_agent_asked,
}
