"""The table of exchanges. It has columns, not records, so that SQLite can search and add it up."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from chips_hermes.bridge.directory.history import KEPT_AT_MOST
from chips_hermes.store.database import Database

T = TypeVar("T")

# So many rows are looked through at a time, which takes a few milliseconds. Then rooms go on.
_SLICE = 1000
_ANSWERS_KEPT = 8

_TABLE = """
    CREATE TABLE record_exchanges (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        conversation TEXT NOT NULL,
        agent TEXT NOT NULL,
        room TEXT NOT NULL,
        began REAL NOT NULL,
        ended REAL,
        origin TEXT NOT NULL DEFAULT 'unknown',
        status TEXT NOT NULL DEFAULT 'going',
        error TEXT NOT NULL DEFAULT '',
        label TEXT NOT NULL DEFAULT '',
        asker TEXT NOT NULL DEFAULT '',
        folder TEXT NOT NULL DEFAULT '',
        model TEXT NOT NULL DEFAULT '',
        tools TEXT NOT NULL DEFAULT '',
        usd REAL,
        input_tokens INTEGER,
        output_tokens INTEGER,
        side TEXT,
        session TEXT
    )
"""
_INDEX = "CREATE INDEX record_exchanges_by_time ON record_exchanges (began, agent, room, usd)"
# What the history has of the turns from before this table. Words that only steered are no turn.
_EARLIER = """
    INSERT INTO record_exchanges (id, conversation, agent, room, began, origin, status, error, side)
    SELECT turns.id, ifnull(json_extract(body, '$.beside'), key), json_extract(body, '$.agent'),
        json_extract(body, '$.space'), at,
        CASE json_extract(outcome, '$.origin') WHEN 'chat' THEN 'message'
            WHEN 'lanes' THEN 'lane' WHEN 'workflows' THEN 'workflow'
            WHEN 'processes' THEN 'process' ELSE 'unknown' END,
        ifnull(json_extract(outcome, '$.status'), 'going'),
        ifnull(json_extract(outcome, '$.error'), ''),
        CASE WHEN json_extract(body, '$.beside') NOT NULL THEN key END
    FROM turns JOIN conversations ON key = turns.conversation
    WHERE (reached OR outcome NOT NULL OR turns.id IN ({going}))
        AND json_extract(body, '$.agent') NOT NULL AND json_extract(body, '$.space') NOT NULL
    ORDER BY at, turns.rowid
"""
_GOING = "SELECT ifnull(json_extract(body, '$.id'), '') FROM active_turns"
_ENDED_UNSEEN = f"""
    UPDATE record_exchanges SET status = ifnull(
        (SELECT json_extract(outcome, '$.status') FROM turns WHERE id = record_exchanges.id),
        'unknown'
    )
    WHERE status = 'going' AND id NOT IN ({_GOING})
"""
_WIPED_UNSEEN = """
    DELETE FROM record_exchanges WHERE conversation IN (
        SELECT key FROM conversations WHERE json_extract(body, '$.present') = 0 AND key NOT IN (
            SELECT ifnull(json_extract(body, '$.beside'), key) FROM conversations
            WHERE key IN (SELECT conversation FROM turns)
        )
    )
"""
_SEARCHED = " || ' ' || ".join(("error", "label", "asker", "folder", "model", "tools"))


class Exchange(NamedTuple):
    """One turn, without its words."""

    id: str
    conversation: str  # The room's own, with which it is deleted.
    agent: str
    room: str
    began: float
    ended: float | None = None
    origin: str = "unknown"
    status: str = "going"
    error: str = ""
    label: str = ""  # A workflow's name and step.
    asker: str = ""  # The name of whoever wrote its message.
    folder: str = ""
    model: str = ""
    tools: str = ""  # Their names, with spaces between.
    usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    side: str | None = None  # The side conversation that it ran in.
    session: str | None = None  # Where its words are. It is not known of an earlier turn.


_COLUMNS = ", ".join(Exchange._fields)


class Term(NamedTuple):
    """A word to search for, with the agents and the rooms whose names hold it."""

    word: str
    agents: tuple[str, ...]
    rooms: tuple[str, ...]


@dataclass(frozen=True)
class Filter:
    agent: str | None = None
    room: str | None = None
    status: str | None = None
    origin: str | None = None
    since: float | None = None
    until: float | None = None
    terms: tuple[Term, ...] = ()

    def as_sql(self) -> tuple[str, list[object]]:
        tests = {
            "agent = ?": self.agent,
            "room = ?": self.room,
            "status = ?": self.status,
            "origin = ?": self.origin,
            "+began >= ?": self.since,  # The + keeps SQLite to the slice, and off the index.
            "+began < ?": self.until,
        }
        clauses = [test for test, value in tests.items() if value is not None]
        values: list[object] = [value for value in tests.values() if value is not None]
        for word, agents, rooms in self.terms:
            clauses.append(
                f"(agent IN ({_marks(agents)}) OR room IN ({_marks(rooms)}) "
                f"OR id = ? OR {_SEARCHED} LIKE ? ESCAPE '!')"
            )
            values += [*agents, *rooms, word, "%" + re.sub(r"[!%_]", r"!\g<0>", word) + "%"]
        return " AND ".join(clauses) or "1", values


class Found(NamedTuple):
    page: list[Exchange]
    matches: int
    usd: float


class DayTotal(NamedTuple):
    day: int
    agent: str
    turns: int
    usd: float


class Exchanges:
    """Reads and writes the table. An open panel asks again and again, so answers are kept."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._answers: dict[object, Any] = {}
        with db.transaction():
            if not db.value("SELECT 1 FROM sqlite_master WHERE name = 'record_exchanges'"):
                for statement in (_TABLE, _INDEX, _EARLIER.format(going=_GOING)):
                    db.rows(statement)
            # The feature may have been disabled for a while.
            db.rows(_ENDED_UNSEEN)
            db.rows(_WIPED_UNSEEN)

    def get(self, turn: str) -> Exchange | None:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM record_exchanges WHERE id = ?", turn)
        return Exchange(*rows[0]) if rows else None

    def last_ended(self, conversation: str) -> str | None:
        turn: str | None = self._db.value(
            "SELECT id FROM record_exchanges WHERE ifnull(side, conversation) = ? "
            "AND status != 'going' ORDER BY number DESC LIMIT 1",
            conversation,
        )
        return turn

    def add(self, exchange: Exchange) -> None:
        query = f"REPLACE INTO record_exchanges ({_COLUMNS}) VALUES ({_marks(exchange)})"
        self._write(query, *exchange)

    def change(self, turn: str, **columns: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        query = f"UPDATE record_exchanges SET {assignments} WHERE id = ?"
        self._write(query, *columns.values(), turn)

    def forget(self, conversation: str) -> None:
        self._write("DELETE FROM record_exchanges WHERE conversation = ?", conversation)

    def prune(self, before: float) -> None:
        self._write(
            "DELETE FROM record_exchanges WHERE status != 'going' AND (began < ? OR number <= "
            "(SELECT number FROM record_exchanges ORDER BY number DESC LIMIT 1 OFFSET ?))",
            before,
            KEPT_AT_MOST,
        )

    async def find(self, wanted: Filter, offset: int, limit: int) -> Found:
        """Give one page of the matches, newest first, with the count and the cost of them all."""
        return await self._kept(self._find, wanted, offset, limit)

    async def totals(self, midnights: tuple[float, ...]) -> list[DayTotal]:
        """Add up each agent's turns between each midnight and the next."""
        return await self._kept(self._totals, midnights)

    async def pairs(self) -> set[tuple[str, str]]:
        """List each agent with each room in which it has an exchange."""
        return await self._kept(self._pairs)

    async def _find(self, wanted: Filter, offset: int, limit: int) -> Found:
        where, values = wanted.as_sql()
        matching = f"FROM record_exchanges WHERE number BETWEEN ? AND ? AND {where}"
        page: list[Exchange] = []
        matches, usd = 0, 0.0
        for span in self._slices():
            ((here, cost),) = self._db.rows(
                f"SELECT count(), total(usd) {matching}", *span, *values
            )
            if len(page) < limit and matches + here > offset:
                query = f"SELECT {_COLUMNS} {matching} ORDER BY number DESC LIMIT ? OFFSET ?"
                part = (limit - len(page), max(offset - matches, 0))
                page += [Exchange(*row) for row in self._db.rows(query, *span, *values, *part)]
            matches, usd = matches + here, usd + cost
            await asyncio.sleep(0)
        return Found(page, matches, usd)

    async def _totals(self, midnights: tuple[float, ...]) -> list[DayTotal]:
        query = (
            "SELECT agent, count(), total(usd) FROM record_exchanges "
            "WHERE began >= ? AND began < ? GROUP BY agent"
        )
        found = []
        for day, span in enumerate(pairwise(midnights)):
            found += [DayTotal(day, *row) for row in self._db.rows(query, *span)]
            await asyncio.sleep(0)
        return found

    async def _pairs(self) -> set[tuple[str, str]]:
        query = "SELECT DISTINCT agent, room FROM record_exchanges WHERE number BETWEEN ? AND ?"
        found: set[tuple[str, str]] = set()
        for span in self._slices():
            found.update(self._db.rows(query, *span))
            await asyncio.sleep(0)
        return found

    def _slices(self) -> list[tuple[int, int]]:
        oldest = self._db.value("SELECT min(number) FROM record_exchanges") or 1
        newest = self._db.value("SELECT max(number) FROM record_exchanges") or 0
        return [(last - _SLICE + 1, last) for last in range(newest, oldest - 1, -_SLICE)]

    async def _kept(self, work_out: Callable[..., Awaitable[T]], *arguments: object) -> T:
        if len(self._answers) >= _ANSWERS_KEPT:
            self._answers = {}
        # A write meanwhile replaces the dictionary, so what it outdates is not kept.
        answers, key = self._answers, (work_out.__name__, arguments)
        if key not in answers:
            answers[key] = await work_out(*arguments)
        answer: T = answers[key]
        return answer

    def _write(self, query: str, *values: object) -> None:
        self._db.rows(query, *values)
        self._answers = {}


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
