"""What a turn asks to have done."""

from dataclasses import dataclass
from typing import Any, Literal


class Effect:
    pass


# Changes to the conversation: stored together with the turn.


@dataclass(frozen=True)
class Note(Effect):
    """Tell the model this at the conversation's next run."""

    text: str


@dataclass(frozen=True)
class Requeue(Effect):
    """Make these words the conversation's next turn."""

    words: str


@dataclass(frozen=True)
class Reached(Effect):
    """Record that the model may have been given the turn, and this many of the notes."""

    notes: int


@dataclass(frozen=True)
class Billed(Effect):
    """Record the session's totals, from which the next turn's cost is counted."""

    totals: dict[str, Any]


@dataclass(frozen=True)
class Allow(Effect):
    """Keep a standing yes that Chips leaves to the bridge, for the session or for good."""

    rule: str
    for_good: bool = False


@dataclass(frozen=True)
class AllowedOnce(Effect):
    """Keep in mind a command that a person has allowed once, and could allow for longer."""

    rule: str
    command: str


@dataclass(frozen=True)
class CloseRun(Effect):
    """Tell the plugin that the run is over. Only after a completed one may its sub-agents go on."""

    completed: bool


@dataclass(frozen=True)
class ReleaseRun(Effect):
    """See to it, whenever Hermes is there, that a run which the turn has left holds up no other."""

    run: str


class ResetSession(Effect):
    """Give the conversation a new session."""


# Jobs: a turn has one at a time, which ends by saying what happened.


class Job(Effect):
    pass


@dataclass(frozen=True)
class StartRun(Job):
    """Put the request for a run together, and ask for it once Hermes has room."""

    pause: float = 0


@dataclass(frozen=True)
class RepeatRequest(Job):
    """Ask again, in the very same words, for a run that Hermes may already have."""

    pause: float = 0


@dataclass(frozen=True)
class FollowRun(Job):
    fresh: bool  # Nobody has opened the run's stream before.


class CollectFiles(Job):
    """Make ready a reply that is not plain, away from the loop, and copy its files aside."""


class ReadUsage(Job):
    pass


class Hold(Job):
    """Do nothing, and leave the turn's place on the gateway to another room."""


# Controls: done beside the job.


@dataclass(frozen=True)
class Control(Effect):
    run: str


class StopRun(Control):
    pass


@dataclass(frozen=True)
class SteerRun(Control):
    id: str
    text: str


@dataclass(frozen=True)
class AnswerApproval(Control):
    """Get ready to answer an ask. Without `request_id`, first read what Hermes is waiting for.

    The rest is what was known when the answer was decided, for the last check.
    """

    approval: str
    request_id: str | None
    every: bool
    newest: float  # The answer could go to an ask that is newer than this.
    strict: bool  # Hermes must show that it still waits.
    by: float
    generation: int | None = None


@dataclass(frozen=True)
class AnswerClarify(Control):
    """Answer a question of Hermes's own. No words skip it."""

    prompt: str
    generation: int
    words: str


# Permits: the core's answer to an `AboutTo…` input. Whoever asked acts on it, at once.


class Permit(Effect):
    pass


@dataclass(frozen=True)
class SendRequest(Permit):
    """Post the request for the run. Nothing else leads to such a post."""

    idempotency_key: str | None
    session_key: str | None = None
    is_repeat: bool = False


@dataclass(frozen=True)
class SendAnswer(Permit):
    """Post an answer to an ask. Nothing else leads to a yes."""

    # Never `always`, which would allow the whole class of command: far more than the person saw.
    choice: Literal["once", "deny"]
