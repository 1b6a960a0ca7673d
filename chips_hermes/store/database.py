"""The SQLite file: opening, migrating, transactions, and a sentence for each way it can fail."""

import json
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from chips_hermes.errors import StateError
from chips_hermes.store.migrations import FORMAT, JSON_COLUMNS, MIGRATIONS


def failure(path: Path, error: Exception) -> StateError:
    name = getattr(error, "sqlite_errorname", "")
    if isinstance(error, OSError) or name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return StateError(
            f"The state in {path} cannot be written: the disk is full or failing ({error}).",
            "Free some space, and the bridge carries on where it stopped when started again.",
        )
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM", "SQLITE_BUSY")):
        return StateError(
            f"The state in {path} cannot be used ({error}).",
            "Check its owner and permissions, and that no other program has it open.",
        )
    return StateError(
        f"The state in {path} is damaged, and has been left as it is.",
        "Restore it from a backup, or move it away to start afresh, losing unfinished turns.",
    )


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise StateError(
            f"The state in {path} is from a newer chips-hermes (format {found}; "
            f"this one reads up to {FORMAT}).",
            "Upgrade chips-hermes.",
        )
    if found < 0:
        raise sqlite3.DatabaseError
    return found


def check_pages(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError


def check_records(connection: sqlite3.Connection) -> None:
    """SQLite does not look inside a value. Only for a state in this release's format."""
    for table, column in JSON_COLUMNS:
        for (text,) in connection.execute(f"SELECT {column} FROM {table} WHERE {column} NOT NULL"):
            try:
                json.loads(text)
            except ValueError:
                raise sqlite3.DatabaseError from None


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._after: list[Callable[[], object]] | None = None
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise failure(path, error) from None
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        try:
            found = format_of(self._connection, self.path)
            check_pages(self._connection)
            # With WAL, NORMAL survives any crash of the bridge; `flush` covers a power cut.
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = ON; PRAGMA cache_size = -512;"
                "PRAGMA journal_size_limit = 8388608;"
            )
            for number, script in enumerate(MIGRATIONS[found:], found + 1):
                self._connection.executescript(
                    f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;"
                )
            check_records(self._connection)
        except sqlite3.Error as error:
            raise failure(self.path, error) from None

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # A mistake of the caller's, not a fault of the file.
        except sqlite3.Error as error:
            raise failure(self.path, error) from None

    def value(self, query: str, *values: object) -> Any:
        found = self.rows(query, *values)
        return found[0][0] if found else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another joins it. Never await inside one."""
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
            action()

    def once_committed(self, action: Callable[[], object]) -> None:
        """How effects are started: only after what calls for them is stored."""
        if self._after is None:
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
            raise failure(self.path, error) from None

    def scrub(self) -> None:
        """Empty the log, which still holds what was just deleted."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
