"""Who may give an agent a turn, and so run commands as the user."""

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.chips.events import Sender
from chips_hermes.chips.text import one_line
from chips_hermes.config import ALL_BUT_GUESTS
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema, Table

_REFUSAL = (
    "{name}, I run commands on someone's computer, so I take work only from these roles: {roles}. "
    'Ask one of them, or have your role added to "allow" in the bridge\'s config.'
)
_STRANGER = (
    "I could not take that answer, since Chips tells me a person's role only with a message. "
    "Write it as one."
)


class Person(Record):
    role: str  # In the workspace, as of their last message.


class Refusal(Record):
    """Says that a person has been told, in one room, why they are not answered."""


PEOPLE = Schema("people", Person)
REFUSALS = Schema("refusals", Refusal)


class Authorization:
    """Applies the config's `allow`. Every way to give an agent work goes through `admit`."""

    def __init__(
        self, db: Database, config: RuntimeConfig, directory: Directory, outbox: Outbox
    ) -> None:
        self._config, self._directory, self._outbox = config, directory, outbox
        self._people, self._refusals = Table(db, PEOPLE), Table(db, REFUSALS)

    def identify(self, sender: Sender) -> Sender:
        """Add a person's role in the workspace, which Chips gives only with a message."""
        if sender.kind != "person":
            return sender
        if sender.workspace_role is not None:
            if self._people.unchecked(sender.participant_id).get("role") != sender.workspace_role:
                self._people.put(sender.participant_id, Person(role=sender.workspace_role))
            return sender
        known = self._people.get(sender.participant_id)
        role = "guest" if sender.role == "guest" else known and known.role
        return sender.model_copy(update={"workspace_role": role})

    def allows(self, sender: Sender) -> bool:
        if sender.kind in ("agent", "harness"):
            return True
        if sender.workspace_role is None:
            return sender.kind == "person" and self._config.allow >= ALL_BUT_GUESTS
        return sender.workspace_role in self._config.allow

    def admit(self, conversation: Conversation, sender: Sender, *, sure: bool = False) -> bool:
        """Say whether someone may give work. One who may not is told why, once in each room.

        `sure` is for an event that does not even say whether they are a guest.
        """
        harness = self._directory.harness
        stranger = sure and not sender.workspace_role and sender.participant_id != harness.owner
        if self.allows(sender) and not stranger:
            return True
        told = f"{conversation.space}:{sender.participant_id}"
        if told not in self._refusals:
            self._refusals.put(told, Refusal())
            name = one_line(sender.display_name).replace("@", "")
            refusal = _REFUSAL.format(name=name, roles=", ".join(sorted(self._config.allow)))
            key = f"{harness.id}:refused:{told}"[:200]
            self._outbox.post(conversation.id, key, _STRANGER if stranger else refusal)
        return False
