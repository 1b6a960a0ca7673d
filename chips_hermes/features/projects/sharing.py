"""Says when a clone's files may be read or changed.

An agent's lanes and workflow steps work in the clone of its chat in that room. The chat never waits
for them. They pull and push only while nothing else is at work there.
"""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.turn.state import Phase

_AFTER_A_RUN = (Phase.COLLECTING_FILES, Phase.READING_USAGE)
_IN_A_RUN = (Phase.ASKING, Phase.RUNNING)


class Sharing:
    """Looks at the turns of a room's own conversation, `chat`, and of those beside it."""

    def __init__(self, conversations: Conversations, turns: TurnDriver) -> None:
        self._conversations, self._turns = conversations, turns

    def may_pull(self, conversation: str) -> bool:
        chat = self._conversations.room_of(conversation)
        return conversation == chat or not any(phase in _IN_A_RUN for phase in self._phases(chat))

    def may_push(self, chat: str) -> bool:
        if turn := self._turns.current(chat):
            return turn.phase in _AFTER_A_RUN
        return not any(phase in _IN_A_RUN for phase in self._phases(chat))

    def is_idle(self, chat: str) -> bool:
        return not self._phases(chat)

    def _phases(self, chat: str) -> list[Phase]:
        sides = (side.id for side in self._conversations.sides_of(chat))
        return [turn.phase for turn in map(self._turns.current, (chat, *sides)) if turn]
