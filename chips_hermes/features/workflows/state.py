"""What is stored of a run. Its steps are stored apart, so that a change costs the same in any."""

from typing import Any, Literal

from pydantic import Field

from chips_hermes.base.record import Record

Status = Literal["running", "awaiting_approval", "done", "failed", "rejected", "cancelled"]
StepStatus = Literal["pending", "running", "waiting", "done", "skipped", "failed"]


class Failure(Record):
    node_id: str
    msg: str
    kind: str | None = None
    hint: str | None = None


class Delivery(Record):
    """One output's way to the room or to a channel."""

    serial: int
    target: str
    ok: bool | None  # None while it is not known.
    detail: str


class File(Record):
    """A file that an agent's answer named."""

    name: str
    source: str
    sha256: str


class Gate(Record):
    """What a step that waits for a person asks."""

    question: str
    context: str = ""
    deadline: float | None = None
    escalated: bool = False
    card: int = 0  # Counts the cards that it has had.
    spent: bool = False  # Something that is no person used up a card, and the room was told.


class Step(Record):
    """One node's part in one run."""

    conversation: str = ""
    run: str = ""
    node: str = ""
    status: StepStatus = "pending"
    ended_needs: int = 0  # How many of the nodes that it needs have ended.
    serial: int = 0  # Grows with all that is begun for it. News of an earlier one is ignored.
    due: float | None = None
    output: Any = None
    sources: list[str] = Field(default_factory=list)  # The nodes whose outputs it was given.
    files: list[File] = Field(default_factory=list)
    started_at: float | None = None
    ended_at: float | None = None
    usd: float = 0
    tokens: int = 0
    attempts: int = 0

    session: int | None = None  # The serial with which its session began, while that is open.
    sessions: list[int] = Field(default_factory=list)  # Every one that it has had.
    lane: str | None = None  # The run in Chips of its branch, while it runs beside others.
    retries: int = 0  # How many it has used.
    waited_for_rate: bool = False
    corrections: int = 0
    revision: str = ""  # What a person sent it back with, for its prompt.

    gate: Gate | None = None
    redone: int = 0
    answered_by: str = ""
    words: str = ""  # What the person wrote with the answer.

    deliveries: list[Delivery] = Field(default_factory=list)


class Run(Record):
    id: str
    conversation: str
    name: str
    design: str = ""  # The key of its copy of the design.
    asker: str = ""  # The person for whom it runs, if that is known.
    status: Status = "running"
    error: Failure | None = None
    ending: str = ""  # Why it was rejected or cancelled.
    started_at: float = 0
    ended_at: float | None = None
    running: int = 0  # Counts its steps with that status, as `waiting` does.
    waiting: int = 0
    usd: float = 0
    tokens: int = 0
    spent_before: tuple[float, int] = (0, 0)  # A retry has the whole budget again.
    causes: list[str] = Field(default_factory=list)  # The newest commands that it has taken.
    shown_as: str | None = None  # Its run in Chips, while one is open.
    shown: int = 0  # Numbers what it sends to the room.

    @property
    def is_over(self) -> bool:
        return self.status not in ("running", "awaiting_approval")
