"""Says something in a promise's room, as its agent and to whoever asked."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.made_files import Maker
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import Outgoing, Post
from chips_hermes.features.reminders import wording
from chips_hermes.features.reminders.store import Promise, Promises
from chips_hermes.turn import replies
from chips_hermes.turn.replies import Reply
from chips_hermes.turn.state import Phase

_NOTES_KEPT = 10


class Poster:
    """Stores what a promise has to say together with the promise as it then is, or neither."""

    def __init__(
        self,
        runtime: Runtime,
        promises: Promises,
        conversations: Conversations,
        workplaces: Workplaces,
        outbox: Outbox,
        files: FileCollector,
        turns: TurnDriver,
    ) -> None:
        self._db, self._promises, self._conversations = runtime.db, promises, conversations
        self._workplaces, self._outbox, self._files, self._turns = workplaces, outbox, files, turns

    def can_hear(self, promise: Promise) -> bool:
        return self._conversations.address(promise.conversation) is not None

    def listener(self, promise: Promise) -> wording.Listener:
        conversation = self._conversations.get(promise.conversation)
        for member in conversation.members if conversation else ():
            if member.participant_id == promise.asker:
                handle = f"@{member.handle.removeprefix('@')}" if member.handle else ""
                return wording.Listener(handle, _zone(member.time_zone))
        return wording.Listener()

    async def say(
        self,
        promise: Promise,
        said: Mapping[str, str],
        *,
        kept: bool = False,
        makers: Mapping[str, Maker] | None = None,
    ) -> None:
        """Post each text, and tell the model of it. A text and its maker are named by its cause."""
        posts: list[Outgoing] = []
        refusals: list[str] = []
        for cause, text in said.items():
            key = ids.derive("later", promise.key, cause)
            reply = await self._prepare(promise, text, key, (makers or {}).get(cause))
            refusals += reply.refusals
            posts += [
                Post(idempotency_key=f"{key}:reply:0:{number}", text=words, parcels=files)
                for number, (words, files) in enumerate(reply.messages())
            ]
        with self._db.transaction():
            if self.send(promise, posts, kept=kept):
                for text in said.values():
                    self._make_room_for_a_note(promise.conversation)
                    self._conversations.add_note(promise.conversation, wording.note(text))
                if refusals:
                    self._conversations.add_note(promise.conversation, replies.note_on(refusals))

    def send(self, promise: Promise, events: list[Outgoing], *, kept: bool) -> bool:
        """Store events, unless the promise's room has gone meanwhile. Say whether."""
        with self._db.transaction():
            stands = self.can_hear(promise) and self._promises.save(promise, kept=kept)
            if stands:
                self._outbox.send(promise.conversation, *events)
        return stands

    async def _prepare(self, promise: Promise, text: str, name: str, maker: Maker | None) -> Reply:
        if replies.is_plain(text):
            return replies.compose(text)
        if promise.conversation not in self._conversations:
            return Reply()
        agent = self._workplaces.context(promise.conversation)
        return await self._files.prepare(promise.conversation, agent, text, name, maker)

    def _make_room_for_a_note(self, conversation_id: str) -> None:
        """Drop the oldest, so a frequent job neither hides its newest nor crowds out others."""
        turn = self._turns.current(conversation_id)
        if turn and turn.phase is Phase.ASKING:  # It has counted the notes that it is telling.
            return
        with self._conversations.changing(conversation_id) as conversation:
            ours = [note for note in conversation.notes if note.startswith(wording.NOTE)]
            for note in ours[: 1 - _NOTES_KEPT]:
                conversation.notes.remove(note)


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        return UTC
