"""The whole state: one database, and a view of each of its tables."""

from pathlib import Path

from chips_hermes.store.database import Database
from chips_hermes.store.past import Past
from chips_hermes.store.queues import Chores, Inbox, Outbox, Queue
from chips_hermes.store.records import Agents, Facts, Rooms


class Store(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.facts = Facts(self)
        self.inbox = Inbox(self)
        self.outbox = Outbox(self)
        self.queue = Queue(self)
        self.chores = Chores(self)
        self.agents = Agents(self)
        self.rooms = Rooms(self)
        self.past = Past(self)

    def forget_room(self, room: str) -> None:
        with self.transaction():
            self.past.forget(room)
            self.rows("DELETE FROM outbox WHERE room = ?", room)
            self.rows("DELETE FROM queue WHERE room = ?", room)
            self.rows("DELETE FROM rooms WHERE id = ?", room)
            self.once_committed(self.scrub)

    def start_afresh(self) -> None:
        """For a new harness, which Chips lets into none of the old one's rooms or runs."""
        tables = "facts inbox outbox queue chores agents rooms turns replies files"
        with self.transaction():
            for table in tables.split():
                self.rows(f"DELETE FROM {table}")
