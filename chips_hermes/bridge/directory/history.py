"""What is kept of finished work: turns with their outcomes, replies, and versions of files."""

from typing import Literal, NamedTuple

from chips_hermes.base.record import Record
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema

KEPT_AT_MOST = 20_000
REPLY_KEPT = 16_000
FILES_KEPT = 200
_UNFINISHED = "SELECT ifnull(json_extract(body, '$.turn'), '') FROM queue"


class Outcome(Record):
    """How a turn ended."""

    origin: str
    status: Literal["completed", "failed", "stopped"]
    error: str = ""
    reply: str = ""  # Only of a turn that a feature called for.


class Version(NamedTuple):
    """A room's file, as an agent was given it or last sent it."""

    path: str
    name: str
    attachment: str
    sha256: str


class History:
    """The tables `turns`, `replies` and `files`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add_turn(self, turn: str, conversation: str, now: float) -> bool:
        """Record a turn. False if it was known, so that a message heard twice is one turn."""
        if self.conversation_of(turn) is not None:
            return False
        query = "INSERT INTO turns (id, conversation, at) VALUES (?, ?, ?)"
        self._db.rows(query, turn, conversation, now)
        return True

    def conversation_of(self, turn: str) -> str | None:
        found: str | None = self._db.value("SELECT conversation FROM turns WHERE id = ?", turn)
        return found

    def set_reached(self, turn: str) -> None:
        self._db.rows("UPDATE turns SET reached = 1 WHERE id = ?", turn)

    def reached(self, turn: str) -> bool:
        """Say whether the model may have been given the turn's words."""
        return bool(self._db.value("SELECT reached FROM turns WHERE id = ?", turn))

    def set_outcome(self, turn: str, outcome: Outcome) -> None:
        body = outcome.model_dump_json(exclude_defaults=True)
        self._db.rows("UPDATE turns SET outcome = ? WHERE id = ?", body, turn)

    def outcome(self, turn: str) -> Outcome | None:
        """Say how a turn ended. None while it waits or is going."""
        body = self._db.value("SELECT outcome FROM turns WHERE id = ?", turn)
        return Schema("turns", Outcome).read(turn, body) if body else None

    def add_reply(self, message: str, conversation: str, text: str, now: float) -> None:
        kept = text if len(text) <= REPLY_KEPT else text[:REPLY_KEPT] + "…"
        query = "INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?)"
        self._db.rows(query, message, conversation, kept, now)

    def reply(self, message: str) -> tuple[str, str] | None:
        """Give a reply's conversation and its words."""
        found = self._db.rows("SELECT conversation, text FROM replies WHERE id = ?", message)
        return found[0] if found else None

    def add_version(self, conversation: str, version: Version) -> None:
        self._db.rows("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", conversation, *version)
        self._db.rows(
            "DELETE FROM files WHERE rowid IN (SELECT rowid FROM files WHERE conversation = ? "
            "ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
            conversation,
            FILES_KEPT,
        )

    def versions(self, conversation: str) -> list[Version]:
        """List the files that a conversation's agent has, newest first."""
        rows = self._db.rows(
            "SELECT path, name, attachment, sha256 FROM files WHERE conversation = ? "
            "ORDER BY rowid DESC",
            conversation,
        )
        return [Version(*row) for row in rows]

    def forget(self, conversation: str) -> None:
        for table in ("turns", "replies", "files"):
            self._db.rows(f"DELETE FROM {table} WHERE conversation = ?", conversation)

    def prune(self, before: float) -> None:
        """Delete the finished turns and the replies from before a time, or past their number."""
        for table in ("turns", "replies"):
            self._db.rows(
                f"DELETE FROM {table} WHERE id NOT IN ({_UNFINISHED}) "
                f"AND (at < ? OR rowid <= (SELECT max(rowid) FROM {table}) - ?)",
                before,
                KEPT_AT_MOST,
            )
