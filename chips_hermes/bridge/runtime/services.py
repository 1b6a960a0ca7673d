"""The services that any part may use, none of which knows an agent or a room."""

from dataclasses import dataclass

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.runtime.background import Background
from chips_hermes.bridge.runtime.changes import Changes
from chips_hermes.bridge.runtime.failures import FailurePolicy
from chips_hermes.bridge.runtime.hooks import Hooks
from chips_hermes.bridge.runtime.tasks import TaskQueue
from chips_hermes.store.database import Database


@dataclass(frozen=True)
class Runtime:
    """Storage, time, and the ways to have work done."""

    db: Database
    clock: Clock
    failures: FailurePolicy
    background: Background
    changes: Changes
    tasks: TaskQueue
    hooks: Hooks

    @classmethod
    def on(cls, db: Database, clock: Clock) -> "Runtime":
        failures, changes = FailurePolicy(db, clock), Changes(db)
        background = Background(failures, clock)
        tasks = TaskQueue(db, clock, failures, background, changes)
        return cls(db, clock, failures, background, changes, tasks, Hooks(failures))
