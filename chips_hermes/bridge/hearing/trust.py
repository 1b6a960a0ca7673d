"""Who may give an agent a turn, and so run commands as the user."""

from chips_hermes.bridge.hub import Hub
from chips_hermes.chips.events import Sender
from chips_hermes.chips.outgoing import Post
from chips_hermes.chips.text import one_line
from chips_hermes.config import ALL_BUT_GUESTS
from chips_hermes.store.records import Room

_REFUSAL = (
    "{name}, I run commands on someone's computer, so I take work only from these roles: {roles}. "
    'Ask one of them, or have your role added to "allow" in the bridge\'s config.'
)
_STRANGER = (
    "I could not take that answer, since Chips tells me a person's role only with a message. "
    "Write it as one."
)


def identify(hub: Hub, sender: Sender) -> Sender:
    """With their role in the workspace, which Chips gives with a message but not with a steer."""
    if sender.kind != "person":
        return sender
    fact = f"role:{sender.participant_id}"
    known = hub.store.facts.get(fact)
    if sender.workspace_role is None:
        role = "guest" if sender.role == "guest" else known
        return sender.model_copy(update={"workspace_role": role})
    if sender.workspace_role != known:
        hub.store.facts.set(fact, sender.workspace_role)
    return sender


def allows(hub: Hub, sender: Sender) -> bool:
    if sender.kind in ("agent", "harness"):
        return True
    if sender.workspace_role is None:
        return sender.kind == "person" and hub.launch.allow >= ALL_BUT_GUESTS
    return sender.workspace_role in hub.launch.allow


def admit(hub: Hub, room: Room, sender: Sender, *, sure: bool = False) -> bool:
    """Someone who is not allowed is told why, once in each room.

    `sure` is for an event that does not even say whether they are a guest.
    """
    stranger = sure and not sender.workspace_role and sender.participant_id != hub.roster.owner
    if allows(hub, sender) and not stranger:
        return True
    told = f"refused:{room.space}:{sender.participant_id}"
    if not hub.store.facts.get(told):
        hub.store.facts.set(told, True)
        name = one_line(sender.display_name).replace("@", "")
        words = _REFUSAL.format(name=name, roles=", ".join(sorted(hub.launch.allow)))
        words = _STRANGER if stranger else words
        hub.courier.send(
            room.id, Post(idempotency_key=f"{hub.roster.harness}:{told}"[:200], text=words)
        )
    return False
