"""What the bridge knows of its agents and rooms."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from chips_hermes.store.database import Database


@dataclass
class Agent:
    key: str
    id: str | None = None  # None until Chips has registered it.
    name: str = ""
    origin: str | None = None  # The configured agent that it is, or copies. None for a new one.
    copy: bool = False
    lead: bool = False
    profile: str | None = None  # The name of that agent's profile.
    folder: str | None = None  # Under `folders`. Chosen once, so that a rename leaves it alone.
    space: str | None = None  # The room it is in, or else the last it had.
    seed: str | None = None  # A copy's session, until its first room takes it.
    seed_note: str | None = None


@dataclass
class Room:
    """One agent in one space."""

    id: str
    agent: str
    space: str
    session: str
    former: list[str] = field(default_factory=list)  # Earlier sessions, which a delete covers too.
    present: bool = True
    unclaimed: bool = False  # Asked for from the +; its turns wait for the claim.
    keyed: bool = False  # Opened from the + for this harness, so Chips counts it as its own.
    untitled: bool = False  # Its first words will title it.
    forked: bool = False  # Copied since its last run.
    paused: bool = False
    notes: list[str] = field(default_factory=list)  # For the model, at its next run.
    catch_up: dict[str, Any] | None = None
    rules: str = ""  # The room's, as Chips last gave them.
    allowed: list[str] = field(default_factory=list)  # Each "always" that Chips did not keep.
    wanted: list[str] = field(default_factory=list)  # Room files to fetch for the next turn.
    dropped: int = 0  # How much of the history the room was last told is left out.
    billed: dict[str, Any] | None = None  # The session's totals when usage was last sent.
    # The plugin's last word on the context window: used, limit (or None), model, session, at.
    reading: dict[str, Any] | None = None
    compactions: list[dict[str, Any]] = field(default_factory=list)  # Each: at, before, after.
    people: dict[str, Any] = field(default_factory=dict)  # `members`, and who spoke last: `asker`.
    waiting_since: float | None = None  # When Hermes last began to keep this room waiting.

    def move_to(self, lineage: list[str]) -> None:
        """Carry on in the last of these sessions."""
        every = dict.fromkeys([*self.former, self.session, *lineage])
        self.session = lineage[-1]
        self.former = [session for session in every if session != self.session]


def _dumps(record: Agent | Room) -> str:
    return json.dumps(vars(record), ensure_ascii=False)


class Facts:
    """Small values by name, such as the cursor."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, name: str) -> Any:
        value = self._db.value("SELECT value FROM facts WHERE name = ?", name)
        return None if value is None else json.loads(value)

    def set(self, name: str, value: object) -> None:
        if value is None:
            self._db.rows("DELETE FROM facts WHERE name = ?", name)
        else:
            self._db.rows("REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))


class Agents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, agent: str) -> Agent | None:
        return next(iter(self._select("WHERE id = ?", agent)), None)

    def by_key(self, key: str) -> Agent | None:
        return next(iter(self._select("WHERE key = ?", key)), None)

    def all(self) -> list[Agent]:
        return self._select("")

    def folders(self) -> list[str]:
        rows = self._db.rows("SELECT json_extract(body, '$.folder') FROM agents")
        return [folder for (folder,) in rows if folder]

    def save(self, agent: Agent) -> None:
        self._db.rows("REPLACE INTO agents VALUES (?, ?, ?)", agent.key, agent.id, _dumps(agent))

    def remove(self, agent: Agent) -> None:
        self._db.rows("DELETE FROM agents WHERE key = ?", agent.key)

    def _select(self, where: str, *values: object) -> list[Agent]:
        rows = self._db.rows(f"SELECT body FROM agents {where}", *values)
        return [Agent(**json.loads(body)) for (body,) in rows]


class Rooms:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, room: str) -> Room | None:
        return next(iter(self._select("id", room)), None)

    def __getitem__(self, room: str) -> Room:
        if (found := self.get(room)) is None:
            raise KeyError(room)
        return found

    def in_space(self, space: str) -> list[Room]:
        return self._select("space", space)

    def of_agent(self, agent: str) -> list[Room]:
        return self._select("agent", agent)

    def save(self, room: Room) -> None:
        self._db.rows(
            "INSERT INTO rooms (id, agent, space, body) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET agent = excluded.agent, body = excluded.body",
            room.id,
            room.agent,
            room.space,
            _dumps(room),
        )

    @contextmanager
    def changing(self, room: str) -> Iterator[Room]:
        """The room as it is now, saved afterwards. Never await inside."""
        with self._db.transaction():
            record = self[room]
            yield record
            self.save(record)

    def turn(self, room: str) -> str | None:
        state: str | None = self._db.value("SELECT turn FROM rooms WHERE id = ?", room)
        return state

    def set_turn(self, room: str, state: str | None) -> None:
        self._db.rows("UPDATE rooms SET turn = ? WHERE id = ?", state, room)

    def _select(self, column: str, value: str) -> list[Room]:
        rows = self._db.rows(f"SELECT body FROM rooms WHERE {column} = ? ORDER BY rowid", value)
        return [Room(**json.loads(body)) for (body,) in rows]
