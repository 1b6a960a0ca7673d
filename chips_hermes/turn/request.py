"""What a turn is to do."""

from typing import Literal

from chips_hermes.base.record import Record
from chips_hermes.chips.events import Message

CHAT = "chat"


class Request(Record):
    """What a turn is to do. It waits in its conversation's queue until the turn has ended.

    A "command" is no turn: it holds its place in the queue until its handler has answered.
    """

    turn: str  # The id of its run in Chips.
    at: float  # When it was said, by this machine's clock.
    goal: str
    kind: Literal["message", "words", "fresh", "heartbeat", "command"] = "words"
    message: Message | None = None
    words: str = ""  # For the model, before any message.
    origin: str = CHAT  # Who called for it: the room, or a feature by its name.
    session: str | None = None  # One of the caller's own, in place of the conversation's.
    asker: str = ""  # The person whom it is for, where no message says. `allow` holds for them.
    quiet: bool = False  # Its reply is not posted, and its files are not collected.
    earlier: tuple[Message, ...] = ()  # Answered together with `message`, the oldest first.
    first_at: float | None = None  # When the first of those was said.
    folded: tuple[str, ...] = ()  # The turns that this one has taken the place of.

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self.earlier, self.message) if self.message else self.earlier
