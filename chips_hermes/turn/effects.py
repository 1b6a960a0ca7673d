"""What a turn asks to have done."""

from dataclasses import dataclass
from typing import Any

from chips_hermes.turn.media import Mention


class Effect:
    pass


# Records: stored together with the turn.


@dataclass(frozen=True)
class Note(Effect):
    """For the model, at the room's next run."""

    text: str


@dataclass(frozen=True)
class Requeue(Effect):
    """Make these words the room's next turn."""

    words: str


@dataclass(frozen=True)
class Reached(Effect):
    """The model may have been given the turn, and this many of the room's notes."""

    notes: int


@dataclass(frozen=True)
class Billed(Effect):
    totals: dict[str, Any]


@dataclass(frozen=True)
class Allow(Effect):
    rule: str


class Renew(Effect):
    """Give the room a new session."""


# Jobs: a turn has one at a time, which ends by saying what happened.


class Job(Effect):
    pass


class Start(Job):
    pass


@dataclass(frozen=True)
class Follow(Job):
    fresh: bool


@dataclass(frozen=True)
class Gather(Job):
    mentions: tuple[Mention, ...]


class Tally(Job):
    pass


# Errands: done beside the job.


@dataclass(frozen=True)
class Errand(Effect):
    run: str


class Halt(Errand):
    pass


@dataclass(frozen=True)
class Hand(Errand):
    id: str
    text: str


@dataclass(frozen=True)
class Answer(Errand):
    """Without `request_id`, it is sent only by `by`, and only if no ask is newer than `newest`.

    If `strict`, Hermes must also show that it still waits.
    """

    approval: str
    yes: bool
    request_id: str | None
    every: bool
    newest: float
    strict: bool
    by: float
