"""The rows of the durable queue."""

import math
from typing import ClassVar, NamedTuple

from chips_hermes.base.record import Record
from chips_hermes.store.database import Database

_FAILED_KEPT_AT_MOST = 1000


class Task(Record):
    """The payload of something that must happen later or again.

    One with a field `conversation` is deleted with that conversation, whose room hears if it fails.
    """

    kind: ClassVar[str]  # Its stored name: the owner's, a full stop, and a word.
    work: ClassVar[str]  # What it does, as the subject of "… failed".


class Row(NamedTuple):
    id: int
    kind: str
    conversation: str | None
    body: str
    due: float
    tries: int


class TaskTable:
    """A row is pending until it has an `error`. Then it has failed for good, and is kept."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, task: Task, subject: str, due: float, now: float) -> int:
        self._db.rows(
            "INSERT INTO tasks (kind, subject, conversation, body, due, set_at) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            *(task.kind, subject, vars(task).get("conversation"), task.model_dump_json(), due, now),
        )
        return int(self._db.value("SELECT last_insert_rowid()"))

    def first(self, subject: str) -> Row | None:
        found = self._db.rows(
            "SELECT id, kind, conversation, body, due, tries FROM tasks "
            "WHERE subject = ? AND error IS NULL ORDER BY id LIMIT 1",
            subject,
        )
        return Row(*found[0]) if found else None

    def kinds_pending(self, subject: str) -> list[str]:
        query = "SELECT kind FROM tasks WHERE subject = ? AND error IS NULL ORDER BY id"
        return [kind for (kind,) in self._db.rows(query, subject)]

    def subjects_due(self, now: float) -> list[str]:
        query = "SELECT subject FROM tasks WHERE error IS NULL AND due <= ? ORDER BY due, id"
        return [subject for (subject,) in self._db.rows(query, now)]

    def next_due(self, after: float) -> float:
        due = self._db.value("SELECT min(due) FROM tasks WHERE error IS NULL AND due > ?", after)
        return math.inf if due is None else float(due)

    def postpone(self, row: int, due: float, now: float, tries: int) -> None:
        query = "UPDATE tasks SET due = ?, set_at = ?, tries = ? WHERE id = ?"
        self._db.rows(query, due, now, tries, row)

    def follow_clock_back(self, now: float) -> None:
        """Keep each timer from waiting longer than it was set for."""
        query = "UPDATE tasks SET due = due - set_at + ?1, set_at = ?1 WHERE set_at > ?1"
        self._db.rows(query, now)

    def fail(self, row: int, error: str) -> None:
        self._db.rows("UPDATE tasks SET error = ?, tries = tries + 1 WHERE id = ?", error, row)

    def same_failure(self, task: Task, subject: str, error: str) -> int | None:
        query = "SELECT id FROM tasks WHERE subject = ? AND kind = ? AND body = ? AND error = ?"
        row: int | None = self._db.value(query, subject, task.kind, task.model_dump_json(), error)
        return row

    def revive(self, kind: str) -> None:
        """Make the tasks of this kind that have failed, for now or for good, due at once."""
        self._db.rows("UPDATE tasks SET error = NULL, due = 0 WHERE kind = ? AND tries > 0", kind)

    def remove(self, row: int) -> None:
        self._db.rows("DELETE FROM tasks WHERE id = ?", row)

    def remove_subject(self, subject: str) -> None:
        self._db.rows("DELETE FROM tasks WHERE subject = ?", subject)

    def remove_failed(self, conversation: str, subject: str) -> None:
        query = "DELETE FROM tasks WHERE error NOT NULL AND (conversation = ? OR subject = ?)"
        self._db.rows(query, conversation, subject)

    def prune(self, set_before: float) -> None:
        self._db.rows(
            "DELETE FROM tasks WHERE error NOT NULL AND (set_at < ? OR id IN "
            "(SELECT id FROM tasks WHERE error NOT NULL ORDER BY id DESC LIMIT -1 OFFSET ?))",
            set_before,
            _FAILED_KEPT_AT_MOST,
        )
