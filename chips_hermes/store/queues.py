"""What waits on disk: events from Chips, events for Chips, each room's requests, and chores."""

import json
from typing import Any, NamedTuple

from chips_hermes.store.database import Database


class Entry(NamedTuple):
    id: int
    body: dict[str, Any]


def _dumps(body: dict[str, Any]) -> str:
    return json.dumps(body, ensure_ascii=False)


def _entries(rows: list[Any]) -> list[Entry]:
    return [Entry(number, json.loads(body)) for number, body in rows]


class Inbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, event: dict[str, Any]) -> None:
        self._db.rows("INSERT INTO inbox (body) VALUES (?)", _dumps(event))

    def oldest(self, count: int) -> list[Entry]:
        return _entries(self._db.rows("SELECT id, body FROM inbox ORDER BY id LIMIT ?", count))

    def remove(self, entry: int) -> None:
        self._db.rows("DELETE FROM inbox WHERE id = ?", entry)


class Outbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, room: str, key: str, event: dict[str, Any]) -> None:
        self._db.rows(
            "INSERT OR IGNORE INTO outbox (room, key, body) VALUES (?, ?, ?)",
            room,
            key,
            _dumps(event),
        )

    def waiting(self, room: str, count: int = -1) -> list[Entry]:
        query = "SELECT id, body FROM outbox WHERE room = ? ORDER BY id LIMIT ?"
        return _entries(self._db.rows(query, room, count))

    def newest(self, room: str) -> int:
        return int(self._db.value("SELECT max(id) FROM outbox WHERE room = ?", room) or 0)

    def holds(self, key: str) -> bool:
        return self._db.value("SELECT 1 FROM outbox WHERE key = ?", key) is not None

    def rewrite(self, key: str, event: dict[str, Any]) -> None:
        self._db.rows("UPDATE outbox SET body = ? WHERE key = ?", _dumps(event), key)

    def remove(self, key: str) -> tuple[str, dict[str, Any]] | None:
        """Returns its room and the event, if it was still waiting."""
        found = self._db.rows("SELECT room, body FROM outbox WHERE key = ?", key)
        if not found:
            return None
        self._db.rows("DELETE FROM outbox WHERE key = ?", key)
        return found[0][0], json.loads(found[0][1])

    def rooms(self) -> list[str]:
        return [room for (room,) in self._db.rows("SELECT DISTINCT room FROM outbox")]


class Queue:
    """A request stays here until its turn has ended. Lower ranks go first."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, room: str, request: str, rank: int = 0) -> None:
        self._db.rows("INSERT INTO queue (room, rank, body) VALUES (?, ?, ?)", room, rank, request)

    def first(self, room: str) -> int | None:
        query = "SELECT id FROM queue WHERE room = ? ORDER BY rank, id LIMIT 1"
        entry: int | None = self._db.value(query, room)
        return entry

    def request(self, entry: int) -> str:
        return str(self._db.value("SELECT body FROM queue WHERE id = ?", entry))

    def about(self, room: str, message: str) -> list[int]:
        query = "SELECT id FROM queue WHERE room = ? AND json_extract(body, ?) = ?"
        return [entry for (entry,) in self._db.rows(query, room, "$.message.message_id", message)]

    def rewrite(self, entry: int, request: str) -> None:
        self._db.rows("UPDATE queue SET body = ? WHERE id = ?", request, entry)

    def record_sent(self, entry: int, body: dict[str, Any] | None) -> None:
        self._db.rows("UPDATE queue SET sent = ? WHERE id = ?", body and _dumps(body), entry)

    def sent(self, entry: int) -> dict[str, Any] | None:
        body = self._db.value("SELECT sent FROM queue WHERE id = ?", entry)
        return json.loads(body) if body else None

    def length(self, room: str) -> int:
        return int(self._db.value("SELECT count(*) FROM queue WHERE room = ?", room))

    def remove(self, entry: int) -> None:
        self._db.rows("DELETE FROM queue WHERE id = ?", entry)

    def clear(self, room: str, but: int | None) -> None:
        self._db.rows("DELETE FROM queue WHERE room = ? AND id IS NOT ?", room, but)

    def rooms(self) -> list[str]:
        """Those with work, the one that has waited longest first."""
        query = "SELECT room FROM queue GROUP BY room ORDER BY min(id)"
        return [room for (room,) in self._db.rows(query)]


class Chores:
    """Work outside any turn. Chores about the same thing are done in order."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, about: str, chore: dict[str, Any]) -> None:
        self._db.rows("INSERT INTO chores (about, body) VALUES (?, ?)", about, _dumps(chore))

    def first(self, about: str) -> Entry | None:
        query = "SELECT id, body FROM chores WHERE about = ? ORDER BY id LIMIT 1"
        return next(iter(_entries(self._db.rows(query, about))), None)

    def remove(self, entry: int) -> None:
        self._db.rows("DELETE FROM chores WHERE id = ?", entry)

    def count(self, about: str, kind: str) -> int:
        query = "SELECT count(*) FROM chores WHERE about = ? AND json_extract(body, '$.kind') = ?"
        return int(self._db.value(query, about, kind))

    def subjects(self) -> list[str]:
        return [about for (about,) in self._db.rows("SELECT DISTINCT about FROM chores")]
