"""What this feature stores."""

from chips_hermes.base.record import Record
from chips_hermes.chips.events import RunRequested
from chips_hermes.hermes.events import Spent, SubagentDone
from chips_hermes.store.table import Schema
from chips_hermes.turn.state import Turn

ORIGIN = "lanes"


class Subagent(Record):
    """A sub-agent whose lane is open, by the id of its session in Hermes."""

    conversation: str
    session: str
    lead: str  # The turn that started it.
    shown: Turn  # Holds the lane's steps. Its id is the lane's local run id.
    told: bool  # The plugin tells of its steps and its cost. Otherwise its session is read.
    metered: Spent | None = None  # The cost that the plugin has told, if it told of the start.
    stream_id: str = ""
    done: SubagentDone | None = None
    calls_seen: int = 0  # Of the model, at the last look at its session.
    moved_at: float = 0


class Contact(Record):
    """An agent that another has called, by the `session` that the caller was given."""

    conversation: str  # The caller's.
    agent: str
    name: str
    is_ours: bool
    chain: list[str]  # Each agent that waits for it, the first caller first.
    first_task: str
    space: str = ""  # Where an agent of ours has its side conversation.


class Ending(Record):
    answer: str = ""
    error: str = ""
    steps: list[str] | None = None  # None for another harness's agent, whose steps Chips has.


class Delegation(Record):
    """One call of `agent_run` or `agent_resume`, by its lane's id, until its turn has ended."""

    conversation: str
    lane: str
    turn: str
    contact: str
    run: str = ""  # The called agent's turn, if that is ours.
    ending: Ending | None = None


class Offer(Record):
    """A task from another harness, by its run, while Chips is asked for its person's role."""

    requested: RunRequested


SUBAGENTS = Schema("lanes_subagents", Subagent, indexed=("lead",))
CONTACTS = Schema("lanes_contacts", Contact)
DELEGATIONS = Schema("lanes_calls", Delegation, indexed=("turn", "run"))
OFFERS = Schema("lanes_offers", Offer)
TABLES = (SUBAGENTS, CONTACTS, DELEGATIONS, OFFERS)
