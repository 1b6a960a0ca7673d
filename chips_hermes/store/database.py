"""The SQLite file: opening, migrating, transactions, and erasing."""

import importlib
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from chips_hermes.store import backups, checks, migrations

_BUSY_TIMEOUT_MS = 5000
_KEYED_BY_CONVERSATION = ("conversations", "active_turns")


class Database:
    """The one connection to a bridge's state."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Wraps each after-commit action, so that a fault in one need not skip the others.
        self.guard: Callable[[], AbstractContextManager[object]] = nullcontext
        self.spared: set[str] = set()  # The tables that `clear` leaves as they are.
        self._after: list[Callable[[], object]] | None = None
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_TIMEOUT_MS / 1000, isolation_level=None
            )
        except (OSError, sqlite3.Error) as error:
            raise checks.failure(path, error) from None
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        try:
            found = checks.format_of(self._connection, self.path)
            checks.check_whole(self._connection, found)
            # With WAL, NORMAL survives any crash of the bridge; `flush` covers a power cut.
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = ON; PRAGMA cache_size = -512;"
                "PRAGMA journal_size_limit = 8388608;"
            )
            if found < migrations.FORMAT:
                self._migrate(found)
        except (OSError, sqlite3.Error) as error:
            raise checks.failure(self.path, error) from None

    def _migrate(self, found: int) -> None:
        backup = backups.make(self._connection, self.path, found) if found else None
        try:
            with self.transaction():
                for number in range(found + 1, migrations.FORMAT + 1):
                    self._migrate_to(number)
        except Exception:
            if backup:  # The release before would never erase a deleted room's words from it.
                backup.unlink(missing_ok=True)
            raise

    def _migrate_to(self, number: int) -> None:
        module = importlib.import_module(f"{migrations.__name__}.format_{number}")
        try:
            module.migrate(self._connection)
        except (LookupError, TypeError, AttributeError) as error:
            raise sqlite3.DatabaseError from error  # No release wrote such a value.
        self.rows(f"PRAGMA user_version = {number}")

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # A mistake of the caller's, not a fault of the file.
        except sqlite3.Error as error:
            raise checks.failure(self.path, error) from None

    def value(self, query: str, *values: object) -> Any:
        found = self.rows(query, *values)
        return found[0][0] if found else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all of a change or none. One inside another joins it. Never await inside one."""
        if self._after is not None:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        after = self._after = []
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise
        finally:
            self._after = None
        for action in after:
            with self.guard():
                action()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Begin a transaction that an error undoes by itself, even inside another."""
        if self._after is None:
            with self.transaction():
                yield
            return
        actions = len(self._after)
        self.rows("SAVEPOINT part")
        try:
            yield
        except BaseException:
            del self._after[actions:]
            if self._connection.in_transaction:  # A full disk has undone the whole of it.
                self.rows("ROLLBACK TO part")
            raise
        finally:
            if self._connection.in_transaction:
                self.rows("RELEASE part")

    def once_committed(self, action: Callable[[], object]) -> None:
        """Do something as soon as what calls for it is stored. This is how effects are started."""
        if self._after is None:
            with self.guard():
                action()
        else:
            self._after.append(action)

    def flush(self) -> None:
        """Put every commit so far on the disk itself. Blocks, and is safe in a thread."""
        try:
            # SQLite holds no lock on the log, so closing a second descriptor releases none.
            descriptor = os.open(f"{self.path}-wal", os.O_RDWR)
            try:
                if sys.platform == "darwin":
                    import fcntl

                    fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                else:
                    os.fdatasync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise checks.failure(self.path, error) from None

    def erase(self, conversation: str) -> None:
        """Delete a conversation's rows from every table, a disabled feature's too."""
        with self.transaction():
            for table, column in checks.columns(self._connection):
                if column == "conversation":
                    self.rows(f'DELETE FROM "{table}" WHERE conversation = ?', conversation)
            for table in _KEYED_BY_CONVERSATION:
                self.rows(f"DELETE FROM {table} WHERE key = ?", conversation)

    def clear(self) -> None:
        """Delete every row of every table that is not `spared`."""
        with self.transaction():
            for table in dict(checks.columns(self._connection)).keys() - self.spared:
                self.rows(f'DELETE FROM "{table}"')

    def scrub(self) -> bool:
        """Empty the log, which still holds what was deleted. False while a reader prevents it."""
        self.rows("PRAGMA busy_timeout = 0")  # Waiting for the reader would freeze every room.
        try:
            return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.rows(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
