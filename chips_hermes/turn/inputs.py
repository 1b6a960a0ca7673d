"""All that can happen to a turn, besides the events of its run in Hermes."""

from dataclasses import dataclass
from typing import Any, Literal

from chips_hermes.hermes.events import Event, Spent
from chips_hermes.hermes.plugin_events import Result
from chips_hermes.turn.effects import AnswerApproval
from chips_hermes.turn.replies import Reply


class BridgeInput:
    pass


Input = BridgeInput | Event


# Time


class Tick(BridgeInput):
    """The time that `core.due` gave has come."""


class Resumed(BridgeInput):
    """The bridge has started again. Whatever was being done for the turn has stopped."""


# People


class Stopped(BridgeInput):
    pass


class Paused(BridgeInput):
    pass


class Unpaused(BridgeInput):
    """A person has pressed Resume."""


@dataclass(frozen=True)
class Steered(BridgeInput):
    id: str
    text: str
    mode: Literal["steer", "interrupt", "overhear"]


@dataclass(frozen=True)
class Decided(BridgeInput):
    approval: str
    decision: str
    scope: str = "once"
    chips_keeps: bool = False  # Chips has made a rule of its own of an "always".
    by_rule: bool = False  # No person gave it, and the room's level does not allow everything.
    reason: str = ""  # A person's, for a no.
    by_person: bool = True


@dataclass(frozen=True)
class Replied(BridgeInput):
    """A question was answered. With neither values nor words, its time ran out."""

    question: str
    values: tuple[str, ...] = ()
    words: str = ""


# Asking for a run


@dataclass(frozen=True)
class Deferred(BridgeInput):
    """Hermes certainly did not take the run, this time."""

    reason: str
    until: float


@dataclass(frozen=True)
class Asking(BridgeInput):
    """The request for the run is ready."""

    repeatable_for: float = 0
    steers: bool = False
    notes: int = 0
    billed: dict[str, Any] | None = None
    session_key: str | None = None
    kept: bool = False  # This Hermes keeps a run past its own restart.


@dataclass(frozen=True)
class AboutToSend(BridgeInput):
    """Asks for the permit `SendRequest`."""

    repeats_safely: bool  # What the gateway says now. It may have come back as another release.
    key_digest: str = ""  # Of the API key. Under another, Hermes takes a repeat for a new run.


@dataclass(frozen=True)
class AnswerLost(BridgeInput):
    """Hermes did not say whether it has the run."""

    reason: str
    until: float


@dataclass(frozen=True)
class RequestRefused(BridgeInput):
    status: int
    reason: str
    code: str = ""


@dataclass(frozen=True)
class Accepted(BridgeInput):
    run: str


@dataclass(frozen=True)
class Postponed(BridgeInput):
    """Hermes has accepted the run for its next gateway, and has not named it."""

    reason: str


@dataclass(frozen=True)
class Found(BridgeInput):
    """The plugin has named the run whose id Hermes's lost answer held."""

    run: str


# Answering an ask


@dataclass(frozen=True)
class AboutToAnswer(BridgeInput):
    """Asks for the permit `SendAnswer`."""

    answer: AnswerApproval
    waiting_since: float | None = None  # When Hermes raised the newest ask, if it still waits.


@dataclass(frozen=True)
class Answered(BridgeInput):
    """`early`: nothing was sent, as it could have gone to an ask that is not known yet."""

    approval: str
    result: Literal["taken", "gone", "early", "unknown"]


@dataclass(frozen=True)
class Clarified(BridgeInput):
    """How an answer to a question of Hermes's own fared. `early`: Hermes did not take it in."""

    prompt: str
    result: Literal["taken", "gone", "early", "unknown"]


@dataclass(frozen=True)
class AnswerRefused(BridgeInput):
    """Hermes will not take an answer in this form, to an approval or to a question."""

    ask: str
    reason: str


# The outcomes of other effects


@dataclass(frozen=True)
class Noticed(BridgeInput):
    """Something that the room should know. It is said once for each `tag`."""

    tag: str
    text: str


@dataclass(frozen=True)
class Waiting(BridgeInput):
    """The turn is held up by something that passes."""

    reason: str


@dataclass(frozen=True)
class Crowded(BridgeInput):
    """The turn waits behind other rooms' turns."""

    waits_for: str


@dataclass(frozen=True)
class GaveUp(BridgeInput):
    reason: str


@dataclass(frozen=True)
class SteerTaken(BridgeInput):
    id: str
    taken: bool


@dataclass(frozen=True)
class FilesCollected(BridgeInput):
    reply: Reply
    change: str | None = None  # A commit of the room's project.


class SubagentsBilled(BridgeInput):
    """Their lanes have the cost of the run's sub-agents."""


@dataclass(frozen=True)
class SessionRead(BridgeInput):
    """What the run's session holds of it: whether it has the request, and each call's result."""

    has_request: bool
    calls: tuple[tuple[str, Result], ...] = ()  # With the tool's name, in the order made.


@dataclass(frozen=True)
class UsageRead(BridgeInput):
    spent: Spent | None = None
    subagents: tuple[Spent, ...] = ()
    totals: dict[str, Any] | None = None
