"""A room whose agents Chips has paused, where the bridge starts no turn of its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

from chips_hermes.bridge.hub import Hub
from chips_hermes.chips import events

_PAUSED = (
    "Spending has reached its ceiling, so the agents here were paused until a person acts. "
    "Keep further work short, and hand none to other agents unless a person asks."
)
_ACTS = (
    events.Cancel,
    events.Decision,
    events.Feedback,
    events.MembershipAdded,
    events.MembershipRemoved,
    events.QuestionAnswered,
    events.Steer,
)


def on_budget(hub: Hub, warning: events.BudgetWarning) -> None:
    if warning.action == "pause":
        _set(hub, warning.space_id, True)
        for room in hub.store.rooms.in_space(warning.space_id):
            hub.turns.note(room.id, _PAUSED)


def on_exchange(hub: Hub, event: events.ExchangeSet) -> None:
    _set(hub, event.space_id, event.state == "paused")


def lift_if_a_person_acted(hub: Hub, event: events.Event) -> None:
    """Chips lifts a pause then, and sends no word of it."""
    if isinstance(event, events.Message):
        acted = event.type != "message.post" and event.sender.kind == "person"
    else:
        acted = isinstance(event, _ACTS) and event.actor.kind == "person"
    if acted:
        _set(hub, event.space_id, False)


def _set(hub: Hub, space: str, paused: bool) -> None:
    for room in hub.store.rooms.in_space(space):
        if room.paused != paused:
            room.paused = paused
            hub.store.rooms.save(room)
            hub.store.once_committed(partial(hub.changed, room.id))


ROUTES: dict[type[events.Event], Callable[[Hub, Any], None]] = {
    events.BudgetWarning: on_budget,
    events.ExchangeSet: on_exchange,
}
