"""What is still to be said in rooms."""

from typing import Any, Literal, TypeVar

from chips_hermes.base.record import Record
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema, Table

_JOBS_REMEMBERED = 1000


class Promise(Record):
    """Something in Hermes whose result a room is owed."""

    id: str
    conversation: str
    profile: tuple[str, str]  # Its name and its address.
    asker: str
    since: float

    @property
    def key(self) -> str:
        return f"later:{self.conversation}:{self.id}"

    @property
    def whose(self) -> dict[str, Any]:
        """Give the fields that a promise which follows from this one shares with it."""
        return {"conversation": self.conversation, "profile": self.profile, "asker": self.asker}


class Unread(Promise):
    """A turn that may have left something going. Its id is its mark."""

    session: str


class Delegated(Promise):
    """A sub-agent in the background."""

    session: str


class Unbilled(Promise):
    """A sub-agent that outlived its turn. Its id is its session's."""

    run: str


class Scheduled(Promise):
    """A job. Every firing that began up to `since` has been dealt with."""

    name: str = ""
    schedule: str = ""  # As it was last seen.
    once_at: float | None = None  # When a one-off job is due.
    trouble: Literal["", "overdue", "failed"] = ""  # What the room has been told is wrong.
    shelved: bool = False  # Its room is archived or left, and it is not watched.
    paused: bool = False  # By the bridge, for that reason.


P = TypeVar("P", bound=Promise)

_OPEN: tuple[Schema[Any], ...] = (
    Schema("reminders_turns", Unread, outlives_link=True),
    Schema("reminders_subagents", Delegated),
    Schema("reminders_costs", Unbilled),
    Schema("reminders_jobs", Scheduled, outlives_link=True),
)
_JOBS_MADE = Schema("reminders_jobs_made", Promise, indexed=("conversation",))
TABLES = (*_OPEN, _JOBS_MADE)


class Promises:
    """The open promises, a table for each kind, and the jobs that each conversation has made."""

    def __init__(self, db: Database) -> None:
        self._open = {schema.record: Table(db, schema) for schema in _OPEN}
        self._jobs_made = Table(db, _JOBS_MADE)

    def of(self, kind: type[P]) -> list[P]:
        return list(self._open[kind].all().values())

    def all(self) -> list[Promise]:
        return [promise for kind in self._open for promise in self.of(kind)]

    def add(self, promise: Promise) -> None:
        """Store a promise, unless it is already open."""
        table = self._open[type(promise)]
        if promise.key not in table:
            table.put(promise.key, promise)
        if isinstance(promise, Scheduled):
            made = Promise(id=promise.id, since=promise.since, **promise.whose)
            self._jobs_made.put(made.key, made)
            for old in self._jobs_made.where("conversation", made.conversation)[:-_JOBS_REMEMBERED]:
                self._jobs_made.remove(old.key)

    def save(self, promise: Promise, *, kept: bool = False) -> bool:
        """Store a change, or drop a promise that is `kept`. False if it was forgotten meanwhile."""
        table = self._open[type(promise)]
        if promise.key not in table:
            return False
        if kept:
            table.remove(promise.key)
        else:
            table.put(promise.key, promise)
        return True

    def jobs_made_in(self, conversation: str) -> list[Promise]:
        """List a conversation's jobs: finished ones too, whose sessions a delete must find."""
        going = [job for job in self.of(Scheduled) if job.conversation == conversation]
        return [*self._jobs_made.where("conversation", conversation), *going]
