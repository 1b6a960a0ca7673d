"""What is stored of a turn. These models are part of the stored format: only add, with defaults."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from chips_hermes.chips.events import Message
from chips_hermes.chips.outgoing import Outcome, StepKind
from chips_hermes.hermes.events import Asked, Ended, Spent


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Request(Stored):
    """What a turn is to do. It waits in its room's queue until the turn has ended."""

    turn: str  # The id of its run in Chips.
    at: float  # When it was said, by this machine's clock.
    goal: str
    kind: Literal["message", "words", "fresh", "beat"] = "words"
    message: Message | None = None
    words: str = ""  # For the model, when there is no message.


class Phase(StrEnum):
    PREPARING = "preparing"  # Hermes certainly does not have the run.
    ASKING = "asking"  # It may.
    RUNNING = "running"
    GATHERING = "gathering"  # The run has ended; its files are being copied.
    TALLYING = "tallying"  # Its reply is posted; its cost is being read.
    OVER = "over"


class Step(Stored):
    id: str
    tool: str
    title: str
    kind: StepKind
    call: str | None = None  # Hermes's id for it, where there is one.
    denied: str = ""  # Why its approval was a no.


class Stage(StrEnum):
    QUEUED = "queued"
    SHOWN = "shown"
    DECIDED = "decided"
    ANSWERING = "answering"
    ALLOWED = "allowed"  # Hermes took the yes, and the outcome is awaited.


class Ask(Stored):
    id: str
    asked: Asked
    step: str | None = None
    beside: list[str] = []  # The steps that were open when it was raised. One of them raised it.
    stage: Stage = Stage.QUEUED
    matters: bool = True
    yes: bool = False
    doomed: bool = False  # Its place in Hermes's line is in doubt, so the whole line is denied.
    over: bool = False  # Hermes is past it, which was learnt while it was being answered.
    repeated: bool = False  # An earlier try at answering may have arrived.
    retry_at: float = 0
    outcome: Outcome | None = None


class Gate(Stored):
    """A card of the dial's."""

    id: str
    matters: bool
    flagged: str = ""  # The command, if it was declared as one that Hermes finds dangerous.
    rule: str | None = None
    decision: str | None = None


class Question(Stored):
    id: str
    options: list[str]
    deadline: float = 0
    answer: dict[str, object] | None = None  # For the model.


class Said(Stored):
    """Words for a turn that is going."""

    id: str
    text: str
    overheard: bool = False  # Then `id` is the message's, and the words never start a run.
    taken: bool = False


class Turn(Stored):
    id: str
    entry: int  # Its request's place in the queue.
    phase: Phase = Phase.PREPARING
    stopped: bool = False  # Chips has ended it, and takes no more steps or words.
    unannounced: str = (
        ""  # A heartbeat's goal. It has no run in Chips until it has words or a card.
    )
    beat: bool = False
    summary: str = ""
    tools: list[str] = Field(default_factory=list)  # Each tool that it is known to have used.
    asker: str = ""  # The participant whose message it answers.
    count: int = 0  # Numbers its steps, cards and statuses.

    # A turn takes several runs of Hermes when words arrive that a run could not be given.
    leg: int = 0
    words: list[str] = Field(default_factory=list)  # For this run.
    next_words: list[str] = Field(default_factory=list)
    steering: list[Said] = Field(default_factory=list)

    waiting: str = ""  # Why Hermes has not taken the run.
    give_up_at: float | None = None
    asked_at: float = 0
    repeatable_until: float = 0
    notes_told: int = 0
    steers: bool = False
    run: str | None = None  # None while RUNNING, if Hermes's answer was never heard.
    cursor: int | None = None
    watched: bool = True  # No event of the run has been missed.
    halting_since: float | None = None
    halt_again_at: float = 0
    ended: Ended | None = None
    failure: str = ""

    steps: list[Step] = Field(default_factory=list)
    delegated: bool = False  # A sub-agent ran whose cost the stream does not tell.
    # The session of each sub-agent whose cost is still to come.
    unbilled: dict[str, str] = Field(default_factory=dict)
    asks: list[Ask] = Field(default_factory=list)
    newest_ask: float = 0
    known_asks: list[str] = Field(default_factory=list)
    owed: int = 0  # Answers without an id whose `approval.responded` is still to come.

    resumed: bool = False  # The bridge has restarted during the turn.
    plugged: bool = False  # The plugin tells of this run's steps, so the stream's are ignored.
    gates: dict[str, Gate] = Field(default_factory=dict)  # By call, as are questions.
    questions: dict[str, Question] = Field(default_factory=dict)
    metered: Spent | None = None  # What has been reported of this run's own usage.
    subagents_metered: bool = False

    unproven: str = ""  # Words that are thinking if a tool follows, and else the answer.
    thought: tuple[str, str] | None = None  # The newest status that is not yet sent.
    last_thought: str = ""
    thought_at: tuple[float, float] = (0, 0)

    @property
    def mark(self) -> str:
        """Stands in the run's input, so that its session shows whether Hermes got it."""
        return f"ref {mark_of(self.id, self.leg)}]"


# All else is set back when a turn starts another run.
ACROSS_RUNS = frozenset(
    {"id", "entry", "unannounced", "beat", "summary", "tools", "asker", "count", "leg", "resumed"}
    | {"next_words", "last_thought", "thought_at", "unbilled"}
)


def mark_of(turn: str, leg: int) -> str:
    return f"{turn[-12:].lower()}.{leg}"
