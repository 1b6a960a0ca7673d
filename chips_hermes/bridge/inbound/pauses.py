"""A room whose agents Chips has paused, where the bridge starts no turn of its own."""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.chips import events

_PAUSED = (
    "Spending has reached its ceiling, so the agents here were paused until a person acts. "
    "Keep further work short, and hand none to other agents unless a person asks."
)
# Chips lifts a pause when a person does one of these, or writes, and sends no word of it.
_ACTS = (
    events.Cancel,
    events.Decision,
    events.Feedback,
    events.MembershipAdded,
    events.MembershipRemoved,
    events.QuestionAnswered,
    events.Steer,
)


class Pauses:
    """Keeps each conversation's `paused` as Chips has it."""

    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations

    def listen(self, router: Router) -> None:
        router.on(events.BudgetWarning, self._on_budget)
        router.on(events.ExchangeSet, self._on_exchange)
        router.on(events.Message, self._on_message)
        for act in _ACTS:
            router.on(act, self._on_act)

    def _on_budget(self, warning: events.BudgetWarning) -> None:
        if warning.action == "pause":
            self._set(warning.space_id, paused=True)
            for conversation in self._conversations.in_space(warning.space_id):
                self._conversations.add_note(conversation.id, _PAUSED)

    def _on_exchange(self, event: events.ExchangeSet) -> None:
        self._set(event.space_id, paused=event.state == "paused")

    def _on_message(self, message: events.Message) -> None:
        if message.type != "message.post" and message.sender.kind == "person":
            self._set(message.space_id, paused=False)

    def _on_act(self, event: events.Event) -> None:
        if event.actor.kind == "person":
            self._set(event.space_id, paused=False)

    def _set(self, space: str, *, paused: bool) -> None:
        for conversation in self._conversations.in_space(space):
            if conversation.paused != paused:
                conversation.paused = paused
                self._conversations.save(conversation)
