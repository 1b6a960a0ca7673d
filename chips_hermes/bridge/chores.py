"""Work outside any turn: new agents, copies, claims, archives and deletes.

Each is stored before it is begun and is harmless to repeat, so a crash loses none.
"""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from chips_hermes.bridge.roster import claim_key
from chips_hermes.chips import api
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import client as hermes
from chips_hermes.hermes import sessions
from chips_hermes.store.records import Agent, Room

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

ASK_STANDS = 60  # How long a room waits for an agent that it asked for.
_FIRST_WORDS_WITHIN = 2
_COPIED = (
    "You are a copy of {name}, now in another room. All before this was said in the first one."
)
_UNFINISHED = " Its last turn there is still its own: do not carry that on."


class Chores:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._busy: set[str] = set()

    def claim(self, room: Room, title: str) -> None:
        self._add(room.id, "claim", room=room.id, title=title)

    def make_agent(self, ask: str, space: str, name: str, at: float) -> None:
        self._add(ask, "make_agent", ask=ask, space=space, name=name, at=at)

    def fork(self, ask: str, space: str, original: str, at: float) -> None:
        self._add(ask, "fork", ask=ask, space=space, original=original, at=at)

    def put_away(self, room: Room, archived: bool) -> None:
        self._add(room.id, "archive", room=room.id, archived=archived)

    def delete(self, room: Room) -> None:
        self._add(room.id, "delete", room=room.id)

    def forget(self, agent: Agent, *, destroy: bool) -> None:
        self._add(agent.key, "forget", key=agent.key, destroy=destroy)

    def resume(self) -> None:
        for about in self._store.chores.subjects():
            self._wake(about)

    def _add(self, about: str, kind: str, **details: object) -> None:
        self._store.chores.add(about, {"kind": kind, "details": details})
        self._store.once_committed(lambda: self._wake(about))

    def _wake(self, about: str) -> None:
        if about not in self._busy:
            self._busy.add(about)
            self._hub.spawn(self._work, about)

    async def _work(self, about: str) -> None:
        failures = 0
        while chore := self._store.chores.first(about):
            kind = chore.body["kind"]
            try:
                await getattr(self, f"_{kind}")(**chore.body["details"])
            except (api.Away, hermes.Away, ConfigError) as error:
                log.log(logging.DEBUG if failures else logging.INFO, "A %s waits: %s", kind, error)
                failures += 1
                await asyncio.sleep(min(0.25 * failures, 30))
                continue
            except (api.Refused, HermesError) as error:
                log.warning("A %s was refused: %s", kind, error)
            self._store.chores.remove(chore.id)
            failures = 0
        self._busy.discard(about)

    async def _claim(self, room: str, title: str) -> None:
        hub, roster = self._hub, self._hub.roster
        record = self._store.rooms.get(room)
        if record is None or not (record.unclaimed or title):
            return
        if record.untitled:
            # Chips names the agent by the title, so the first words are worth a short wait.
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_WORDS_WITHIN):
                    await hub.until(room, lambda: not self._store.rooms[room].untitled)
        if not title and self._store.chores.count(room, "claim") > 1:
            return  # The next claim has the title.
        key = claim_key(record.space)
        try:
            await hub.api.claim(roster.harness, record.space, key, title)
            # The answer does not name the agent that Chips made, and its event may lag.
            if roster.has_agents and self._store.rooms[room].agent == roster.harness:
                for listed in await hub.api.agents(roster.harness):
                    if listed.key == key and self._store.rooms[room].present:
                        with self._store.transaction():
                            roster.learn(listed)
                            roster.room(listed.agent_id, record.space)
        except api.Refused as refusal:
            log.info("A room was not claimed, so the harness answers there itself: %s", refusal)
        with self._store.rooms.changing(room) as record:
            record.unclaimed = False
        hub.changed(room)

    async def _make_agent(self, ask: str, space: str, name: str, at: float) -> None:
        if time.time() - at < ASK_STANDS:
            await self._register(key=f"made:{ask}", name=name, made_for=ask, space_id=space)

    async def _fork(self, ask: str, space: str, original: str, at: float) -> None:
        agent, key = self._store.agents.get(original), f"copy:{ask}"
        if agent is None or time.time() - at >= ASK_STANDS:
            log.warning("A copy was not made in the minute that its room waits. Ask for it again.")
            return
        if self._store.agents.by_key(key) is None:
            self._store.agents.save(await self._copy(agent, key))
        await self._register(key=key, name=agent.name, forked_from=original, space_id=space)

    async def _copy(self, agent: Agent, key: str) -> Agent:
        line = self._hub.roster.seat(agent).line
        room = self._hub.roster.find(agent.id or "", agent.space or "")
        seed, note = sessions.name(key), _COPIED.format(name=agent.name)
        if source := room.session if room else agent.seed:
            await line.abilities()
            latest = (await sessions.transcript(line.client, source)).lineage[-1]
            if room and self._store.rooms.turn(room.id):
                note += _UNFINISHED
            self._mark_forked(room)
            await sessions.fork(line.client, latest, seed)
            self._mark_forked(room)  # Again, for a run that began meanwhile and cleared it.
        return replace(agent, key=key, id=None, space=None, copy=True, seed=seed, seed_note=note)

    def _mark_forked(self, room: Room | None) -> None:
        if room and self._store.rooms.get(room.id):
            with self._store.rooms.changing(room.id) as record:
                record.forked = True

    async def _register(self, **agent: object) -> None:
        listed = await self._hub.api.register(self._hub.roster.harness, **agent)
        with self._store.transaction():
            self._hub.roster.learn(listed)

    async def _archive(self, room: str, archived: bool) -> None:
        if record := self._store.rooms.get(room):
            client = await self._client(self._hub.roster.agent_of(record))
            await sessions.set_archived(client, record.session, archived)

    async def _delete(self, room: str) -> None:
        await self._hub.until(room, lambda: self._store.rooms.turn(room) is None)
        if record := self._store.rooms.get(room):
            self._store.past.forget(room)
            client = await self._client(self._hub.roster.agent_of(record))
            lineage = (await sessions.transcript(client, record.session)).lineage
            for session in dict.fromkeys([*record.former, *lineage]):
                await sessions.delete(client, session)
            self._store.forget_room(room)
            self._hub.changed(room)

    async def _forget(self, key: str, destroy: bool) -> None:
        if (agent := self._store.agents.by_key(key)) is None:
            return
        for room in self._store.rooms.of_agent(agent.id or ""):
            # Its rooms' chores need to know its profile.
            while self._store.chores.first(room.id):
                await asyncio.sleep(1)
        if destroy and agent.seed:
            await sessions.delete(await self._client(agent), agent.seed)
        self._store.agents.remove(agent)

    async def _client(self, agent: Agent) -> hermes.Client:
        """Waits out every fault of the profile, since a delete that was asked for must happen."""
        line = self._hub.roster.seat(agent).line
        try:
            await line.abilities()
        except HermesError as error:
            raise hermes.Away(error.cause) from None
        return line.client
