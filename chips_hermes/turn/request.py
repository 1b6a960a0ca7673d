"""What a turn is to do."""

from typing import Literal

from chips_hermes.base.record import Record
from chips_hermes.chips.events import Message

CHAT = "chat"


class Request(Record):
    """What a turn is to do. It waits in its conversation's queue until the turn has ended."""

    turn: str  # The id of its run in Chips.
    at: float  # When it was said, by this machine's clock.
    goal: str
    kind: Literal["message", "words", "fresh", "heartbeat"] = "words"
    message: Message | None = None
    words: str = ""  # For the model, when there is no message.
    origin: str = CHAT  # Who called for it: the room, or a feature by its name.
    session: str | None = None  # One of the caller's own, in place of the conversation's.
