"""The events that wait for Chips, in order for each conversation."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from chips_hermes.bridge.directory.directory import Directory, conversation_id
from chips_hermes.bridge.directory.records import Address
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.chips.outgoing import AFTER_THE_END, Outgoing, Post, Usage
from chips_hermes.store.database import Database

Event = dict[str, Any]


class Outbox:
    """The table `outbox`. Storing an event again, under the same key, changes nothing."""

    def __init__(self, db: Database, directory: Directory, spool: Spool) -> None:
        self._db, self._directory, self._spool = db, directory, spool
        self.on_stored: Callable[[str], None] = lambda _: None  # Set by the sender.
        self.on_cost: Callable[[Usage], None] = lambda _: None

    def send(self, conversation: str, *events: Outgoing) -> None:
        """Store events for a conversation's room. Chips takes none from an agent that has left."""
        for event in events:
            if isinstance(event, Usage) and not self.holds(event.idempotency_key):
                self.on_cost(event)
        if events and (address := self._directory.conversations.address(conversation)):
            # A side conversation's keep their order among the room's, as a lane's lead needs.
            self._store(self._directory.conversations.room_of(conversation), address, events)

    def send_as(self, address: Address, *events: Outgoing) -> None:
        """Store events for a room in which the agent may have no conversation."""
        self._store(conversation_id(*address), address, events)

    def post(self, conversation: str, key: str, text: str) -> None:
        self.send(conversation, Post(idempotency_key=key, text=text))

    def withdraw(self, conversation: str, run: str | None = None) -> None:
        """Drop what Chips would refuse: of a run that it has ended, or of the whole room."""
        for event in self.waiting(self._directory.conversations.room_of(conversation)):
            if run is None or (event.get("run_id") == run and event["type"] not in AFTER_THE_END):
                self.remove(event["idempotency_key"])

    def waiting(self, conversation: str, count: int = -1) -> list[Event]:
        query = "SELECT body FROM outbox WHERE conversation = ? ORDER BY id LIMIT ?"
        return [json.loads(body) for (body,) in self._db.rows(query, conversation, count)]

    def conversations(self) -> list[str]:
        return [found for (found,) in self._db.rows("SELECT DISTINCT conversation FROM outbox")]

    def holds(self, key: str) -> bool:
        return self._db.value("SELECT 1 FROM outbox WHERE key = ?", key) is not None

    def rewrite(self, event: Event) -> None:
        query = "UPDATE outbox SET body = ? WHERE key = ?"
        self._db.rows(query, json.dumps(event, ensure_ascii=False), event["idempotency_key"])

    def remove(self, key: str) -> tuple[str, Event] | None:
        """Take an event out, with its files. If it was there, give it and its conversation."""
        found = self._db.rows("SELECT conversation, body FROM outbox WHERE key = ?", key)
        if not found:
            return None
        self._db.rows("DELETE FROM outbox WHERE key = ?", key)
        event = json.loads(found[0][1])
        if event.get("parcels"):
            self._db.once_committed(partial(self._spool.discard, event["parcels"]))
        return found[0][0], event

    def _store(self, conversation: str, address: Address, events: tuple[Outgoing, ...]) -> None:
        envelope: Event = {"space_id": address.space}
        if not self._directory.speaks_as_harness(address.agent):
            envelope["actor"] = {"kind": "agent", "id": address.agent}
        for event in events:
            fields = event.model_dump(mode="json", exclude_none=True) | envelope
            self._db.rows(
                "INSERT OR IGNORE INTO outbox (conversation, key, body) VALUES (?, ?, ?)",
                *(conversation, event.idempotency_key, json.dumps(fields, ensure_ascii=False)),
            )
        self._db.once_committed(partial(self.on_stored, conversation))
