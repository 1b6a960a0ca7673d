"""Gives each of Chips's events and frames to the handlers that asked for its kind."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import events, ids
from chips_hermes.errors import BridgeError

log = logging.getLogger(__name__)
E = TypeVar("E", bound=events.Event)
Frame = dict[str, Any]


class KeptEvent(Task):
    """An event whose handler failed. It is never acted on again, since its room was told."""

    kind = "inbound.event"
    work = "Acting on an event from Chips"
    event: dict[str, Any]


def kept_under(space: str) -> str:
    """Give the subject under which a room's failed events are kept."""
    return f"events:{space}"


@dataclass(frozen=True)
class _Route:
    handle: Callable[[Any], None]
    failed: Callable[[Any, BridgeError], None]


class Router:
    """Calls an event's handlers in the order in which they were added: the features' first."""

    def __init__(self, runtime: Runtime, conversations: Conversations, outbox: Outbox) -> None:
        self._runtime, self._conversations, self._outbox = runtime, conversations, outbox
        self._routes: dict[type[events.Event], list[_Route]] = defaultdict(list)
        self._frames: dict[str, Callable[[Frame], None]] = {}
        self.accepts: list[str] = []  # For the socket's hello.
        self.translate: Callable[[events.Event], events.Event] = lambda event: event

    def on(
        self,
        kind: type[E],
        handle: Callable[[E], None],
        failed: Callable[[E, BridgeError], None] | None = None,
    ) -> None:
        """Add a handler, which is a plain function. If it raises, only its own changes are undone.

        The event is then kept, and `failed` tells the room, by default in a message.
        """
        self._routes[kind].append(_Route(handle, failed or self._tell_room))

    def on_frame(self, accepts: str, frame: str, handle: Callable[[Frame], None]) -> None:
        """Add the handler of a frame that is no event. `accepts` is Chips's word for wanting it."""
        self._frames[frame] = handle
        if accepts not in self.accepts:
            self.accepts.append(accepts)

    def route(self, event: events.Event, fields: dict[str, Any] | None = None) -> None:
        """Act on an event. `fields` is the whole of it as it arrived."""
        db, failures = self._runtime.db, self._runtime.failures
        work, event = f"Acting on a {event.type} from Chips", self.translate(event)
        for route in self._routes[type(event)]:
            with failures.attempt(work) as attempt, db.savepoint():
                route.handle(event)
            if attempt.error:
                kept = KeptEvent(event=fields or event.model_dump(mode="json", by_alias=True))
                failures.keep(kept, kept_under(event.space_id), work, attempt.error)
                with failures.attempt("Telling a room of a failure"), db.savepoint():
                    route.failed(event, attempt.error)

    def route_frame(self, frame: Frame) -> None:
        if handle := self._frames.get(frame["frame"]):
            with self._runtime.failures.change(f"Acting on a {frame['frame']} from Chips"):
                handle(frame)

    def _tell_room(self, event: events.Event, error: BridgeError) -> None:
        present = (each for each in self._conversations.in_space(event.space_id) if each.present)
        if conversation := next(present, None):
            words = f"I could not act on what was just done here ({event.type}). {error}"
            self._outbox.post(conversation.id, ids.derive("fault", event.id), words)
