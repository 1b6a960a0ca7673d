"""The copy of the state that is made before a migration, for the release that came before."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path


def make(connection: sqlite3.Connection, database: Path, stored_format: int) -> Path:
    """Copy the state beside itself, whole or not at all. Say where."""
    backup = database.with_suffix(f".format-{stored_format}.backup")
    draft = backup.with_suffix(".draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as copy:
            connection.backup(copy)
        draft.replace(backup)
    finally:
        draft.unlink(missing_ok=True)
    return backup


def made(database: Path) -> dict[Path, float]:
    """List the state's backups, each with the time when it was made."""
    found = {}
    for backup in database.parent.glob(f"{database.stem}.format-*.backup"):
        with suppress(FileNotFoundError):
            found[backup] = backup.stat().st_mtime
    return found


def restore(backup: Path, database: Path) -> None:
    """Put a backup in the state's place. No bridge may be running."""
    for suffix in ("-wal", "-shm"):  # Left in place, the log would be applied to the backup.
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    backup.replace(database)


def discard(database: Path, made_before: float = float("inf")) -> None:
    for backup, at in made(database).items():
        if at < made_before:
            backup.unlink(missing_ok=True)
