"""Copies an agent's session for its fork.

The copy joins its room at once, without waiting for Hermes, which may be down or have every thread
in a run. Until the session is copied, neither side of it starts a run or is deleted. So the copy
holds what the original knew when it was asked for, however late it is made.
"""

from __future__ import annotations

import asyncio
import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from chips_hermes.hermes import sessions
from chips_hermes.hermes.client import Refused
from chips_hermes.store.records import Agent, Room

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

_COPIED = (
    "You are a copy of {name}, now in another room. All before this was said in the first one. "
    "Any work that is unfinished there is still the original's: do not carry it on."
)
_NOT_COPIED = "Hermes would not copy {name}'s memory, so I start without it. {why}"


class Copies:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        hub.hooks.before_run.append(self._before_run)

    def begin(self, original: Agent, key: str) -> str:
        """Store the copy, and what it is owed. Returns its session."""
        self._hub.roster.seat(original)  # Chooses the folder that the two share.
        rooms = self._store.rooms.of_agent(original.id or "")
        last = self._hub.roster.find(original.id or "", original.space or "")
        room = next((each for each in rooms if each.present), last)
        session, note = sessions.name(key), _COPIED.format(name=original.name)
        copy = replace(original, key=key, id=None, space=None, copy=True, lead=False)
        self._store.agents.save(replace(copy, seed=session, seed_note=note))
        if source := room.session if room else original.seed:
            owed = {"agent": key, "room": room and room.id, "source": source}
            self._store.facts.set("copies", self._owed() | {session: owed})
        return session

    async def settle(self, session: str) -> None:
        """Make each copy that is owed from this session, or to it."""
        for copy, owed in self._owed().items():
            if session in (copy, owed["source"]):
                await self._make(copy)

    async def settle_room(self, room: Room) -> None:
        for session in (*room.former, room.session) if self._owed() else ():
            await self.settle(session)

    async def _before_run(self, room: str) -> dict[str, Any]:
        await self.settle_room(self._store.rooms[room])
        return {}

    def _owed(self) -> dict[str, dict[str, str]]:
        return self._store.facts.get("copies") or {}

    async def _make(self, copy: str) -> None:
        async with self._locks.setdefault(copy, asyncio.Lock()):
            if (owed := self._owed().get(copy)) is None:
                return
            await self._make(owed["source"])  # It may be a copy that is still owed itself.
            if agent := self._store.agents.by_key(owed["agent"]):
                await self._fork(agent, owed["source"], copy)
            with self._store.transaction():
                rest = {name: each for name, each in self._owed().items() if name != copy}
                self._store.facts.set("copies", rest or None)
                if room := self._store.rooms.get(owed["room"] or ""):
                    self._store.rooms.save(replace(room, forked=True))

    async def _fork(self, agent: Agent, source: str, copy: str) -> None:
        line = self._hub.roster.line(agent)
        await line.abilities()
        try:
            await sessions.branch(line.client, source, copy)
        except Refused as refusal:
            if refusal.status in (401, 403):
                raise
            log.warning("The memory of %s was not copied: %s", agent.name, refusal)
            self._own_up(agent.key, _NOT_COPIED.format(name=agent.name, why=refusal))

    def _own_up(self, key: str, words: str) -> None:
        note = f'Begin your next answer with this: "{words}"'
        if agent := self._store.agents.by_key(key):
            if agent.seed:
                self._store.agents.save(replace(agent, seed_note=note))
            for room in self._store.rooms.of_agent(agent.id or ""):
                self._store.rooms.save(replace(room, notes=[note]))
