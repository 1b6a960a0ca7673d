"""What Hermes says of a run, the same for every release."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes.markers import split_footer

CONSENT = "mcp_elicitation"
# Two readings of one ask's time differ by microseconds; two asks by a command's whole run.
SAME_MOMENT = 0.05

Seconds = Annotated[float, Field(ge=0)]


class Event(Tolerant):
    seq: int | None = None  # Only on a stream that can be resumed.
    timestamp: float = 0


class Words(Event):
    """What the model just said. Only what follows tells an interim word from the answer."""

    text: str = ""
    interim: bool = False


class Writing(Event):
    """The model has been producing text for a while."""


class ToolStarted(Event):
    tool: str = "tool"
    preview: str = ""
    tool_call_id: str | None = None


class ToolCompleted(Event):
    tool: str = "tool"
    preview: str = ""
    tool_call_id: str | None = None
    duration: Seconds | None = None
    error: bool = False


class Asked(Event):
    """An approval. Its `command` is empty when Hermes could not be made to say what it is."""

    command: str = ""
    description: str = ""
    pattern_key: str = ""
    request_id: str | None = None
    execution_generation: int | None = None  # Where an ask has one, its answer must repeat it.
    choices: tuple[str, ...] = ()
    timeout_s: Seconds | None = None
    # The rest is worked out by the follower.
    deadline: float = 0  # When Hermes stops waiting, by this machine's clock.
    patience: float = 0  # How long it waits in all.
    polled: bool = False


class Responded(Event):
    choice: str = "deny"
    request_id: str | None = None
    resolved: int = 1


class ClarifyAsked(Event):
    """A question from Hermes's own tool `clarify`. With no choices, it asks for words."""

    prompt_id: str = ""
    execution_generation: int = 0
    question: str = ""
    choices: tuple[str, ...] = ()
    timeout_s: Seconds | None = None


class ClarifySettled(Event):
    prompt_id: str = ""


class Queued(Event):
    """Hermes has the run and has not begun it, or with `waiting` false, it now has."""

    waiting: bool = True
    patience: float = 600  # How long the bridge lets it wait.


class Spent(Tolerant):
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None

    @staticmethod
    def total(parts: Sequence["Spent"]) -> "Spent":
        amounts = Spent.model_fields.keys() - {"model"}
        sums = {name: sum(getattr(each, name) or 0 for each in parts) or None for name in amounts}
        return Spent.model_validate(sums)


class SubagentStarted(Event):
    subagent_id: str = ""
    child_session_id: str = ""
    goal: str = ""
    in_lane: bool = False  # Worked out by the bridge, as on the sub-agent's other events.


class SubagentDone(Event, Spent):
    subagent_id: str = ""
    child_session_id: str = ""
    in_lane: bool = False
    goal: str = ""
    status: str = "completed"
    summary: str = ""
    duration_seconds: Seconds | None = None


class StreamLost(Event):
    """Some events will never be heard."""


class Runtime(Tolerant):
    model: str = ""


Ending = Literal["completed", "failed", "cancelled", "interrupted", "lost", "unknown"]


class Ended(Event):
    """`lost`: Hermes had the run, and no longer does. `unknown`: it may never have had it."""

    status: Ending
    output: str = ""
    error: str = ""
    usage: Spent | None = None
    runtime: Runtime = Field(default_factory=Runtime)
    pending_steer: str = ""
    first: bool = False  # The stream shows that the run had no event before this one.
    earlier: tuple[str, ...] = ()  # What it said for the room before `output`: see `asides`.

    @property
    def is_false_start(self) -> bool:
        """Say whether Hermes failed while it loaded its own code, before it called the model."""
        return self.status == "failed" and self.first and bool(_IMPORT_RACE.match(self.error))

    @property
    def is_partial(self) -> bool:
        """0.22 fails a run that ran out of steps or room, and gives the words that it has."""
        return self.status == "failed" and not self.error and bool(self.output.strip())


ENDINGS = frozenset({"completed", "failed", "cancelled", "interrupted"})
# 0.19 gives these as the answer of a run that it calls complete.
_FAILURES = (
    "Response truncated due to output length limit",
    "Stream repeatedly dropped mid tool-call",
    "Incomplete REASONING_SCRATCHPAD after",
    "Codex response remained incomplete",
    "Codex app-server turn failed: ",
    "Model generated invalid tool call: ",
    "⚠️ **Thinking Budget Exhausted**",
    "I apologize, but I encountered repeated errors: ",
    "I apologize, but I encountered an error while processing the model response",
)
# Python's words, when two threads of a gateway that has just started import the same module.
_IMPORT_RACE = re.compile(
    r"cannot import name |partially initialized module |deadlock detected by _ModuleLock"
    r"|AST constructor recursion depth mismatch"
)
# All that tells a consent from a command, where an ask has no `pattern_key`.
_FROM_A_SERVER = ("Approval requested by MCP server '", "Fields requested by MCP server '")
_KINDS: Mapping[str, type[Event]] = {
    "reasoning.available": Words,
    "tool.started": ToolStarted,
    "tool.completed": ToolCompleted,
    "approval.responded": Responded,
    "clarify.request": ClarifyAsked,
    "clarify.settled": ClarifySettled,
    "run.queued": Queued,
    "subagent.start": SubagentStarted,
    "subagent.complete": SubagentDone,
    "replay.truncated": StreamLost,
}


def read(fields: Mapping[str, Any]) -> Event | None:
    """None for an event that the bridge has no use for."""
    name = str(fields.get("event"))
    if name in _KINDS:
        return _KINDS[name].model_validate(fields)
    if name == "approval.request":
        return _ask(fields)
    if name == "approval.settled" and isinstance(fields.get("prompt_id"), str):
        return Responded.model_validate({**fields, "request_id": fields["prompt_id"]})
    if name == "message.interim":
        return Words.model_validate({**fields, "interim": True})
    if name.startswith("run.") and name[4:] in ENDINGS:
        return ending({**fields, "status": name[4:]})
    return None


def _ask(fields: Mapping[str, Any]) -> Asked:
    if "prompt_id" not in fields:
        return Asked.model_validate(fields)
    consent = str(fields.get("description")).startswith(_FROM_A_SERVER)
    named = {"request_id": fields["prompt_id"], "pattern_key": CONSENT if consent else ""}
    return Asked.model_validate({**fields, **named})


def ending(fields: Mapping[str, Any]) -> Ended:
    """From a run's last event, or from its status."""
    ended = Ended.model_validate(fields)
    if ended.status == "failed" and "pending_controls" in fields and not ended.error:
        # Such a status has no `error`, so its words may be one. They must not pass for an answer.
        return ended.model_copy(update={"output": "", "error": ended.output})
    # Hermes words an empty answer itself, and calls the run complete.
    words = split_footer(ended.output)[0]
    if words.strip() == "(empty)" or words.startswith("⚠️ No reply: "):
        why = words.partition("No reply: ")[2]
        return ended.model_copy(update={"output": "", "error": ended.error or why})
    if ended.status == "completed" and ended.output.startswith(_FAILURES):
        error = ended.output.partition("\n")[0].strip("⚠️* ")
        return ended.model_copy(update={"status": "failed", "output": "", "error": error})
    return ended
