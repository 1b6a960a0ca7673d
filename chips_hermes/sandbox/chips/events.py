"""What a harness may send, field by field, in protocol 1."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .shapes import (
    ABSENT,
    Amount,
    Count,
    Name,
    Positive,
    Shape,
    Time,
    id_of,
    items,
    length,
    matching,
)
from .wire import ULID

SessionRef = Annotated[str, length(1, 500)]
AttachmentId = Annotated[str, id_of("att")]
Seconds = Annotated[int, Field(gt=0, le=604_800)]
Remarks = Annotated[list[Annotated[str, length(0, 500)]], items(0, 50)]
Approver = Annotated[
    str, matching(f"owner|any|lead|role:[a-z][a-z0-9_]*|(usr|hrn)_{ULID}", "an approver")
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
StepKind = Literal[
    "search", "web", "shell", "image", "memory", "edit", "file", "mail", "handoff", "other"
]


class Actor(Shape):
    kind: Literal["person", "harness", "agent", "system"]
    id: Name
    harness_id: Annotated[str, id_of("hrn")] = ABSENT


class Event(Shape):
    v: Literal[1] = 1
    type: str
    id: Annotated[str, id_of("evt")] = ABSENT
    ts: Any = ABSENT  # Replaced by Chips's own clock before it is checked.
    workspace_id: Annotated[str, id_of("ws")] = ABSENT
    space_id: Annotated[str, id_of("spc")] = ABSENT
    run_id: Annotated[str, id_of("run")] = ABSENT
    seq: Positive = ABSENT
    idempotency_key: Annotated[str, length(1, 200)]
    actor: Actor = ABSENT


class Cost(Shape):
    usd: Amount
    estimated: Literal[True]


class Source(Shape):
    kind: Literal["external", "internal"]
    label: Annotated[str, length(1, 200)]
    url: Annotated[str, matching(r"[a-zA-Z][a-zA-Z0-9+.-]*:\S+", "a URL")] = ABSENT


class Planned(Shape):
    step_id: Name
    title: Annotated[str, length(1, 300)]


class SessionStarted(Event):
    session_ref: SessionRef
    started_reason: Annotated[str, length(0, 60)] = ABSENT
    where: Annotated[str, length(0, 300)] = ABSENT
    transcript_ref: Annotated[str, length(0, 1000)] = ABSENT


class SessionEnded(Event):
    session_ref: SessionRef
    ended_reason: Annotated[str, length(0, 60)] = ABSENT


class RunStarted(Event):
    goal: Annotated[str, length(1, 4000)]
    plan: Annotated[list[Planned], items(0, 64)] = ABSENT
    session_ref: SessionRef = ABSENT
    goal_from: Literal["harness", "chips"] = ABSENT


class RunStatus(Event):
    phase: Name
    verb_phrase: Annotated[str, length(1, 200)]
    progress: Annotated[float, Field(ge=0, le=1)] = ABSENT
    estimate_seconds: Count = ABSENT
    pausable: bool = ABSENT


class RunPlan(Event):
    plan: Annotated[list[Planned], items(1, 64)]
    reason: Annotated[str, length(0, 1000)] = ABSENT


class StepLog(Event):
    step_id: Name
    status: Literal["started", "done", "failed"]
    title: Annotated[str, length(0, 300)] = ABSENT
    tool: Annotated[str, length(0, 120)] = ABSENT
    kind: StepKind = ABSENT
    summary: Annotated[str, length(0, 2000)] = ABSENT
    sources: Annotated[list[Source], items(0, 32)] = ABSENT
    duration_ms: Count = ABSENT
    error: Annotated[str, length(0, 2000)] = ABSENT


class MessagePost(Event):
    """Without the fields that Chips fills in itself: what a sender writes there is lost."""

    text: Annotated[str, length(0, 64_000)]
    upload_ids: Annotated[list[AttachmentId], items(0, 20)] = ABSENT
    replaces: Annotated[dict[AttachmentId, AttachmentId], items(0, 20)] = ABSENT
    change: Annotated[str, matching("[0-9a-f]{40}|[0-9a-f]{64}", "a commit id")] = ABSENT
    reply_to: Annotated[str, id_of("msg")] = ABSENT
    session_ref: SessionRef = ABSENT
    to: Literal["all"] | Annotated[list[Annotated[str, id_of("agt|hrn|usr")]], items(1, 64)] = (
        ABSENT
    )
    heartbeat: Literal[True] = ABSENT


class MessageHeard(Event):
    message_id: Annotated[str, id_of("msg")]


class Action(Shape):
    kind: Annotated[Name, matching(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+", "a dotted verb")]
    input: Any = ABSENT
    external: bool = ABSENT
    irreversible: bool = ABSENT
    money_usd: Amount = ABSENT


class Preview(Shape):
    format: Literal["markdown", "plain", "diff", "json", "table"]
    body: Annotated[str, length(0, 200_000)]
    title: Annotated[str, length(0, 200)] = ABSENT


class ApprovalRequest(Event):
    approval_id: Annotated[str, id_of("apr")]
    step_id: Name = ABSENT
    action: Action
    question: Annotated[str, length(1, 200)] = ABSENT
    effect: Annotated[str, length(1, 500)] = ABSENT
    lasts: Literal["once", "standing"] = ABSENT
    preview: Preview = ABSENT
    risk: Annotated[list[Risk], items(0, 8)]
    sources: Annotated[list[Source], items(0, 32)] = ABSENT
    expires_in: Seconds
    fallback: Literal["deny", "allow"] = "deny"
    approvers: Annotated[list[Approver], items(0, 16)] = ABSENT
    editable: bool = False
    resume_token: Annotated[str, length(0, 500)] = ABSENT


class ApprovalResolved(Event):
    approval_id: Annotated[str, id_of("apr")]
    decision: Literal["approved", "edited", "denied", "expired"]
    scope: Literal["once", "session", "always"] = "once"
    updated_input: Any = ABSENT
    reason: Annotated[str, length(0, 4000)] = ABSENT
    resolved_by: Name = ABSENT
    resolved_at: Time = ABSENT


class ApprovalExecuted(Event):
    approval_id: Annotated[str, id_of("apr")]
    outcome: Literal["executed", "failed", "skipped"]
    detail: Annotated[str, length(0, 4000)] = ABSENT


class Option(Shape):
    value: Name
    label: Annotated[str, length(1, 200)]
    description: Annotated[str, length(0, 500)] = ABSENT


class Prompt(Shape):
    question_id: Name
    prompt: Annotated[str, length(1, 2000)]
    options: Annotated[list[Option], items(2, 4)]
    multi_select: bool = False
    allow_free_text: bool = False
    default_value: Annotated[str, length(0, 120)] = ABSENT


class QuestionAsk(Event):
    ask_id: Annotated[str, id_of("qst")]
    questions: Annotated[list[Prompt], items(1, 4)]
    timeout_seconds: Seconds = ABSENT
    on_no_answer: Literal["use_default", "cancel", "continue"] = "use_default"


class Answer(Shape):
    question_id: Name
    values: Annotated[list[Annotated[str, length(0, 120)]], items(0, 4)]
    free_text: Annotated[str, length(0, 4000)] = ABSENT


class QuestionAnswered(Event):
    ask_id: Annotated[str, id_of("qst")]
    answers: Annotated[list[Answer], items(1, 4)]
    answered_by: Name = ABSENT
    answered_at: Time = ABSENT
    timed_out: bool = False


class Checkpoint(Event):
    label: Annotated[str, length(1, 300)]
    next: Annotated[str, length(0, 300)] = ABSENT
    compacted: bool = False


class Usage(Event):
    scope: Literal["step", "run", "lane"]
    model: Name
    input_tokens: Count = ABSENT
    cache_read_tokens: Count = ABSENT
    cache_write_tokens: Count = ABSENT
    output_tokens: Count = ABSENT
    cost: Cost = ABSENT


class ContextUsage(Event):
    used_tokens: Count
    limit_tokens: Positive
    model: Name
    compacted: bool = False


class RunCompleted(Event):
    summary: Annotated[str, length(1, 20_000)]
    changed: Remarks = ABSENT
    follow_ups: Remarks = ABSENT
    cost: Cost = ABSENT


class RunFailed(Event):
    error: Annotated[str, length(1, 4000)]
    left_undone: Remarks = ABSENT
    retryable: bool = False
    cost: Cost = ABSENT


class Child(Shape):
    label: Name


class File(Shape):
    attachment_id: AttachmentId
    filename: Annotated[str, length(1, 255)]
    mime_type: Annotated[str, length(1, 255)]
    byte_size: Count
    sha256: Annotated[str, matching("[0-9a-f]{64}", "a SHA-256 digest")]
    width: Positive = ABSENT
    height: Positive = ABSENT
    duration_ms: Count = ABSENT
    transcript: Annotated[str, length(1, 50_000)] = ABSENT
    replaces: AttachmentId = ABSENT


class Task(Event):
    task_id: Annotated[str, id_of("lane")]
    to: Name
    child: Child = ABSENT
    on_behalf_of: Name
    origin: Annotated[str, id_of("msg")] = ABSENT
    goal: Annotated[str, length(1, 4000)]
    constraints: Annotated[list[Annotated[str, length(0, 500)]], items(0, 20)] = ABSENT
    deadline: Time = ABSENT
    autonomy: Annotated[int, Field(ge=0, le=3)] = ABSENT
    attachments: Annotated[list[File], items(0, 20)] = ABSENT
    link_to: Annotated[str, id_of("spc")] = ABSENT
    home: Annotated[str, id_of("spc")] = ABSENT
    label: Name = ABSENT


class SpaceUpdated(Event):
    title: Annotated[str, length(1, 200)] = ABSENT
    state: Literal["open", "closed"] = ABSENT
    home: bool = ABSENT


OF_A_RUN: dict[str, type[Event]] = {
    "run.started": RunStarted,
    "run.status": RunStatus,
    "run.plan": RunPlan,
    "step.log": StepLog,
    "message.heard": MessageHeard,
    "approval.request": ApprovalRequest,
    "approval.resolved": ApprovalResolved,
    "approval.executed": ApprovalExecuted,
    "question.ask": QuestionAsk,
    "question.answered": QuestionAnswered,
    "checkpoint": Checkpoint,
    "usage": Usage,
    "context.usage": ContextUsage,
    "run.completed": RunCompleted,
    "run.failed": RunFailed,
}
SENDABLE: dict[str, type[Event]] = OF_A_RUN | {
    "message.post": MessagePost,
    "task": Task,
    "space.updated": SpaceUpdated,
    "session.started": SessionStarted,
    "session.ended": SessionEnded,
}
# Events of the protocol that Chips or a person writes. A harness that sends one is forbidden.
NOT_A_HARNESS_S = (
    "hello",
    "feedback",
    "receipt",
    "approval.held_",
    "message.new",
    "message.overheard",
    "message.held",
    "message.handed",
    "turn.passed",
    "run.steer",
    "run.cancel",
    "run.pause",
    "run.resume",
    "run.requested",
    "lane.updated",
    "project.changed",
    "context.compacted",
    "policy.",
    "budget.",
    "exchange.",
    "agent.",
    "membership.",
    "space.",
)
