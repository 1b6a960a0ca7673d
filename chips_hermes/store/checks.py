"""Tells whether the state's file can be used, with a sentence for each way that it cannot."""

import errno
import json
import sqlite3
from pathlib import Path

from chips_hermes.errors import StateError
from chips_hermes.store import migrations


def failure(path: Path, error: Exception) -> StateError:
    """Put an error of SQLite's or the system's in words for a person."""
    name = getattr(error, "sqlite_errorname", "")
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        return StateError(
            f"The state in {path} cannot be opened: too many files are open.",
            "Raise the limit with ulimit -n, and start the bridge again.",
        )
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
    """Read the state's format. Raises StateError for one that is newer than this release."""
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > migrations.FORMAT:
        raise StateError(
            f"The state in {path} is from a newer chips-hermes (format {found}; "
            f"this one reads up to {migrations.FORMAT}).",
            "Upgrade chips-hermes.",
        )
    if found < 0:
        raise sqlite3.DatabaseError
    return found


def columns(connection: sqlite3.Connection) -> list[tuple[str, str]]:
    """List every table's name with each of its columns."""
    return connection.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
    ).fetchall()


def check_whole(connection: sqlite3.Connection, stored_format: int) -> None:
    """Read the whole file, and raise DatabaseError if it is damaged."""
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise sqlite3.DatabaseError
    found = columns(connection)
    if stored_format == migrations.FORMAT and migrations.REQUIRED_TABLES - dict(found).keys():
        raise sqlite3.DatabaseError
    for table, column in found:
        if column in migrations.JSON_COLUMNS:  # SQLite does not look inside a value.
            _check_json(connection, table, column)


def _check_json(connection: sqlite3.Connection, table: str, column: str) -> None:
    for (text,) in connection.execute(f'SELECT {column} FROM "{table}" WHERE {column} NOT NULL'):
        try:
            json.loads(text)
        except (ValueError, TypeError):
            raise sqlite3.DatabaseError from None
