"""Who may give an agent a turn, and so run commands as the user."""

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.chips.events import Sender
from chips_hermes.chips.text import one_line
from chips_hermes.config import ALL_BUT_GUESTS, ASKER
from chips_hermes.errors import BridgeError
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema, Table

REMOVED = "removed"  # In place of a role. Whoever comes back to a workspace is a new person there.
_REFUSAL = (
    "{name}, I run commands on someone's computer, so I take work only from these roles: {roles}. "
    'Ask one of them, or have your role added to "allow" in the bridge\'s config.'
)
_NOT_TAKEN = "I could not take that answer. "
_APPROVERS = {"owner": "my owner", ASKER: "whoever asked for the work"}
_STRANGER = "Chips has not told me your role yet. Write it as a message."


class Person(Record):
    role: str  # In the workspace.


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
        """Add a person's role in the workspace, which only a message comes with."""
        if sender.kind != "person":
            return sender
        if sender.workspace_role is not None:
            self.set_role(sender.participant_id, sender.workspace_role)
        known = self._people.get(sender.participant_id)
        guessed = "guest" if sender.role == "guest" else None
        return sender.model_copy(update={"workspace_role": known.role if known else guessed})

    def set_role(self, person: str, role: str) -> None:
        if self._people.unchecked(person).get("role") not in (role, REMOVED):
            self._people.put(person, Person(role=role))

    def forget_roles(self) -> None:
        for person in self._people.keys():  # noqa: SIM118
            self._people.remove(person)

    def knows(self, person: str) -> bool:
        return person in self._people

    def bars(self, person: str) -> bool:
        """Say whether a person's role is known, and is not one that may give work."""
        role = self._people.unchecked(person).get("role")
        return role is not None and role not in self._config.allow

    def allows(self, sender: Sender) -> bool:
        if sender.kind in ("agent", "harness"):
            return True
        if sender.workspace_role is None:
            return sender.kind == "person" and self._config.allow >= ALL_BUT_GUESTS
        return sender.workspace_role in self._config.allow

    def require_approver(self, sender: Sender, asker: str) -> None:
        """Raise BridgeError unless the config's `approvers` lets this person answer a card.

        There "owner" is the harness's owner, and `asker` is who asked for the work at issue.
        """
        person, approvers = sender.participant_id, self._config.approvers | {"owner"}
        role = self._people.unchecked(person).get("role")
        counts_as = {role} - {"owner", ASKER}
        if person == self._directory.harness.owner:
            counts_as.add("owner")
        if person == asker:
            counts_as.add(ASKER)
        if not (sender.kind == "person" and person and counts_as & approvers):
            who = " or ".join(_APPROVERS.get(each, f"any {each}") for each in sorted(approvers))
            raise BridgeError(
                f"Only {who} can do that.",
                'Ask them, or have your role added to "approvers" in the bridge\'s config.',
            )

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
            words = (_NOT_TAKEN if sure else "") + (_STRANGER if stranger else refusal)
            self._outbox.post(conversation.id, key, words)
        return False
