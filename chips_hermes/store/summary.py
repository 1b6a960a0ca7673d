"""What `status` and `doctor` show of the state. Imports only the standard library, for speed."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chips_hermes.store import checks

Rows = Callable[[str], list[Any]]

_FAILED_SHOWN = 20
# A lane or a workflow's step has a conversation beside its room's, and is no room.
_COUNTS = """
    SELECT (
            SELECT count(*) FROM conversations
            WHERE NOT json_valid(body) OR json_extract(body, '$.beside') IS NULL
        ),
        count(*), (SELECT count(*) FROM queue) - count(*),
        (SELECT count(*) FROM outbox), (SELECT count(error) FROM tasks)
    FROM active_turns
"""
_COUNTS_IN_FORMAT_1 = """
    SELECT count(*), count(turn), (SELECT count(*) FROM queue) - count(turn),
        (SELECT count(*) FROM outbox)
    FROM rooms
"""
_FAILED = f"SELECT error FROM tasks WHERE error NOT NULL ORDER BY id DESC LIMIT {_FAILED_SHOWN}"


@dataclass(frozen=True)
class Summary:
    rooms: int = 0
    turns: int = 0
    queued: int = 0
    unsent: int = 0
    failed: int = 0  # Tasks that failed for good.
    failures: list[str] = field(default_factory=list)  # Why, for the newest of them.


def count(rows: Rows) -> Summary:
    match rows("PRAGMA user_version")[0][0]:
        case 0:
            return Summary()
        case 1:
            return Summary(*rows(_COUNTS_IN_FORMAT_1)[0])
    conversations, turns, queued, unsent, failed = rows(_COUNTS)[0]
    failures = [error for (error,) in rows(_FAILED)]
    return Summary(conversations, turns, queued, unsent, failed, failures)


@contextmanager
def reading(database: Path, *, verify: bool = False) -> Iterator[Rows]:
    """Open a state without changing it. `verify` first reads the whole file, for damage."""
    # With no log there is no writer, and opening it plainly would leave a log behind.
    mode = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    address = f"{database.absolute().as_uri()}?{mode}" if database.exists() else ":memory:"
    try:
        with closing(sqlite3.connect(address, uri=True)) as state:
            found = checks.format_of(state, database)
            if verify:
                checks.check_whole(state, found)
            yield lambda query: state.execute(query).fetchall()
    except sqlite3.Error as error:
        raise checks.failure(database, error) from None
