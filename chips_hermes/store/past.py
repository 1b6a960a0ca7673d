"""What is kept of finished work, and for how long: turns, replies and the versions of files."""

from typing import NamedTuple

from chips_hermes.store.database import Database

KEPT_FOR = 30 * 24 * 3600
KEPT_AT_MOST = 20_000
REPLY_KEPT = 16_000
FILES_KEPT = 200
_UNFINISHED = "SELECT ifnull(json_extract(body, '$.turn'), '') FROM queue"


class Version(NamedTuple):
    """A room's file, as an agent was given it or last sent it."""

    path: str
    name: str
    attachment: str
    sha256: str


class Past:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add_turn(self, turn: str, room: str, now: float) -> bool:
        """False if it was known, so that a message heard twice is one turn."""
        if self.room_of(turn) is not None:
            return False
        self._db.rows("INSERT INTO turns (id, room, at) VALUES (?, ?, ?)", turn, room, now)
        return True

    def room_of(self, turn: str) -> str | None:
        room: str | None = self._db.value("SELECT room FROM turns WHERE id = ?", turn)
        return room

    def set_reached(self, turn: str) -> None:
        self._db.rows("UPDATE turns SET reached = 1 WHERE id = ?", turn)

    def reached(self, turn: str) -> bool:
        """Whether the model may have been given the turn's words."""
        return bool(self._db.value("SELECT reached FROM turns WHERE id = ?", turn))

    def add_reply(self, message: str, room: str, text: str, now: float) -> None:
        self._db.rows(
            "INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?)",
            message,
            room,
            text if len(text) <= REPLY_KEPT else text[:REPLY_KEPT] + "…",
            now,
        )

    def reply(self, message: str) -> tuple[str, str] | None:
        """Its room and its words."""
        found = self._db.rows("SELECT room, text FROM replies WHERE id = ?", message)
        return found[0] if found else None

    def add_version(self, room: str, version: Version) -> None:
        self._db.rows("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", room, *version)
        self._db.rows(
            "DELETE FROM files WHERE rowid IN "
            "(SELECT rowid FROM files WHERE room = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            room,
            FILES_KEPT,
        )

    def versions(self, room: str) -> list[Version]:
        """Newest first."""
        query = (
            "SELECT path, name, attachment, sha256 FROM files WHERE room = ? ORDER BY rowid DESC"
        )
        return [Version(*row) for row in self._db.rows(query, room)]

    def forget(self, room: str) -> None:
        for table in ("turns", "replies", "files"):
            self._db.rows(f"DELETE FROM {table} WHERE room = ?", room)

    def prune(self, now: float) -> None:
        for table in ("turns", "replies"):
            self._db.rows(
                f"DELETE FROM {table} WHERE id NOT IN ({_UNFINISHED}) "
                f"AND (at < ? OR rowid <= (SELECT max(rowid) FROM {table}) - ?)",
                now - KEPT_FOR,
                KEPT_AT_MOST,
            )
