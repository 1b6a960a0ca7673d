"""Listens to the socket. An event is stored together with the cursor, and only then acted on."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from chips_hermes.base.wire import is_too_deep
from chips_hermes.bridge.hearing import arrival, dial, pauses, placement, talk
from chips_hermes.bridge.hub import Hub
from chips_hermes.chips import events
from chips_hermes.errors import StateError

log = logging.getLogger(__name__)

_ROUTES: Mapping[type[events.Event], Callable[[Hub, Any], None]] = (
    talk.ROUTES | placement.ROUTES | pauses.ROUTES | {events.PolicyUpdated: dial.on_policy}
)


@contextmanager
def _surviving(kind: str) -> Iterator[None]:
    """One bad event must not block those behind it."""
    try:
        yield
    except StateError:
        raise
    except Exception as error:
        fault = not isinstance(error, ValueError)
        log.warning("A %s from Chips cannot be read.", kind, exc_info=fault)


class Intake:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._resumed = self._enrolled = False
        self._not_before: float | None = None

    def greeted(self, hello: events.Hello) -> int | None:
        hub, facts = self._hub, self._store.facts
        said_at = hello.ts.timestamp() if hello.ts else time.time()
        hub.skew = time.time() - said_at
        with self._store.transaction():
            first = arrival.meet(hub, hello)
            dial.on_hello(hub, hello)
            cursor: int | None = facts.get("cursor")
            if first and cursor is None:
                # Starting from now gives no `seq` to keep. If the socket drops before the first
                # event, all is replayed, and what is older than this hello is skipped.
                facts.set("not_before", said_at)
        self._not_before = facts.get("not_before")
        return cursor if first else cursor or 0

    def heard(self, batch: list[dict[str, Any]]) -> None:
        with self._store.transaction():
            cursor = None
            for fields in batch:
                if isinstance(key := fields.get("idempotency_key"), str):
                    self._hub.courier.landed(key)
                if isinstance(kind := fields.get("type"), str) and kind in events.KINDS:
                    if is_too_deep(fields):
                        log.warning("A %s from Chips is nested too deeply to be read.", kind)
                    else:
                        self._store.inbox.add(fields)
                if type(seq := fields.get("seq")) is int and 0 <= seq < 2**53:
                    cursor = seq
            if cursor is not None:
                self._store.facts.set("cursor", cursor)
        # A replay is acted on whole, so that a turn which was stopped meanwhile never starts.
        if self._hub.socket.live.is_set():
            self._drain()

    def caught_up(self) -> None:
        self.resume()
        self._drain()
        self._hub.report.connected()
        for hook in self._hub.hooks.connected:
            hook()
        if not self._enrolled:
            self._enrolled = True
            self._hub.spawn(arrival.enrol, self._hub)

    def told(self, frame: dict[str, Any]) -> None:
        if hear := self._hub.frames.get(frame["frame"]):
            with _surviving(frame["frame"]):
                hear(frame)

    def lost(self, reason: str) -> None:
        self._hub.report.lost(reason)

    def resume(self) -> None:
        """Carry on with all that is stored. Done once."""
        if not self._resumed:
            self._resumed, self._not_before = True, self._store.facts.get("not_before")
            self._hub.courier.resume()
            self._hub.turns.resume()
            self._hub.chores.resume()
            self._drain()

    def _drain(self) -> None:
        inbox = self._store.inbox
        while waiting := inbox.oldest(50):
            for entry, fields in waiting:
                with _surviving(fields["type"]), self._store.transaction():
                    inbox.remove(entry)
                    self._route(events.read(fields))
                    continue
                inbox.remove(entry)
        if self._not_before and self._hub.socket.live.is_set() and self._store.facts.get("cursor"):
            self._store.facts.set("not_before", None)
            self._not_before = None

    def _route(self, event: events.Event) -> None:
        if not (self._not_before and event.ts and event.ts.timestamp() < self._not_before):
            pauses.lift_if_a_person_acted(self._hub, event)
            _ROUTES[type(event)](self._hub, event)
