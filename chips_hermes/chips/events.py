"""The events that Chips sends, as far as the bridge reads them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import Field

from chips_hermes.base.wire import Tolerant


class Actor(Tolerant):
    kind: str = ""
    id: str = ""


class Sender(Tolerant):
    participant_id: str = ""
    kind: str = "person"
    display_name: str = "Someone"
    role: str = "guest"  # In the room, where "owner" is only whoever opened it.
    workspace_role: str | None = None


class Attachment(Tolerant):
    attachment_id: str
    filename: str = "file"
    url: str = ""  # Signed, for ten minutes.
    byte_size: int | None = None
    sha256: str | None = None
    mime_type: str = ""
    transcript: str | None = None


class Named(Tolerant):
    id: str = ""
    name: str = "Someone"
    workspace_role: str | None = None


class Line(Tolerant):
    kind: str = "said"
    at: str = ""
    sender: Named = Field(default_factory=Named, alias="from")
    message_id: str | None = None
    text: str = ""
    transcript: str | None = None
    files: tuple[str, ...] = ()
    to: tuple[Named, ...] = ()
    held: bool = False
    name: str | None = None
    title: str | None = None


class Quote(Line):
    edited: bool = False
    deleted: bool = False
    before: tuple[Line, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class RoomFile(Tolerant):
    name: str
    attachment_id: str
    url: str = ""
    version: int = 1
    sha256: str | None = None
    byte_size: int | None = None
    by: Named = Field(default_factory=Named)


class Context(Tolerant):
    lines: tuple[Line, ...] = ()
    files: tuple[RoomFile, ...] = ()


class Member(Tolerant):
    participant_id: str = ""
    kind: str = ""
    name: str = ""
    handle: str | None = None
    time_zone: str | None = None


class RoomNote(Tolerant):
    members: tuple[Member, ...] = ()
    notes: Mapping[str, str] = {}
    rules: Mapping[str, str] = {}


class Exchange(Tolerant):
    note: str = ""


class WorkingTurn(Tolerant):
    agent_id: str = ""
    run_id: str = ""


class Event(Tolerant):
    type: str
    id: str
    ts: datetime | None = None
    space_id: str = ""
    run_id: str = ""
    actor: Actor = Field(default_factory=Actor)


class Message(Event):
    """`message.new`, `message.overheard`, or the harness's own `message.post` come back."""

    message_id: str = ""
    sender: Sender = Field(default_factory=Sender, alias="from")
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    replying_to: Quote | None = None
    takers: tuple[str, ...] | None = Field(None, alias="for")
    working_turns: tuple[WorkingTurn, ...] = ()
    context: Context = Field(default_factory=Context)
    room: RoomNote = Field(default_factory=RoomNote)
    exchange: Exchange = Field(default_factory=Exchange)
    held: bool = False
    handed: bool = False


class Amended(Event):
    message_id: str
    text: str = ""


class Decision(Event):
    approval_id: str
    decision: str = "denied"
    scope: str = "once"
    keeps: str = ""  # "harness" when Chips's own rules are off, and it keeps no "always".
    reason: str = ""


class Choice(Tolerant):
    values: tuple[str, ...] = ()
    free_text: str = ""


class QuestionAnswered(Event):
    ask_id: str
    answers: tuple[Choice, ...] = ()
    answered_by: str = ""
    timed_out: bool = False


class Rule(Tolerant):
    decision: str = "ask"
    off: bool = False


class ModePick(Tolerant):
    """The mode that a person has picked for the harness."""

    id: str = ""
    by: str = ""
    at: str = ""
    until: str | None = None  # Hello goes on naming a pick after this.


class Policy(Tolerant):
    autonomy: int = 1
    rules: tuple[Rule, ...] = ()
    chips_rules: bool | None = None  # Whether Chips answers any ask itself. None: as before.
    mode: ModePick | None = None  # In an update, null ends a pick and absence leaves it.


class PolicyUpdated(Event):
    """A harness's policy, or with no `harness_id` the workspace's."""

    harness_id: str = ""
    seq: int = 0
    policy: Policy | None = None
    rules: tuple[Rule, ...] = ()  # The workspace's.
    workspace_max_autonomy: int | None = None


class Steer(Event):
    text: str
    mode: str = "followup"
    sender: Sender = Field(default_factory=Sender, alias="from")


class Cancel(Event):
    pass


class Pause(Event):
    pass


class Resume(Event):
    pass


class RunRequested(Event):
    """A lane for a harness in its room. Its run is `run_id`, and waits to be started."""

    lane_id: str
    goal: str
    on_behalf_of: str = ""
    requested_by: str = ""
    specialist_id: str = ""
    agent_id: str | None = None
    constraints: tuple[str, ...] = ()
    deadline: str = ""


class LaneUpdated(Event):
    lane_id: str
    state: str = ""
    summary: str = ""
    attachments: tuple[Attachment, ...] = ()


class Feedback(Event):
    message_id: str
    kind: str = ""
    reaction: str = ""
    text: str = ""
    sender: Sender = Field(default_factory=Sender, alias="from")


class BudgetWarning(Event):
    action: str = "warn"


class ExchangeSet(Event):
    state: str = ""


class SpaceCreated(Event):
    title: str = ""
    asked_of: str | None = None
    also_asked_of: tuple[str, ...] = ()


class SpaceUpdated(Event):
    title: str | None = None
    state: str | None = None


class SpaceErased(Event):
    erased: tuple[str, ...]


class ProjectChanged(Event):
    pass


class AgentRegistered(Event):
    agent_id: str
    harness_id: str
    key: str
    name: str = ""
    lead: bool = False


class AgentUpdated(Event):
    agent_id: str
    name: str | None = None
    state: str | None = None


class AgentDeleted(Event):
    agent_id: str
    key: str = ""
    by: str = ""


class AgentAttached(Event):
    agent_id: str
    catch_up: Context = Field(default_factory=Context)


class AgentReleased(Event):
    agent_id: str
    by: str = ""
    reason: str = ""
    delete: bool = False


class MembershipAdded(Event):
    participant_id: str


class MembershipRemoved(Event):
    participant_id: str


class ForkAsked(Event):
    agent_id: str


class AgentAsked(Event):
    harness_id: str
    name: str


class RoleSet(Event):
    """`person.joined` or `role.changed`."""

    participant_id: str
    role: str = "guest"


class PersonRemoved(Event):
    participant_id: str


class HarnessTransferred(Event):
    harness_id: str
    to_owner_id: str = ""


class Participant(Tolerant):
    """Someone who shares a room with the harness, as an answer over HTTP lists them."""

    id: str = ""
    kind: str = ""
    display_name: str = ""
    role: str | None = None  # A person's, in the workspace.
    capabilities: tuple[str, ...] = ()  # A harness's.
    removed_at: str | None = None


class Harness(Tolerant):
    harness_id: str
    owner_id: str = ""


class Listed(Tolerant):
    """One of the harness's agents, in `hello` or in an answer over HTTP."""

    agent_id: str
    key: str
    name: str = ""
    lead: bool = False
    room: str | None = None


class Server(Tolerant):
    takes: tuple[str, ...] = ()  # What this release of Chips has, beyond the first.


class Hello(Event):
    workspace_id: str
    server: Server = Field(default_factory=Server)
    autonomy: int = 1
    policy: Policy = Field(default_factory=Policy)
    harnesses: tuple[Harness, ...] = Field(min_length=1)
    # Absent unless the person granted `agents`, which is the only way to learn that they did.
    agents: tuple[Listed, ...] | None = None


KINDS: Mapping[str, type[Event]] = {
    "message.new": Message,
    "message.overheard": Message,
    "message.post": Message,
    "approval.resolved": Decision,
    "question.answered": QuestionAnswered,
    "policy.updated": PolicyUpdated,
    "policy.workspace_updated": PolicyUpdated,
    "message.edited": Amended,
    "message.deleted": Amended,
    "run.steer": Steer,
    "run.cancel": Cancel,
    "run.requested": RunRequested,
    "lane.updated": LaneUpdated,
    "run.pause": Pause,
    "run.resume": Resume,
    "feedback": Feedback,
    "budget.warning": BudgetWarning,
    "exchange.set": ExchangeSet,
    "space.created": SpaceCreated,
    "space.updated": SpaceUpdated,
    "space.erased": SpaceErased,
    "project.changed": ProjectChanged,
    "agent.registered": AgentRegistered,
    "agent.updated": AgentUpdated,
    "agent.deleted": AgentDeleted,
    "agent.attached": AgentAttached,
    "agent.released": AgentReleased,
    "membership.added": MembershipAdded,
    "membership.removed": MembershipRemoved,
    "agent.fork": ForkAsked,
    "agent.asked": AgentAsked,
    "person.joined": RoleSet,
    "role.changed": RoleSet,
    "person.removed": PersonRemoved,
    "harness.transferred": HarnessTransferred,
}


def read(fields: Mapping[str, Any]) -> Event:
    """Raises ValueError for an event that lacks what makes it one of its type."""
    return KINDS.get(fields["type"], Event).model_validate(fields)
