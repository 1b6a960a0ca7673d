"""One turn, as those who carry out its effects see it."""

import asyncio
from functools import cached_property
from typing import TypeVar

from chips_hermes.bridge.directory.records import Conversation, Conversations
from chips_hermes.bridge.directory.workplaces import AgentContext, Workplaces
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.turn.effects import Permit
from chips_hermes.turn.inputs import Input
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn

P = TypeVar("P", bound=Permit)


class TurnContext:
    """Reads a turn as it is now, and feeds it. It keeps its agent's context to the end."""

    def __init__(
        self,
        turns: TurnDriver,
        conversations: Conversations,
        workplaces: Workplaces,
        conversation: str,
        turn: str,
    ) -> None:
        self._turns, self._workplaces = turns, workplaces
        self.conversations = conversations
        self.conversation_id, self.id = conversation, turn
        self.steering = asyncio.Lock()  # Words must reach Hermes in the order they were said.

    @property
    def conversation(self) -> Conversation:
        return self.conversations[self.conversation_id]

    @property
    def turn(self) -> Turn:
        """Read the turn. Work for one that has ended stops here."""
        turn = self._turns.current(self.conversation_id)
        if turn is None or turn.id != self.id:
            raise asyncio.CancelledError
        return turn

    @property
    def request(self) -> Request:
        return self._turns.queue.request(self.turn.entry)

    @property
    def session(self) -> str:
        return self.turn.session or self.conversation.session

    @cached_property
    def agent(self) -> AgentContext:
        return self._workplaces.context(self.conversation_id)

    def feed(self, given: Input) -> None:
        self._turns.feed(self.conversation_id, given, self.id)

    def ask(self, permit: type[P], given: Input) -> P | None:
        """Ask the core for a permit. Act on it before the next await, or not at all."""
        transition = self._turns.feed(self.conversation_id, given, self.id)
        effects = transition.effects if transition else []
        return next((effect for effect in effects if isinstance(effect, permit)), None)
