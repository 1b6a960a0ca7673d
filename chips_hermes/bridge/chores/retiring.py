"""Carries an archive or a delete over to Hermes, and to the bridge's own record."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from chips_hermes.bridge import parcels
from chips_hermes.hermes import sessions
from chips_hermes.hermes.client import Client
from chips_hermes.store.records import Agent, Room

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub


async def archive(hub: Hub, room: str) -> None:
    rooms = hub.store.rooms
    # A first turn that is being stopped may not have made its session yet.
    await hub.until(room, lambda: rooms.turn(room) is None or rooms[room].present)
    if record := rooms.get(room):
        client = await _client(hub, hub.roster.agent_of(record))
        await hub.chores.copies.settle_room(record)
        for session in (*record.former, record.session):
            await sessions.set_archived(client, session, not record.present)


async def wipe(hub: Hub, room: str) -> None:
    """Keep nothing of the room but its ids, by which its sessions can still be deleted."""
    store = hub.store
    await hub.until(room, lambda: store.rooms.turn(room) is None)
    if was := store.rooms.get(room):
        parcels.discard_room(hub, room)
        with store.transaction():
            store.past.forget(room)
            bare = Room(room, was.agent, was.space, was.session, was.former, present=False)
            store.rooms.save(replace(bare, keyed=was.keyed))
        store.scrub()


async def delete(hub: Hub, room: str) -> None:
    await wipe(hub, room)
    if record := hub.store.rooms.get(room):
        client = await _client(hub, hub.roster.agent_of(record))
        await hub.chores.copies.settle_room(record)
        for hook in hub.hooks.deleting:
            await hook(room)
        for session in (record.session, *record.former):
            await sessions.destroy(client, session)
        hub.store.forget_room(room)


async def delete_keyed(hub: Hub, room: str) -> None:
    """Unless it has turned out since that an agent was there after all, and is to stay."""
    if (record := hub.store.rooms.get(room)) and record.keyed:
        await delete(hub, room)


async def forget(hub: Hub, key: str, destroy: bool) -> None:
    store = hub.store
    if (agent := store.agents.by_key(key)) is None:
        return
    for room in store.rooms.of_agent(agent.id or ""):
        # Its rooms' chores need to know its profile.
        await hub.until(room.id, partial(_has_no_chores, hub, room.id))
    if destroy and agent.seed:
        client = await _client(hub, agent)
        await hub.chores.copies.settle(agent.seed)
        await sessions.destroy(client, agent.seed)
    store.agents.remove(agent)
    store.scrub()  # Chips may have named it after its room's first words.
    hub.roster.changed()


def _has_no_chores(hub: Hub, room: str) -> bool:
    return hub.store.chores.first(room) is None


async def _client(hub: Hub, agent: Agent) -> Client:
    line = hub.roster.line(agent)
    await line.abilities()
    return line.client
