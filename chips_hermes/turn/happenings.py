"""All that can happen to a turn, besides the events of its run in Hermes."""

from dataclasses import dataclass
from typing import Any, Literal

from chips_hermes.chips.outgoing import Parcel
from chips_hermes.hermes.events import Event, Spent


class Happening:
    pass


# Time


class Tick(Happening):
    pass


class Resumed(Happening):
    """The bridge has started again. Whatever was being done for the turn has stopped."""


# People


class Stopped(Happening):
    pass


@dataclass(frozen=True)
class Steered(Happening):
    id: str
    text: str
    mode: Literal["steer", "interrupt", "overhear"]


@dataclass(frozen=True)
class Decided(Happening):
    approval: str
    decision: str
    always: bool = False  # And it is the bridge's to keep.


@dataclass(frozen=True)
class Replied(Happening):
    """To a question. With neither values nor words, its time ran out."""

    question: str
    values: tuple[str, ...] = ()
    words: str = ""


# The outcomes of effects


@dataclass(frozen=True)
class Noticed(Happening):
    """Something that the room should know. It is said once for each `tag`."""

    tag: str
    text: str


@dataclass(frozen=True)
class Deferred(Happening):
    """Hermes certainly did not take the run."""

    reason: str
    until: float


@dataclass(frozen=True)
class Asking(Happening):
    """Hermes is about to be asked for the run."""

    repeatable_for: float = 0
    steers: bool = False
    notes: int = 0


@dataclass(frozen=True)
class Accepted(Happening):
    run: str | None  # None when it is not known whether Hermes took it.


@dataclass(frozen=True)
class Found(Happening):
    """The plugin has named the run whose id Hermes's lost answer held."""

    run: str


@dataclass(frozen=True)
class GaveUp(Happening):
    reason: str


@dataclass(frozen=True)
class Unreachable(Happening):
    reason: str


@dataclass(frozen=True)
class Handed(Happening):
    id: str
    taken: bool


@dataclass(frozen=True)
class Answered(Happening):
    """`early`: nothing was sent, as it could have gone to an ask that is not known yet."""

    approval: str
    result: Literal["taken", "gone", "early", "unknown"]


@dataclass(frozen=True)
class Gathered(Happening):
    """For each mention of a file: the file, why it is refused, or None if it was only prose."""

    found: tuple[Parcel | str | None, ...]


@dataclass(frozen=True)
class Tallied(Happening):
    spent: Spent | None = None
    subagents: tuple[Spent, ...] = ()
    totals: dict[str, Any] | None = None


Anything = Happening | Event
