"""What the bridge stores of its harness, its agents and their conversations."""

from typing import Any, NamedTuple

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.chips.events import Context, Member
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema, Table

_NOTES_KEPT = 50
_RULES_KEPT = 200


class Harness(Record):
    """The bridge, as Chips knows it."""

    id: str = ""
    owner: str = ""
    # Without the `agents` capability the harness speaks as itself, under its own id.
    has_agents: bool = False
    knows_roles: bool = False  # Chips has been asked for people's roles.
    owes_hello: str | None = None  # The room in which Main has yet to greet people.


class InheritedModel(Record):
    """The model that was picked for an agent while the Node bridge ran it."""

    name: str
    in_place_of: str | None = None  # The config's at the takeover. A change of that ends the pick.


class Agent(Record):
    """One of the harness's agents in Chips."""

    key: str
    id: str | None = None  # None until Chips has registered it.
    name: str = ""
    origin: str | None = None  # The configured agent that it is, or copies. None for a new one.
    is_copy: bool = False
    lead: bool = False
    deleted: bool = False  # Chips no longer has it, and it is kept until Hermes is tidied.
    profile: str | None = None  # The name of that agent's profile.
    folder: str | None = None  # Under `folders`. Chosen once, so that a rename leaves it alone.
    space: str | None = None  # The room it is in, or else the last it had.
    seed: str | None = None  # The session that its first conversation takes, as a copy's does.
    seed_note: str | None = None
    model: InheritedModel | None = None


class Reading(Record):
    """How full a session's context window was, at a call of the model."""

    used: int
    at: float
    limit: int | None = None
    model: str | None = None
    session: str = ""
    summary: str | None = None  # A digest of the newest compaction's summary.


class Compaction(Record):
    at: float
    before: int | None = None
    after: int


class Conversation(Record):
    """One agent in one room. A side one has its own session and queue, beside that."""

    id: str
    agent: str
    space: str  # Chips's id for the room.
    session: str
    former: list[str] = Field(default_factory=list)  # Other sessions, which a delete covers too.
    folder: str | None = None  # An absolute path, where it does not work in its agent's folder.
    beside: str | None = None  # For a side conversation, the room's own.
    profile: str | None = None  # A side one's, in place of its agent's. So is `model`.
    model: str | None = None
    yields: bool = False  # Its turns leave a place on the gateway for people's messages.
    callers: list[str] = Field(default_factory=list)  # Other rooms whose guards hold here too.
    present: bool = True
    forked: bool = False  # Copied since its last run.
    paused: bool = False
    notes: list[str] = Field(default_factory=list)  # For the model, at its next run.
    catch_up: Context | None = None
    rules: str = ""  # The room's, as Chips last gave them.
    allowed: list[str] = Field(default_factory=list)  # Standing yeses that end with the session.
    allowed_for_good: list[str] = Field(default_factory=list)
    allowed_once: tuple[str, str] | None = None  # The rule and the command that `!allow` takes.
    allowed_once_for: str = ""  # Who asked for the work that ran it.
    wanted: list[str] = Field(default_factory=list)  # Room files to fetch for the next turn.
    dropped: int = 0  # How much of the history the room was last told is left out.
    billed: dict[str, Any] | None = None  # The session's totals when usage was last sent.
    reading: Reading | None = None
    compactions: list[Compaction] = Field(default_factory=list)
    members: tuple[Member, ...] = ()
    asker: str = ""  # The person who spoke last.

    def allow(self, rule: str, *, for_good: bool) -> None:
        """Keep a standing yes. Past their number, the oldest is asked about again."""
        rules = self.allowed_for_good if for_good else self.allowed
        rules[:] = [*(kept for kept in rules if kept != rule), rule][-_RULES_KEPT:]

    def allows(self, rule: str | None) -> bool:
        return rule in self.allowed or rule in self.allowed_for_good

    def move_to(self, lineage: list[str]) -> None:
        """Carry on in the last of these sessions."""
        every = dict.fromkeys([*self.former, self.session, *lineage])
        self.session = lineage[-1]
        self.former = [session for session in every if session != self.session]


HARNESS = Schema("harness", Harness)
AGENTS = Schema("agents", Agent, indexed=("id",))
CONVERSATIONS = Schema("conversations", Conversation, indexed=("space", "agent", "beside"))


class Agents(Table[Agent]):
    """The agents, by their keys in Chips."""

    def __init__(self, db: Database) -> None:
        super().__init__(db, AGENTS)

    def by_id(self, agent: str | None) -> Agent | None:
        return next(iter(self.where("id", agent or "")), None)

    def save(self, agent: Agent) -> None:
        """Store an agent, in place of any that had its id under another key."""
        if (earlier := self.by_id(agent.id)) and earlier.key != agent.key:
            self.remove(earlier.key)
        self.put(agent.key, agent)


class Address(NamedTuple):
    """Whose an event is, and for which room."""

    agent: str
    space: str


class Conversations(Table[Conversation]):
    """The conversations, by their ids. Only `sides_of` lists side ones."""

    def __init__(self, db: Database) -> None:
        super().__init__(db, CONVERSATIONS)

    def in_space(self, space: str) -> list[Conversation]:
        return self.where("space", space, unset="beside")

    def of_agent(self, agent: str | None) -> list[Conversation]:
        return self.where("agent", agent or "", unset="beside")

    def sides_of(self, conversation: str) -> list[Conversation]:
        return self.where("beside", conversation)

    def room_of(self, conversation: str) -> str:
        """Give the room's own conversation for a side one, and any other as it is."""
        return str(self.unchecked(conversation).get("beside") or conversation)

    def with_room(self, conversation: Conversation) -> list[Conversation]:
        """List a conversation and, if it is a side one, its room's own."""
        room = self.get(conversation.beside) if conversation.beside else None
        return [conversation, room] if room else [conversation]

    def save(self, conversation: Conversation) -> None:
        self.put(conversation.id, conversation)

    def address(self, conversation: str) -> Address | None:
        """Say where a conversation's events go, or None if its agent has left.

        This works for a record that cannot be read too, so that its room can be told of that.
        """
        match self.unchecked(conversation):
            case {"present": False}:
                return None
            case {"agent": str(agent), "space": str(space)}:
                return Address(agent, space)
        return None

    def add_note(self, conversation: str, text: str) -> None:
        """Have the model told something at the conversation's next run."""
        with self.changing(conversation) as record:
            if text not in record.notes and len(record.notes) < _NOTES_KEPT:
                record.notes.append(text)
