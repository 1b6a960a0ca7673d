"""What the settings need from the bridge that runs them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from chips_hermes.chips.api import Api
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile
from chips_hermes.store.records import Room
from chips_hermes.store.state import Store


class Line(Protocol):
    """The line to one Hermes profile."""

    profile: Profile
    client: Client
    health: Health

    def setting(self, *names: str) -> object: ...

    @property
    def window(self) -> int | None: ...


@dataclass(frozen=True, slots=True)
class Member:
    """An agent, as far as its settings depend on it."""

    id: str
    configured: bool  # Named in the bridge's config, and not made in Chips.
    line: Line
    model: str | None  # From the bridge's config.
    space: str | None


class Host(Protocol):
    store: Store
    api: Api
    connected: asyncio.Event

    @property
    def harness(self) -> str: ...

    @property
    def members(self) -> Mapping[str, Member]: ...

    @property
    def lines(self) -> Collection[Line]:
        """Main's is the first."""

    def room(self, member: Member) -> Room | None:
        """The one that it is in, or else the last that it had."""

    def turn_in(self, room: str) -> str | None:
        """The id of the turn that is going."""

    def has_plugin(self, line: Line) -> bool: ...

    def add_quiet_turn(self, room: Room, turn: str, goal: str, words: str) -> None:
        """One that shows in Chips only if it has words or a card. Harmless to repeat."""

    def note(self, room: str, text: str) -> None:
        """Something for the model, at the room's next run."""

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None: ...
