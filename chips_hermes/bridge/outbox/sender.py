"""Delivers the outbox: in order for each room, rooms side by side, each event until it lands."""

import asyncio
import logging
from functools import partial

from chips_hermes.bridge.outbox.lanes import Lanes
from chips_hermes.bridge.outbox.outbox import Event, Outbox
from chips_hermes.bridge.outbox.uploads import Uploads
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import outgoing, text
from chips_hermes.chips.api import Away, Refused
from chips_hermes.chips.socket import Unanswered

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
_UPLOADS_AT_ONCE = 8  # Each holds a file open.


class OutboxSender:
    """Has one asyncio task for each conversation with events that wait."""

    def __init__(
        self, runtime: Runtime, chips: ChipsLink, outbox: Outbox, uploads: Uploads, lanes: Lanes
    ) -> None:
        self._runtime, self._clock, self._chips = runtime, runtime.clock, chips
        self._outbox, self._uploads, self._lanes = outbox, uploads, lanes
        self._busy: set[str] = set()
        self._uploading = asyncio.Semaphore(_UPLOADS_AT_ONCE)

    def start(self) -> None:
        """Send what is stored, and from now on all that is added."""
        self._outbox.on_stored = self._wake
        with self._runtime.failures.contain("Clearing out files that were never sent"):
            self._uploads.sweep()
        for conversation in self._outbox.conversations():
            self._wake(conversation)

    def landed(self, key: str) -> None:
        """Note that Chips has an event: it said so, or sent it back on the stream."""
        with self._runtime.db.transaction():
            if found := self._outbox.remove(key):
                self._uploads.note_sent(*found)
                self._runtime.db.once_committed(partial(self._chips.socket.settle, key))

    def _wake(self, conversation: str) -> None:
        if conversation not in self._busy:
            self._busy.add(conversation)
            self._runtime.background.spawn("Sending to a room", self._drain, conversation)

    async def _drain(self, conversation: str) -> None:
        hooks, changes = self._runtime.hooks, self._runtime.changes
        try:
            while True:
                await changes.until(conversation, lambda: not hooks.is_held(conversation))
                await self._chips.live.wait()
                if not (waiting := self._outbox.waiting(conversation, 1)):
                    return
                await self._deliver_or_drop(conversation, waiting[0])
        finally:
            self._busy.discard(conversation)

    async def _deliver_or_drop(self, conversation: str, event: Event) -> None:
        with self._runtime.failures.contain(f"Sending a {event['type']}") as attempt:
            if self._is_stale(conversation, event):
                self._outbox.remove(event["idempotency_key"])
            else:
                await self._deliver(conversation, event)
        if attempt.error is None:
            return
        if self._uploads.drop_all(conversation, event, "the bridge met a fault of its own."):
            self._outbox.rewrite(event)
        else:
            self._give_up(conversation, event, str(attempt.error))

    def _is_stale(self, conversation: str, event: Event) -> bool:
        if event["type"] == "run.status":
            later = self._outbox.waiting(conversation, _LOOK_AHEAD)[1:]
            return any(
                (other["type"], other.get("run_id")) == ("run.status", event.get("run_id"))
                for other in later
            )
        return "expires_at" in event and event["expires_at"] < self._clock.now()

    async def _deliver(self, conversation: str, event: Event) -> None:
        key, silences, refusals = event["idempotency_key"], 0, 0
        while self._outbox.holds(key):
            try:
                files = await self._upload(conversation, event)
                if self._outbox.holds(key):
                    await self._send(event, files)
            except Unanswered as silence:
                silences += 1
                if silences >= (_TRIES_FOR_WORDS if event["type"] in _WORDS_OF else _TRIES):
                    self._give_up(conversation, event, str(silence))
                await self._clock.sleep(silence.wait)
            except Away as error:
                await self._clock.sleep(error.wait or (1 if self._chips.live.is_set() else 0))
                return  # It may be stale by the time that Chips is back.
            except Refused as refusal:
                refusals += 1
                if self._outbox.holds(key):
                    self._on_refused(conversation, event, refusal, refusals)

    async def _send(self, event: Event, files: Event) -> None:
        placed = self._lanes.as_chips_knows(outgoing.on_the_wire(event, self._clock.now()))
        ack = await self._chips.socket.send(placed | files) if placed else {}
        with self._runtime.db.transaction():
            if event["type"] == "task":
                self._lanes.answered(event["task_id"], ack)
            self.landed(event["idempotency_key"])

    async def _upload(self, conversation: str, event: Event) -> Event:
        if not event.get("parcels"):
            return {}
        async with self._uploading:
            return await self._uploads.upload(conversation, event)

    def _on_refused(self, conversation: str, event: Event, refusal: Refused, times: int) -> None:
        with self._runtime.db.transaction():
            if self._make_plainer(conversation, event, refusal, times):
                log.info("Chips refused a %s, which is sent again: %s", event["type"], refusal)
                self._outbox.rewrite(event)
            else:
                self._give_up(conversation, event, str(refusal))

    def _make_plainer(self, conversation: str, event: Event, refusal: Refused, times: int) -> bool:
        """Change an event that must not be lost, so that Chips may take it."""
        if event["type"] == "message.post":
            if refusal.code == "stale_file" and event.get("parcels"):
                self._uploads.drop_stale(conversation, event, str(refusal))
                return True
            had_a_run = bool(event.pop("run_id", None))
            return had_a_run or self._uploads.drop_all(conversation, event, str(refusal))
        field = _WORDS_OF.get(event["type"])
        if field and times == 1:
            event[field] = text.clip(event[field], 1000)
            return True
        if event["type"] == "run.failed":  # The room is still owed an ending.
            event |= {"type": "message.post", "text": event.pop("error")}
            del event["run_id"], event["retryable"]
            return True
        return False

    def _give_up(self, conversation: str, event: Event, why: str) -> None:
        log.warning("Chips did not take a %s: %s", event["type"], why)
        with self._runtime.db.transaction():
            self._outbox.remove(event["idempotency_key"])
            self._runtime.hooks.undelivered.fire(conversation, event)
