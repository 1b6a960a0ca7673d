"""The one failure policy: a fault harms only its own work, which is kept, and its room is told."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from chips_hermes.base import redact
from chips_hermes.base.clock import Clock
from chips_hermes.bridge.runtime.task_table import Task, TaskTable
from chips_hermes.chips import api, ids
from chips_hermes.errors import BridgeError, ConfigError, HermesError, Revoked, StateError, foremost
from chips_hermes.hermes import client as hermes
from chips_hermes.store.database import Database

log = logging.getLogger(__name__)

OWN_FAULT = BridgeError("The bridge met a fault of its own.", "See: chips-hermes logs")
_TRACEBACKS_REMEMBERED = 100


class Severity(Enum):
    FATAL = auto()  # No work at all can go on, so the bridge ends.
    PASSING = auto()  # The same work may succeed later.
    FINAL = auto()  # It will not, for a reason that a person can be told.
    FAULT = auto()  # A mistake in the bridge's own code.


def judge(error: Exception) -> Severity:
    """Say what an error means for the work that met it.

    A wrong key or config is waited out like an outage, since a person will mend it.
    """
    if isinstance(error, StateError | Revoked):
        return Severity.FATAL
    if isinstance(error, hermes.Refused):
        return Severity.PASSING if error.status in (401, 403) else Severity.FINAL
    if isinstance(error, api.Away | HermesError | ConfigError):
        return Severity.PASSING
    return Severity.FINAL if isinstance(error, BridgeError) else Severity.FAULT


@dataclass
class Attempt:
    """How a piece of work ended. It is filled in when its block is left."""

    error: BridgeError | None = None  # Fit for a person: OWN_FAULT stands for any other.
    severity: Severity | None = None


class Fault(Task):
    """Stands for failed work that has no payload of its own."""

    kind = "runtime.fault"
    conversation: str | None = None


class FailurePolicy:
    """Decides what becomes of work that raised. No other part catches every exception."""

    def __init__(self, db: Database, clock: Clock) -> None:
        self._db, self._clock, self._table = db, clock, TaskTable(db)
        self._logged: set[tuple[str, str]] = set()
        # Posts in a conversation's room, given an idempotency key and the words.
        self.tell_room: Callable[[str, str, str], None] = lambda *_: None
        db.guard = partial(self.contain, "Acting on a stored change")

    @contextmanager
    def attempt(self, work: str) -> Iterator[Attempt]:
        """Catch what the work raises, for a caller that has its own way to report it."""
        attempt = Attempt()
        try:
            yield attempt
        except Exception as raised:  # noqa: BLE001
            error = foremost(raised) if isinstance(raised, ExceptionGroup) else raised
            attempt.severity = judge(error)
            if attempt.severity is Severity.FATAL:
                raise error from error.__cause__
            if attempt.severity is Severity.FAULT:
                self._log_traceback(work, error)
            attempt.error = error if isinstance(error, BridgeError) else OWN_FAULT

    @contextmanager
    def contain(self, work: str, conversation: str | None = None) -> Iterator[Attempt]:
        """Catch what the work raises, note it for `status`, and tell the conversation's room."""
        with self.attempt(work) as attempt:
            yield attempt
        if attempt.error:
            self.keep(Fault(conversation=conversation), "faults", work, attempt.error)

    @contextmanager
    def change(self, work: str, conversation: str | None = None) -> Iterator[Attempt]:
        """Contain a change of state, and undo that change alone if it fails. Never await inside."""
        with self.contain(work, conversation) as attempt, self._db.savepoint():
            yield attempt

    def keep(self, task: Task, subject: str, work: str, error: BridgeError) -> None:
        """Store work that has failed. The same failure again is only counted."""
        sentence, now = _sentence(work, error), self._clock.now()
        with self._db.transaction():
            if known := self._table.same_failure(task, subject, sentence):
                self._table.fail(known, sentence)
            else:
                row = self._table.add(task, subject, now, now)
                self.give_up(row, vars(task).get("conversation"), work, error)

    def give_up(self, row: int, conversation: str | None, work: str, error: BridgeError) -> None:
        """Mark a stored task as failed for good, and tell its room."""
        sentence = _sentence(work, error)
        log.warning("%s", sentence)
        with self._db.transaction():
            self._table.fail(row, sentence)
            if conversation:
                with self.attempt("Telling a room of a failure"), self._db.savepoint():
                    self.tell_room(conversation, ids.derive("fault", conversation, row), sentence)

    def _log_traceback(self, work: str, error: Exception) -> None:
        """Log it once, so that work which is tried every few seconds does not fill the log."""
        if len(self._logged) >= _TRACEBACKS_REMEMBERED:
            self._logged.clear()
        if (seen := (work, repr(error))) not in self._logged:
            self._logged.add(seen)
            log.error("%s met a fault.", work, exc_info=error)


def _sentence(work: str, error: BridgeError) -> str:
    return redact.strike(f"{work} failed. {error}")
