"""What is stored of a turn."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.chips.outgoing import Outcome, StepKind
from chips_hermes.hermes.events import Asked, Ended, Spent
from chips_hermes.hermes.plugin_events import Gated
from chips_hermes.turn.request import CHAT


class Phase(StrEnum):
    PREPARING = "preparing"  # Hermes certainly does not have the run.
    ASKING = "asking"  # It may.
    RUNNING = "running"
    COLLECTING_FILES = "collecting_files"  # The run has ended; its files are being copied.
    READING_USAGE = "reading_usage"  # Its reply is posted; its cost is being read.
    OVER = "over"


class Step(Record):
    """A tool call or a sub-agent that has started and not ended."""

    id: str
    tool: str
    title: str
    kind: StepKind
    call: str | None = None  # Hermes's id for it, where there is one.
    masked: str = ""  # Its command as Hermes's ask holds it, where that hides a part.
    command: str = ""  # What to show in place of that.
    by_subagent: bool = False
    in_lane: bool = False  # Its sub-agent's lane shows it, so its turn does not.
    denied: str = ""  # Why its approval was a no.
    waived: str = ""  # Why it was allowed with no card.
    place: int | None = None  # Among the run's calls of its tool, as the stream told them.


class Stage(StrEnum):
    QUEUED = "queued"
    SHOWN = "shown"
    DECIDED = "decided"
    ANSWERING = "answering"
    ALLOWED = "allowed"  # Hermes took the yes, and the outcome is awaited.


class Approval(Record):
    """One of Hermes's asks, on its way to a card and back."""

    id: str
    asked: Asked
    step: str | None = None
    # The steps that were open when it was raised. One of them raised it.
    beside: list[str] = Field(default_factory=list)
    stage: Stage = Stage.QUEUED
    matters: bool = True
    rule: str | None = None  # What a standing yes for it is kept as.
    strict: bool = False  # A rule said yes to its first card, so this one is for a person.
    waived: bool = False  # It is allowed with no card.
    yes: bool = False
    deny_all: bool = False  # Its place in Hermes's line is in doubt, so the whole line is denied.
    over: bool = False  # Hermes is past it, which was learnt while it was being answered.
    repeated: bool = False  # An earlier try at answering may have arrived.
    newest_then: float = 0  # The time of the newest ask that was known at that try.
    retry_at: float = 0
    outcome: Outcome | None = None


class Gate(Record):
    """A card for a call that the plugin holds."""

    id: str
    matters: bool
    flagged: str = ""  # The command as Hermes's ask holds it, if Hermes finds it dangerous.
    rule: str | None = None
    decision: str | None = None
    reason: str = ""  # A person's, for a no.
    lenient: Gated | None = None  # The call until it is decided, in case a rule is too lenient.


class Question(Record):
    """A question that the model has put to the room."""

    id: str
    options: list[str]
    deadline: float = 0
    answer: dict[str, object] | None = None  # For the model.


class Clarification(Record):
    """How the answer to a question of Hermes's own gets to it. The plugin fetches the others."""

    generation: int
    stage: Literal["open", "sending", "done"] = "open"
    repeated: bool = False  # An earlier try at answering may have arrived.
    retry_at: float = 0


class Said(Record):
    """Words for a turn that is going."""

    id: str
    text: str
    overheard: bool = False  # Then `id` is the message's, and the words never start a run.
    taken: bool = False
    about_a_no: bool = False  # Hermes takes no steer while it waits at an ask, so it is held back.


class Run(Record):
    """One run of Hermes. A turn that needs another replaces this whole."""

    index: int = 0  # How many runs the turn had before it.
    false_starts: int = 0  # How often Hermes has failed it before anything ran.
    id: str | None = None  # None while RUNNING, if Hermes's answer was never heard.
    words: list[str] = Field(default_factory=list)  # For its input.
    steering: list[Said] = Field(default_factory=list)

    waiting: str = ""  # Why Hermes has not taken it.
    give_up_at: float | None = None
    asked_at: float = 0
    sent: bool = False  # A request for it may have left, and has not been turned away.
    in_doubt: bool = False  # The answer to such a request will never be heard.
    key_digest: str = ""  # Of the API key under which it was sent.
    repeatable_until: float = 0  # How long Hermes knows the request's idempotency key.
    repeat_until: float | None = None  # How long the bridge goes on repeating it.
    session_key: str | None = None  # Hermes takes a request with another for a different one.
    postponed: bool = False  # Hermes has accepted it, without naming it, for its next gateway.
    kept: bool = False  # Until it ends in Hermes, it holds up the session, even past a restart.
    queued_until: float | None = None  # Hermes has not begun it, and may wait this long.
    notes_told: int = 0
    steers: bool = False
    billed: dict[str, Any] | None = None  # A caller's own session's totals, before this run.

    cursor: int | None = None
    watched: bool = True  # None of its events has been missed.
    halting_since: float | None = None
    halt_again_at: float = 0
    halted_for: str = ""  # Why the bridge itself has it stopped. The turn fails in these words.
    paused: bool = False  # It was told to stop for a Pause.
    thwarted: bool = False  # A call failed or was refused after it was told to stop.
    unheard: bool = False  # It was stopped before its request reached the session.
    ended: Ended | None = None
    failure: str = ""

    steps: list[Step] = Field(default_factory=list)
    calls: dict[str, int] = Field(default_factory=dict)  # How many the stream told, by tool.
    unread: list[Step] = Field(default_factory=list)  # Ended, with results only the session has.
    delegated: bool = False  # A sub-agent ran whose cost the stream does not tell.
    approvals: list[Approval] = Field(default_factory=list)
    newest_ask: float = 0
    known_asks: list[str] = Field(default_factory=list)
    pending_acks: int = 0  # Answers without an id whose `approval.responded` is still to come.

    plugin_active: bool = False  # The plugin tells of its steps, so the stream's are ignored.
    gates: dict[str, Gate] = Field(default_factory=dict)  # By call, as are questions.
    questions: dict[str, Question] = Field(default_factory=dict)
    clarifications: dict[str, Clarification] = Field(default_factory=dict)  # Keyed as questions.
    metered: Spent | None = None  # What has been reported of its own usage.
    subagents_metered: bool = False

    unproven: str = ""  # Words that are thinking if a tool follows, and else the answer.
    thought: tuple[str, str] | None = None  # The newest status that is not yet sent.

    @property
    def was_cut_off(self) -> bool:
        """Say whether it ended because it was told to stop."""
        return bool(self.halting_since and self.ended and self.ended.status == "cancelled")


class Turn(Record):
    """One request, from its start in Chips to its ending.

    It takes several runs of Hermes when words arrive that a run could not be given.
    """

    id: str
    entry: int  # Its request's place in the queue.
    origin: str = CHAT
    session: str | None = None  # Its request's.
    phase: Phase = Phase.PREPARING
    run: Run = Field(default_factory=Run)
    next_words: list[str] = Field(default_factory=list)  # For the run after this one.

    stopped: bool = False  # Chips has ended it, and takes no more steps or words.
    paused: bool = False
    resumed: bool = False  # The bridge has restarted during the turn.
    is_heartbeat: bool = False
    unannounced: str = ""  # A heartbeat's goal, until it has words or a card to show in Chips.
    asker: str = ""  # The participant whose message it answers.
    summary: str = ""
    reply: str = ""  # Its last run's answer, kept only for a feature that called for the turn.
    quiet: bool = False  # Its request's.
    # Also kept only for such a feature: what it has cost, and a line for each step that ended.
    spent: Spent = Field(default_factory=Spent)
    trail: list[str] = Field(default_factory=list)
    tools: list[str] = Field(default_factory=list)  # Each tool that it is known to have used.
    begun: list[str] = Field(default_factory=list)  # The titles of its newest steps.
    count: int = 0  # Numbers its steps, cards and statuses.
    # The session of each sub-agent whose cost is still to come.
    unbilled: dict[str, str] = Field(default_factory=dict)
    plan: dict[str, bool] = Field(default_factory=dict)  # Whether each planned step has ended.
    status: tuple[str, str, float] | None = None  # The newest that was sent, and when.
    last_thought: str = ""
    thought_at: tuple[float, float] = (0, 0)

    @property
    def mark(self) -> str:
        """Give the words in the run's input by which its session shows that Hermes got it."""
        return f"ref {mark_of(self.id, self.run.index)}]"


def mark_of(turn: str, run_index: int) -> str:
    return f"{turn[-12:].lower()}.{run_index}"
