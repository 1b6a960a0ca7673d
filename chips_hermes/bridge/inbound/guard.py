"""What holds in one conversation, once the dial, the mode and its callers' rooms are combined."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

ALL_BUT_READS = 1  # The level at which each command and write needs a yes.
WHAT_MATTERS = 2
EVERYTHING = 3  # The level at which nothing needs a person.


class Mode(StrEnum):
    CAREFUL = "careful"
    MANUAL = "manual"
    SMART = "smart"
    OFF = "off"

    @property
    def asks_when_flagged(self) -> bool:
        return self in (Mode.CAREFUL, Mode.MANUAL)


class Pick(NamedTuple):
    """A mode that is applied, and when it ends by this machine's clock."""

    mode: Mode
    until: float | None = None


class Level(NamedTuple):
    """Which calls the plugin holds in a room."""

    level: int | None  # None with no dial.
    has_rules: bool  # A rule of Chips's may ask for more than the level does.


def strictest(settings: Iterable[Level]) -> Level:
    every = list(settings)
    levels = (each.level for each in every if each.level is not None)
    return Level(min(levels, default=None), any(each.has_rules for each in every))


@dataclass(frozen=True)
class Guard:
    """Says whose yes is enough in a conversation."""

    held: Level
    mode: Mode | None
    in_chips: Level  # What Chips goes by when it answers an ask. It knows nothing of modes.
    is_uneven: bool  # Chips goes by one room, and may allow what another of them would not.

    def needs_a_person(self, *, flagged: bool, reads: bool = False) -> bool:
        """Say whether a yes of Chips's own, by a rule, a level or a hold, is not enough."""
        if reads:
            return self.is_uneven and self.held.level == 0
        return self.is_uneven or self._is_always_asked(flagged)

    def lets_a_yes_stand(self, *, flagged: bool) -> bool:
        return self.held.level != 0 and not self._is_always_asked(flagged)

    @property
    def waives_asks(self) -> bool:
        """Say whether the bridge says yes to Hermes's asks."""
        return self.mode is Mode.OFF and self.held in ((None, False), (EVERYTHING, False))

    @property
    def defers_to_chips(self) -> bool:
        """Say whether Chips should judge a call that the level alone would let through."""
        if self.held.has_rules:
            return True
        return not self.is_uneven and (self.in_chips.level or 0) >= WHAT_MATTERS

    def _is_always_asked(self, flagged: bool) -> bool:
        return self.mode is Mode.CAREFUL or (flagged and self.mode is Mode.MANUAL)
