"""A message that is edited or deleted counts as it is now, until Hermes is asked."""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.commands import RoomCommands
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.queue import FIRST
from chips_hermes.chips import events, ids
from chips_hermes.chips.events import Message
from chips_hermes.turn import folding
from chips_hermes.turn.request import Request

_DELETED = "This message was deleted before it was started."
_CHANGED = "This message was changed before it was started. I will take it as it is now."


class AmendLater(Task):
    """An edit or a delete that came while Hermes was being asked, and may yet turn it away."""

    kind = "inbound.amend"
    work = "Taking in an edit"
    conversation: str
    event: events.Amended


class Edits:
    """Rewrites what waits. A question may become a command, and a command anything else."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        turns: TurnDriver,
        commands: RoomCommands,
    ) -> None:
        self._db, self._tasks, self._changes = runtime.db, runtime.tasks, runtime.changes
        self._conversations, self._turns, self._commands = conversations, turns, commands
        runtime.tasks.register(AmendLater, self._amend_later)
        runtime.hooks.before_run.append(self._before_run)

    def on_amended(self, event: events.Amended) -> None:
        turns = self._turns
        for conversation in (each.id for each in self._conversations.in_space(event.space_id)):
            if not (entries := turns.queue.about(conversation, event.message_id)):
                continue
            turn, subject = turns.current(conversation), _subject(conversation)
            in_doubt = turns.is_being_asked(conversation) or self._tasks.pending(subject)
            if turn and turn.entry in entries and in_doubt:
                self._tasks.add(AmendLater(conversation=conversation, event=event), subject)
            else:
                self._amend_all(conversation, event)

    async def _amend_later(self, task: AmendLater) -> None:
        key = task.conversation
        await self._changes.until(key, lambda: not self._turns.is_being_asked(key))
        with self._db.transaction():
            self._amend_all(key, task.event)

    async def _before_run(self, conversation: str) -> dict[str, object]:
        """Keep Hermes from being asked again before those edits are in."""
        subject = _subject(conversation)
        await self._changes.until(subject, lambda: not self._tasks.pending(subject))
        return {}

    def _amend_all(self, conversation: str, event: events.Amended) -> None:
        for entry in self._turns.queue.about(conversation, event.message_id):
            if self._turns.can_change(conversation, entry):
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


def _subject(conversation: str) -> str:
    return f"edits:{conversation}"
