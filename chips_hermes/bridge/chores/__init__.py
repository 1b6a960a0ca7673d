"""Work outside any turn: new agents, copies, claims, archives and deletes.

A chore is stored before it is begun and is harmless to repeat, so a crash loses none. Chores about
the same thing are done in order.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from chips_hermes.bridge.chores import enlisting, retiring
from chips_hermes.bridge.chores.copying import Copies
from chips_hermes.chips import api
from chips_hermes.errors import ConfigError, HermesError, Revoked, StateError
from chips_hermes.hermes import client as hermes
from chips_hermes.store.records import Agent, Room

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 30


class Chores:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._busy: set[str] = set()
        self.copies = Copies(hub)
        # These names, and each one's arguments, are part of the stored format.
        self._doers: dict[str, Callable[..., Awaitable[None]]] = {
            "claim": partial(enlisting.claim, hub),
            "make_agent": partial(enlisting.make_agent, hub),
            "enlist_copy": partial(enlisting.enlist_copy, hub),
            "copy": self.copies.settle,
            "archive": partial(retiring.archive, hub),
            "wipe": partial(retiring.wipe, hub),
            "delete": partial(retiring.delete, hub),
            "delete_keyed": partial(retiring.delete_keyed, hub),
            "forget": partial(retiring.forget, hub),
        }

    def claim(self, room: Room, title: str) -> None:
        self._add(room.id, "claim", room=room.id, title=title)

    def make_agent(self, ask: str, space: str, name: str, at: float) -> None:
        self._add(ask, "make_agent", ask=ask, space=space, name=name, at=at)

    def fork(self, ask: str, space: str, original: Agent, at: float) -> None:
        """Raises ConfigError for an agent that the config no longer covers."""
        key = f"copy:{ask}"
        if self._store.agents.by_key(key) is None:
            session = self.copies.begin(original, key)
            self._add(key, "copy", session=session)
            self._add(ask, "enlist_copy", key=key, space=space, original=original.id, at=at)

    def put_away(self, room: Room) -> None:
        """Archive its sessions if the agent has left, and bring them back if it has returned."""
        self._add(room.id, "archive", room=room.id)

    def wipe(self, room: Room) -> None:
        # Apart from the room's other chores, which may be waiting for Hermes.
        self._add(f"words:{room.id}", "wipe", room=room.id)

    def delete(self, room: Room) -> None:
        self.wipe(room)
        self._add(room.id, "delete", room=room.id)

    def delete_keyed(self, room: Room) -> None:
        self._add(room.id, "delete_keyed", room=room.id)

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
        while chore := self._store.chores.first(about):
            await self._do(chore.body["kind"], chore.body["details"])
            self._store.chores.remove(chore.id)
            self._hub.changed(about)
        self._busy.discard(about)

    async def _do(self, kind: str, details: dict[str, Any]) -> None:
        failures = 0
        while True:
            try:
                return await self._doers[kind](**details)
            except (StateError, Revoked):
                raise
            except (api.Refused, api.Away, HermesError, ConfigError) as error:
                if _is_final(error):
                    log.warning("The chore %r was refused: %s", kind, error)
                    return None
                level = logging.DEBUG if failures else logging.INFO
                log.log(level, "The chore %r waits: %s", kind, error)
            except Exception:  # Being stored, it would end the bridge again at every start.
                log.exception("The chore %r failed.", kind)
                return None
            failures += 1
            await asyncio.sleep(min(0.25 * failures, _LONGEST_PAUSE))


def _is_final(error: Exception) -> bool:
    """A wrong key or config is waited out like an outage, since a person will mend it."""
    if isinstance(error, hermes.Refused):
        return error.status not in (401, 403)
    return isinstance(error, api.Refused)
