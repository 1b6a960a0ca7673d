"""Each conversation's requests, which stay here until their turns have ended."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from chips_hermes.store.database import Database
from chips_hermes.store.table import BadRecord, Schema
from chips_hermes.turn import folding
from chips_hermes.turn.request import Request

FIRST, IN_ORDER, LAST = -1, 0, 1
REQUESTS = Schema("queue", Request)


class RequestQueue:
    """The table `queue`. Lower ranks go first, and then older requests."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, conversation: str, request: Request, rank: int = IN_ORDER) -> None:
        query = "INSERT INTO queue (conversation, rank, body) VALUES (?, ?, ?)"
        self._db.rows(query, conversation, rank, request.model_dump_json(exclude_defaults=True))

    def entries(self, conversation: str, count: int = -1) -> list[int]:
        query = "SELECT id FROM queue WHERE conversation = ? ORDER BY rank, id LIMIT ?"
        return [entry for (entry,) in self._db.rows(query, conversation, count)]

    def first(self, conversation: str) -> int | None:
        return next(iter(self.entries(conversation, 1)), None)

    def request(self, entry: int) -> Request:
        """Read a request. Raises BadRecord."""
        return REQUESTS.read(entry, self._body(entry))

    def unchecked(self, entry: int) -> dict[str, Any]:
        """Give a request's fields as they are stored, even if it cannot be read."""
        fields = json.loads(self._body(entry))
        return fields if isinstance(fields, dict) else {}

    def about(self, conversation: str, message: str) -> list[int]:
        """List the entries that hold a message."""
        rows = self._db.rows(
            "SELECT id FROM queue WHERE conversation = ?1 AND ("
            "json_extract(body, '$.message.message_id') = ?2 OR EXISTS (SELECT 1 FROM "
            "json_each(body, '$.earlier') WHERE json_extract(value, '$.message_id') = ?2))",
            conversation,
            message,
        )
        return [entry for (entry,) in rows]

    def entry_of(self, conversation: str, turn: str) -> int | None:
        query = "SELECT id FROM queue WHERE conversation = ? AND json_extract(body, '$.turn') = ?"
        entry: int | None = self._db.value(query, conversation, turn)
        return entry

    def folded(self, entry: int) -> list[str]:
        """List the turns that an entry's has taken the place of."""
        query = "SELECT value FROM queue, json_each(body, '$.folded') WHERE queue.id = ?"
        return [turn for (turn,) in self._db.rows(query, entry)]

    def fold_into(self, conversation: str, entry: int, request: Request) -> Request:
        """Join to the first request the plain messages right behind it, and take those out."""
        behind = self.entries(conversation, folding.MOST_MESSAGES)[1:]
        joined = folding.fold(request, self._while_readable(behind))
        if joined is not request:
            self.rewrite(entry, joined)
            for taken in behind[: len(joined.folded)]:
                self.remove(taken)
        return joined

    def rewrite(self, entry: int, request: Request) -> None:
        body = request.model_dump_json(exclude_defaults=True)
        self._db.rows("UPDATE queue SET body = ? WHERE id = ?", body, entry)

    def record_sent(self, entry: int, body: dict[str, Any]) -> None:
        """Keep what Hermes is asked, so that it can be asked again in the same words."""
        text = json.dumps(body, ensure_ascii=False)
        self._db.rows("UPDATE queue SET sent = ? WHERE id = ?", text, entry)

    def sent(self, entry: int) -> dict[str, Any] | None:
        body = self._db.value("SELECT sent FROM queue WHERE id = ?", entry)
        return json.loads(body) if body else None

    def length(self, conversation: str) -> int:
        query = "SELECT count(*) FROM queue WHERE conversation = ?"
        return int(self._db.value(query, conversation))

    def remove(self, entry: int) -> None:
        self._db.rows("DELETE FROM queue WHERE id = ?", entry)

    def conversations(self) -> list[str]:
        """List those with work, the one that has waited longest first."""
        query = "SELECT conversation FROM queue GROUP BY conversation ORDER BY min(id)"
        return [conversation for (conversation,) in self._db.rows(query)]

    def is_empty(self) -> bool:
        return self._db.value("SELECT 1 FROM queue LIMIT 1") is None

    def _while_readable(self, entries: list[int]) -> Iterator[Request]:
        with suppress(BadRecord):  # Such a request is set aside when its time comes.
            yield from map(self.request, entries)

    def _body(self, entry: int) -> str:
        return str(self._db.value("SELECT body FROM queue WHERE id = ?", entry) or "{}")
