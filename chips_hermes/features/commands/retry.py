"""`!retry`. Hermes's API cannot take a turn out of a session, so the first try stays in it."""

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.commands import Call, RoomCommands
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import events
from chips_hermes.chips.events import Message
from chips_hermes.errors import BridgeError
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn.request import CHAT, Request

_AGAIN = (
    "You are asked, with !retry, to do the last request again. It is repeated below. Give a new "
    "answer in place of any that you gave. What your tools did the first time has not been undone, "
    "so check before you repeat anything that changes something."
)


class LastRequest(Record):
    """What a conversation's newest turn was asked, by someone in its room."""

    conversation: str
    goal: str
    messages: tuple[Message, ...] = ()
    words: str = ""


LAST_REQUESTS = Schema("commands_last_requests", LastRequest)


class Retry:
    """Keeps each conversation's last request as it now stands, even one that Hermes never got."""

    def __init__(
        self, runtime: Runtime, authorization: Authorization, commands: RoomCommands
    ) -> None:
        self._authorization, self._commands = authorization, commands
        self._last = Table(runtime.db, LAST_REQUESTS)
        runtime.hooks.request_begun.add(self._remember)
        runtime.hooks.left.add(self._last.remove)  # So a room that is deleted leaves no words.

    async def retry(self, call: Call) -> Request:
        last = self._last.get(call.conversation)
        messages = tuple(filter(self._may_repeat, last.messages)) if last else ()
        if last is None or not (messages or last.words):
            raise BridgeError("There is nothing to retry here.", "Send a message.")
        words = "\n\n".join(filter(None, [_AGAIN, last.words]))
        again = {"goal": last.goal, "earlier": messages, "words": words}
        return call.request.model_copy(update=again)

    def on_amended(self, conversations: Conversations, event: events.Amended) -> None:
        for conversation in conversations.in_space(event.space_id):
            last = self._last.get(conversation.id)
            if last and any(each.message_id == event.message_id for each in last.messages):
                amended = (self._amended(message, event) for message in last.messages)
                last.messages, last.goal = tuple(filter(None, amended)), "Try again"
                self._last.put(conversation.id, last)

    def _remember(self, conversation: str, request: Request) -> None:
        if request.kind == "fresh":
            self._last.remove(conversation)
        elif request.origin == CHAT and not (request.words and request.message):
            # Less the room's news and notes, which the retry brings anew.
            messages = tuple(
                each.model_copy(
                    update={
                        "context": events.Context(files=each.context.files),
                        "room": events.RoomNote(members=each.room.members),
                    }
                )
                for each in request.messages
            )
            last = LastRequest(
                conversation=conversation, goal=request.goal, messages=messages, words=request.words
            )
            self._last.put(conversation, last)

    def _may_repeat(self, message: Message) -> bool:
        return not self._authorization.bars(message.sender.participant_id)

    def _amended(self, message: Message, event: events.Amended) -> Message | None:
        """Give a message as it is now, unless it is gone or has become a command."""
        if message.message_id != event.message_id:
            return message
        edited = message.model_copy(update={"text": event.text})
        gone = event.type != "message.edited" or self._commands.is_command(edited)
        return None if gone else edited
