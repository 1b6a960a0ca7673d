"""What the plugin says of a run."""

from collections.abc import Mapping

from pydantic import Field

from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes.events import Event, Spent, SubagentDone, SubagentStarted


class Began(Event):
    pass


class Delegated(SubagentStarted):
    """A sub-agent begins. Its own events name it by its session, as `agent`."""


class Returned(SubagentDone):
    pass


class CallStarted(Event):
    call: str
    tool: str = "tool"
    preview: str = ""
    subagent: bool = False
    agent: str = ""
    in_lane: bool = False
    lane_stopped: bool = False  # Then the call is refused.
    # Where Hermes would mask a part of the command in an ask: its text, and the one to show.
    masked: str = ""
    command: str = ""


class Todo(Tolerant):
    id: str = ""
    content: str = ""
    status: str = "pending"


class Result(Tolerant):
    """What came of a call, as `hermes_plugin.results` reads it."""

    error: str = ""
    summary: str = ""
    smart: bool = False  # Hermes's smart approval let it through.
    todos: tuple[Todo, ...] | None = None  # The whole list, after a call of its tool.


class CallEnded(Event, Result):
    call: str
    ran: bool = True
    agent: str = ""
    seconds: float | None = None


class Took(Event):
    """The model is being given these words."""

    ids: tuple[str, ...] = ()


class Used(Event):
    """One call of the model."""

    id: str
    spent: Spent = Field(default_factory=Spent)
    subagent: bool = False
    agent: str = ""
    in_lane: bool = False
    limit: int | None = None
    summary: str = ""  # A digest of the newest compaction's summary.
    reasoning: str = ""
    compacted: bool = False  # Worked out by the bridge.

    @property
    def filled(self) -> int:
        return (self.spent.input_tokens or 0) + (self.spent.output_tokens or 0)


class Gated(Event):
    """A call that waits for a yes, because of the dial, the mode or what it runs."""

    call: str
    tool: str
    kind: str
    input: Mapping[str, str]
    risk: tuple[str, ...]
    danger: str
    struck: bool = False  # A secret was struck from what will be run.
    masked: str = ""  # The command as an ask of Hermes's would hold it.
    reserved: bool = False  # It runs one of the bridge's commands that only a person may allow.
    digest: str = ""  # Of the arguments as they are, before any secret was struck.
    deadline: float


class Questioned(Event):
    call: str
    deadline: float
    question: str = ""
    options: tuple[str, ...] = ()


KINDS: Mapping[str, type[Event]] = {
    "began": Began,
    "delegated": Delegated,
    "returned": Returned,
    "started": CallStarted,
    "ended": CallEnded,
    "took": Took,
    "used": Used,
    "gate": Gated,
    "question": Questioned,
}
