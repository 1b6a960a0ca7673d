"""Counts for `status` and `doctor`, read beside a running bridge without changing anything."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.store.database import check_pages, check_records, failure, format_of
from chips_hermes.store.migrations import FORMAT

_COUNTS = """
    SELECT count(*), count(turn), (SELECT count(*) FROM queue) - count(turn),
        (SELECT count(*) FROM outbox)
    FROM rooms
"""


@dataclass(frozen=True)
class Summary:
    rooms: int = 0
    turns: int = 0
    queued: int = 0
    unsent: int = 0


def summarize(database: Path, *, verify: bool = False) -> Summary:
    """`verify` also reads the whole file, for damage."""
    if not database.exists():
        return Summary()
    # With no log there is no writer, and opening it plainly would leave a log behind.
    mode = "mode=ro" if Path(f"{database}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?{mode}", uri=True)) as state:
            if (found := format_of(state, database)) == 0:
                return Summary()
            if verify:
                check_pages(state)
            if verify and found == FORMAT:
                check_records(state)
            return Summary(*state.execute(_COUNTS).fetchone())
    except sqlite3.Error as error:
        raise failure(database, error) from None
