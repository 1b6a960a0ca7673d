"""Gives Chips the agent that a person asked for: in a new room, as a new agent, or as a copy."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from chips_hermes.bridge.roster import claim_key
from chips_hermes.chips import api

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

_ASK_STANDS = 60  # How long a room waits for an agent that it asked for.
_FIRST_WORDS_WITHIN = 2


def stands(asked_at: float) -> bool:
    if time.time() - asked_at < _ASK_STANDS:
        return True
    log.warning("An agent was not made in the minute that its room waits. Ask for it again.")
    return False


async def claim(hub: Hub, room: str, title: str) -> None:
    rooms, roster = hub.store.rooms, hub.roster
    record = rooms.get(room)
    if record is None or not (record.unclaimed or title):
        return
    if record.untitled:
        # Chips names the agent by the title, so the first words are worth a short wait.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_WORDS_WITHIN):
                await hub.until(room, lambda: not rooms[room].untitled)
    if not title and hub.store.chores.count(room, "claim") > 1:
        return  # The next claim has the title.
    if not rooms[room].present:
        # Chips seats no agent in an archived room, so the claim waits for its return.
        with rooms.changing(room) as record:
            record.untitled = record.untitled or bool(title)
        return
    key = claim_key(record.space)
    try:
        await hub.api.claim(roster.harness, record.space, key, title)
        # The answer does not name the agent that Chips made, and its event may lag.
        if roster.has_agents and rooms[room].agent == roster.harness:
            for listed in await hub.api.agents(roster.harness):
                if listed.key == key and rooms[room].present:
                    with hub.store.transaction():
                        roster.learn(listed)
                        roster.room(listed.agent_id, record.space)
    except api.Refused as refusal:
        log.info("A room was not claimed, so the harness answers there itself: %s", refusal)
    with rooms.changing(room) as record:
        record.unclaimed = False
    hub.changed(room)


async def make_agent(hub: Hub, ask: str, space: str, name: str, at: float) -> None:
    key = f"made:{ask}"
    if hub.store.agents.by_key(key) is None and stands(at):
        await _register(hub, key=key, name=name, made_for=ask, space_id=space)


async def enlist_copy(hub: Hub, key: str, space: str, original: str, at: float) -> None:
    agents = hub.store.agents
    if (copy := agents.by_key(key)) is None or copy.id:
        return
    try:
        if stands(at):
            await _register(hub, key=key, name=copy.name, forked_from=original, space_id=space)
            return
        # An earlier try may have arrived, and only its answer been lost.
        if any(listed.key == key for listed in await hub.api.agents(hub.roster.harness)):
            return
    except api.Refused as refusal:
        log.warning("Chips did not take a copy of %s: %s", copy.name, refusal)
    hub.chores.forget(copy, destroy=True)  # Nobody could ever reach its session, or delete it.


async def _register(hub: Hub, **agent: object) -> None:
    listed = await hub.api.register(hub.roster.harness, **agent)
    with hub.store.transaction():
        hub.roster.learn(listed)
