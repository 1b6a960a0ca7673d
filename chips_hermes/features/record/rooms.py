"""The names of rooms, which Chips gives only in its log."""

import logging

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import events
from chips_hermes.errors import BridgeError
from chips_hermes.store.table import Schema, Table

log = logging.getLogger(__name__)

_NAMING = (events.SpaceCreated, events.SpaceUpdated)
_AGAIN_AFTER = 60


class RoomName(Record):
    """It may be a room's first words, so it goes when the room does."""

    conversation: str
    name: str


ROOM_NAMES = Schema("record_room_names", RoomName)


class RoomNames:
    """Follows renamings, and looks a name up in the log when the record first wants it."""

    def __init__(self, runtime: Runtime, chips: ChipsLink, conversations: Conversations) -> None:
        self._runtime, self._chips, self._conversations = runtime, chips, conversations
        self._names = Table(runtime.db, ROOM_NAMES)
        self._asked_at: dict[str, float] = {}
        self._is_reading = False
        runtime.hooks.wiped.add(self._forget)
        runtime.hooks.returned.add(self._forget)  # It may have been renamed unheard.
        # The rooms that were deleted while the feature was disabled.
        runtime.db.rows(
            "DELETE FROM record_room_names "
            "WHERE conversation NOT IN (SELECT conversation FROM record_exchanges)"
        )

    def listen(self, router: Router) -> None:
        router.on(events.SpaceUpdated, self._on_updated)

    def of(self, rooms: set[str]) -> dict[str, str]:
        """Give the names that are known, and begin to look for the others."""
        known = {room: each.name for room, each in self._names.all().items()}
        due = self._runtime.clock.now() - _AGAIN_AFTER
        wanted = [room for room in rooms - known.keys() if self._asked_at.get(room, 0) < due]
        if wanted and not self._is_reading:
            self._is_reading = True
            self._runtime.background.spawn("Reading the names of rooms", self._read, wanted)
        return known

    def _on_updated(self, event: events.SpaceUpdated) -> None:
        if event.title is not None:
            self._keep(event.space_id, event.title)

    async def _read(self, rooms: list[str]) -> None:
        try:
            for room in rooms:
                self._asked_at[room] = self._runtime.clock.now()
                if self._conversation_in(room):  # Chips shows nothing of a room that was left.
                    await self._look_up(room)
        finally:
            self._is_reading = False

    async def _look_up(self, room: str) -> None:
        name = ""
        try:
            async for fields in self._chips.api.log(room):
                names_it = events.KINDS.get(str(fields.get("type"))) in _NAMING
                if names_it and fields.get("space_id") == room:
                    name = str(fields.get("title") or name)
        except BridgeError as error:
            log.info("The name of room %s could not be read: %s", room, error)
        else:
            if room not in self._names:  # A renaming that was heard meanwhile is newer.
                self._keep(room, name)

    def _keep(self, room: str, name: str) -> None:
        if conversation := self._conversation_in(room):
            self._names.put(room, RoomName(conversation=conversation, name=name))

    def _conversation_in(self, room: str) -> str | None:
        return next((each.id for each in self._conversations.in_space(room) if each.present), None)

    def _forget(self, conversation: str) -> None:
        self._runtime.db.rows("DELETE FROM record_room_names WHERE conversation = ?", conversation)
        self._asked_at.clear()
