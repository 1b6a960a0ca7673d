"""Delivers the outbox: in order for each room, rooms side by side, each event until it lands."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import TYPE_CHECKING

from chips_hermes.bridge import parcels
from chips_hermes.bridge.parcels import Event
from chips_hermes.chips import outgoing, text
from chips_hermes.chips.api import Away, Refused
from chips_hermes.chips.socket import Unanswered
from chips_hermes.errors import Revoked, StateError
from chips_hermes.turn.happenings import Decided, Replied

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

# How often Chips may leave an event unanswered before it counts as refused.
_TRIES, _TRIES_FOR_WORDS = 5, 100
_WORDS_OF = {
    "run.started": "goal",
    "message.post": "text",
    "run.completed": "summary",
    "run.failed": "error",
}
_LOOK_AHEAD = 20


class Courier:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store, self._outbox = hub, hub.store, hub.store.outbox
        self._busy: set[str] = set()
        self.spool = hub.launch.paths.state / "outgoing"

    def send(self, room: str, *events: outgoing.Outgoing) -> None:
        """Store events for a room. Chips takes none from an agent that has left it."""
        record = self._store.rooms.get(room) if events else None
        if record is None or not record.present:
            return
        actor = self._hub.roster.actor(record)
        address = {"space_id": record.space} | ({"actor": actor} if actor else {})
        for event in events:
            fields = event.model_dump(mode="json", exclude_none=True) | address
            self._outbox.add(room, event.idempotency_key, fields)
        self._store.once_committed(lambda: self._wake(room))

    def resume(self) -> None:
        rooms = self._outbox.rooms()
        parcels.sweep(self.spool, (e.body for room in rooms for e in self._outbox.waiting(room)))
        for room in rooms:
            self._wake(room)

    def landed(self, key: str) -> None:
        """Chips has the event: it said so, or sent it back on the stream."""
        with self._store.transaction():
            if found := self._outbox.remove(key):
                parcels.sent(self._store, *found)
                self._store.once_committed(lambda: self._hub.socket.settle(key))

    def withdraw(self, room: str, run: str | None = None) -> None:
        """Drop what Chips would refuse: of a run that it has ended, or of the whole room."""
        for _, event in self._outbox.waiting(room):
            ended = event.get("run_id") == run and event["type"] not in outgoing.AFTER_THE_END
            if run is None or ended:
                self._drop(event)

    def _drop(self, event: Event) -> None:
        self._outbox.remove(event["idempotency_key"])
        self._store.once_committed(lambda: parcels.discard(event))

    def _wake(self, room: str) -> None:
        if room not in self._busy:
            self._busy.add(room)
            self._hub.spawn(self._drain, room)

    async def _drain(self, room: str) -> None:
        try:
            while True:
                # Before its claim, a run would be the harness's, and outlast its agent's leaving.
                await self._hub.until(room, lambda: not self._hub.roster.awaits_claim(room))
                await self._hub.socket.live.wait()
                if not (waiting := self._outbox.waiting(room, 1)):
                    return
                if self._is_stale(room, event := waiting[0].body):
                    self._drop(event)
                else:
                    await self._deliver_or_drop(room, event)
        finally:
            self._busy.discard(room)

    async def _deliver_or_drop(self, room: str, event: Event) -> None:
        try:
            await self._deliver(room, event)
        except (StateError, Revoked):
            raise
        except Exception:  # A stored event would bring the bridge down at every start.
            log.exception("A %s could not be sent.", event["type"])
            if parcels.drop_all(event, "the bridge met a fault of its own."):
                self._outbox.rewrite(event["idempotency_key"], event)
            else:
                self._give_up(room, event, "The bridge met a fault of its own.")

    def _is_stale(self, room: str, event: Event) -> bool:
        if event["type"] == "run.status":
            later = self._outbox.waiting(room, _LOOK_AHEAD)[1:]
            return any(each.body["type"] == "run.status" for each in later)
        return bool(event.get("expires_at", time.time() + 1) < time.time())

    async def _deliver(self, room: str, event: Event) -> None:
        key, silences, refusals = event["idempotency_key"], 0, 0
        while self._outbox.holds(key):
            try:
                files = await parcels.upload(self._hub, room, event)
                if self._outbox.holds(key):
                    await self._hub.socket.send(outgoing.on_the_wire(event, time.time()) | files)
                    self.landed(key)
            except Unanswered as silence:
                silences += 1
                if silences >= (_TRIES_FOR_WORDS if event["type"] in _WORDS_OF else _TRIES):
                    self._give_up(room, event, str(silence))
                await asyncio.sleep(silence.wait)
            except Away as error:
                await asyncio.sleep(error.wait or (1 if self._hub.socket.live.is_set() else 0))
                return  # It may be stale by the time that Chips is back.
            except Refused as refusal:
                refusals += 1
                if not self._outbox.holds(key):
                    return
                with self._store.transaction():
                    if self._amend(room, event, refusal, refusals):
                        log.info(
                            "Chips refused a %s, which is sent again: %s", event["type"], refusal
                        )
                        self._outbox.rewrite(key, event)
                    else:
                        self._give_up(room, event, str(refusal))

    def _amend(self, room: str, event: Event, refusal: Refused, refusals: int) -> bool:
        """Make an event that must not be lost plainer, so that Chips may take it."""
        if event["type"] == "message.post":
            if refusal.code == "stale_file" and event.get("parcels"):
                parcels.drop_stale(self._hub, room, event, str(refusal))
                return True
            return bool(event.pop("run_id", None)) or parcels.drop_all(event, str(refusal))
        field = _WORDS_OF.get(event["type"])
        if field and refusals == 1:
            event[field] = text.clip(event[field], 1000)
            return True
        if event["type"] == "run.failed":  # The room is still owed an ending.
            event |= {"type": "message.post", "text": event.pop("error")}
            del event["run_id"], event["retryable"]
            return True
        return False

    def _give_up(self, room: str, event: Event, why: str) -> None:
        log.warning("Chips did not take a %s: %s", event["type"], why)
        with self._store.transaction():
            self._drop(event)
            if event["type"] == "approval.request":
                self._hub.turns.feed(room, Decided(event["approval_id"], "denied"), event["run_id"])
            elif event["type"] == "question.ask":
                self._hub.turns.feed(room, Replied(event["ask_id"]), event["run_id"])
