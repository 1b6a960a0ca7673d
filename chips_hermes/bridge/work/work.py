"""One turn, as those who carry out its effects see it."""

from __future__ import annotations

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from chips_hermes.bridge.roster import Seat
from chips_hermes.store.records import Room
from chips_hermes.turn.happenings import Anything
from chips_hermes.turn.state import Turn

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub


class Work:
    def __init__(self, hub: Hub, room: str, turn: str) -> None:
        self.hub, self.store = hub, hub.store
        self.room_id, self.id = room, turn
        self.in_order = asyncio.Lock()  # For words, which must reach Hermes as they were said.

    @property
    def room(self) -> Room:
        return self.store.rooms[self.room_id]

    @property
    def turn(self) -> Turn:
        """As it is now. Work for a turn that has ended stops here."""
        turn = self.hub.turns.current(self.room_id)
        if turn is None or turn.id != self.id:
            raise asyncio.CancelledError
        return turn

    @property
    def is_halting(self) -> bool:
        turn = self.hub.turns.current(self.room_id)
        return turn is None or turn.id != self.id or bool(turn.halting_since or turn.stopped)

    @cached_property
    def seat(self) -> Seat:
        return self.hub.roster.seat(self.hub.roster.agent_of(self.room))

    def feed(self, happening: Anything) -> None:
        self.hub.turns.feed(self.room_id, happening, self.id)
