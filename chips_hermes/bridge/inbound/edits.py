"""A message that is edited or deleted counts as it is now, until Hermes is asked."""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.commands import RoomCommands
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.queue import FIRST
from chips_hermes.chips import events, ids
from chips_hermes.chips.events import Message
from chips_hermes.turn import folding
from chips_hermes.turn.request import Request

_DELETED = "This message was deleted before it was started."
_CHANGED = "This message was changed before it was started. I will take it as it is now."


class Edits:
    """Rewrites what waits. A question may become a command, and a command anything else."""

    def __init__(
        self, conversations: Conversations, turns: TurnDriver, commands: RoomCommands
    ) -> None:
        self._conversations, self._turns, self._commands = conversations, turns, commands

    def on_amended(self, event: events.Amended) -> None:
        turns = self._turns
        for conversation in (each.id for each in self._conversations.in_space(event.space_id)):
            for entry in turns.queue.about(conversation, event.message_id):
                if turns.can_change(conversation, entry):
                    self._amend(conversation, entry, event)

    def _amend(self, conversation: str, entry: int, event: events.Amended) -> None:
        turns, request = self._turns, self._turns.queue.request(entry)
        old = next(each for each in request.messages if each.message_id == event.message_id)
        new = None
        if event.type == "message.edited":
            edited = old.model_copy(update={"text": event.text})
            new = self._commands.request_for(edited, request.turn, request.at)
        current = turns.current(conversation)
        if current and current.entry == entry:
            self._amend_begun(conversation, entry, request, old, new)
        elif new is None:
            turns.withdraw(conversation, entry, _DELETED)
        elif self._commands.waits(new):
            turns.rewrite(conversation, entry, new)
        else:
            turns.queue.remove(entry)
            self._commands.answer_at_once(conversation, new)

    def _amend_begun(
        self, conversation: str, entry: int, request: Request, old: Message, new: Request | None
    ) -> None:
        """Change a turn that Chips shows already, and that still waits for Hermes."""
        # With words, its last message is a command that called for it, and it is all one request.
        called_for_it = bool(request.words) and old is request.message
        if new and new.message and new.kind == "message" and not called_for_it:
            messages = [new.message if each is old else each for each in request.messages]
            self._turns.rewrite(conversation, entry, folding.holding(request, messages))
            return
        if new:
            new.turn = ids.derive("run", request.turn, old.message_id, "edited")
            self._commands.submit(conversation, new, FIRST)
        others = [each for each in request.messages if each is not old]
        if others and not request.words:
            self._turns.rewrite(conversation, entry, folding.holding(request, others))
        else:
            self._turns.withdraw(conversation, entry, _CHANGED if new else _DELETED)
