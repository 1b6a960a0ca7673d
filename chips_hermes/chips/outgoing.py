"""The events that the bridge sends. Every text is cleaned of keys, then cut to Chips's limit."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from chips_hermes.chips import text

StepKind = Literal[
    "search", "web", "shell", "image", "memory", "edit", "file", "mail", "handoff", "other"
]
Risk = Literal[
    "external",
    "external_communication",
    "irreversible",
    "destructive",
    "financial",
    "credential",
    "privacy",
    "legal",
]
Outcome = Literal["executed", "failed", "skipped"]
Struck = Annotated[str, AfterValidator(text.clean)]
Count = Annotated[int, AfterValidator(lambda count: min(max(count, 0), 2**53 - 1))]

FILES_IN_A_POST = 20
LONGEST_PLAN = 64
# All that Chips still takes on a run that has ended.
AFTER_THE_END = frozenset({"usage", "approval.resolved", "approval.executed", "question.answered"})
_HOT = frozenset({"external", "external_communication", "destructive", "financial", "credential"})


def within(limit: int) -> AfterValidator:
    return AfterValidator(lambda words: text.clip(text.clean(words), limit))


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Outgoing(Strict):
    type: str
    idempotency_key: str
    run_id: str | None = None


class RunStarted(Outgoing):
    type: str = "run.started"
    goal: Annotated[str, within(4000)]
    goal_from: Literal["chips"] | None = None


class RunStatus(Outgoing):
    type: str = "run.status"
    phase: str
    verb_phrase: Annotated[str, within(200)]
    pausable: bool = True


class Planned(Strict):
    step_id: str
    title: Annotated[str, within(300)]


class RunPlan(Outgoing):
    """Takes the place of each step that has not ended, even of one in progress."""

    type: str = "run.plan"
    plan: tuple[Planned, ...]


class StepLog(Outgoing):
    type: str = "step.log"
    step_id: str
    status: Literal["started", "done", "failed"]
    title: Annotated[str, within(300)]
    tool: Annotated[str, within(120)]
    kind: StepKind
    summary: Annotated[str, within(2000)] | None = None
    error: Annotated[str, within(2000)] | None = None
    duration_ms: Count | None = None


class Parcel(Strict):
    """A file for a post. The sender uploads it when the post is due, since slots expire."""

    name: str
    copy_at: str  # The bridge's own copy, which the agent's next turn cannot change.
    source: str
    sha256: str


class Post(Outgoing):
    type: str = "message.post"
    text: Annotated[str, within(text.MESSAGE_LIMIT)]
    parcels: tuple[Parcel, ...] | None = None  # Goes out as `upload_ids` and `replaces`.
    change: str | None = None  # A commit of the room's project, which is shown with it.
    heartbeat: Literal[True] | None = None


class Heard(Outgoing):
    type: str = "message.heard"
    message_id: str


class Action(Strict):
    kind: str
    input: dict[Struck, Annotated[str, within(text.PREVIEW_LIMIT)]]
    external: bool | None = None
    irreversible: bool | None = None


class Preview(Strict):
    format: Literal["plain"] = "plain"
    body: Annotated[str, within(text.PREVIEW_LIMIT)]


class Card(Strict):
    action: Action
    risk: tuple[Risk, ...]
    question: Annotated[str, within(200)]
    effect: Annotated[str, within(500)]
    preview: Preview

    @property
    def matters(self) -> bool:
        """Only a person or its expiry may close such a card."""
        return bool(self.action.external or self.action.irreversible or _HOT & set(self.risk))


class ApprovalRequest(Outgoing, Card):
    type: str = "approval.request"
    approval_id: str
    step_id: str | None = None
    approvers: tuple[str, ...] | None = None  # With none, the harness's owner.
    fallback: Literal["deny"] = "deny"
    lasts: Literal["once"] = "once"
    expires_at: float  # Goes out as `expires_in`, counted when it is sent.


class ApprovalResolved(Outgoing):
    type: str = "approval.resolved"
    approval_id: str
    decision: Literal["approved", "denied"]
    scope: Literal["once"] = "once"
    reason: Annotated[str, within(4000)]


class ApprovalExecuted(Outgoing):
    type: str = "approval.executed"
    approval_id: str
    outcome: Outcome
    detail: Annotated[str, within(4000)] | None = None


class Option(Strict):
    value: str
    label: Annotated[str, within(200)]


class Prompt(Strict):
    question_id: str = "question"
    prompt: Annotated[str, within(2000)]
    options: tuple[Option, ...]
    allow_free_text: Literal[True] = True


class QuestionAsk(Outgoing):
    type: str = "question.ask"
    ask_id: str
    questions: tuple[Prompt, ...]
    expires_at: float  # Goes out as `timeout_seconds`, counted when it is sent.
    on_no_answer: Literal["continue"] = "continue"


class ContextUsage(Outgoing):
    type: str = "context.usage"
    used_tokens: Count
    limit_tokens: Count
    model: Annotated[str, within(120)]
    compacted: bool | None = None


class Cost(Strict):
    usd: float = Field(ge=0)
    estimated: Literal[True] = True


class Usage(Outgoing):
    type: str = "usage"
    # Chips adds up reports for steps. One for the run would replace them, sub-agents' included.
    scope: Literal["step"] = "step"
    model: Annotated[str, within(120)]
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cost: Cost | None = None


class LaneTask(Outgoing):
    """Has Chips open a lane. `run_id` is the lead's run."""

    type: str = "task"
    task_id: str
    to: str
    goal: Annotated[str, within(4000)]
    on_behalf_of: str
    home: str | None = None
    label: Annotated[str, within(120)] | None = None


class RunCompleted(Outgoing):
    type: str = "run.completed"
    summary: Annotated[str, within(text.SUMMARY_LIMIT)]


class RunFailed(Outgoing):
    type: str = "run.failed"
    error: Annotated[str, within(4000)]
    retryable: bool


def on_the_wire(fields: dict[str, Any], now: float) -> dict[str, Any]:
    """A stored event as Chips takes it, but for its files."""
    event = {name: value for name, value in fields.items() if name not in ("parcels", "expires_at")}
    if "expires_at" in fields:
        name = "timeout_seconds" if event["type"] == "question.ask" else "expires_in"
        event[name] = min(max(int(fields["expires_at"] - now), 1), 604_800)
    return event
