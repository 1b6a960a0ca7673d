"""The feature's tables and tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chips_hermes.base.record import Record
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.features.workflows.state import Run, Step
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema, Table

OWNER = "workflows"  # Of its turns and cards.


class Copy(Record):
    """A design as it was when a room's runs began."""

    conversation: str
    document: dict[str, Any]


class StepTurn(Record):
    """The turn that a side conversation has for a step, and how much of its cost is counted."""

    conversation: str
    run: str
    node: str
    serial: int
    turn: str
    began: float = 0
    usd: float = 0
    tokens: int = 0


class GateCard(Record):
    conversation: str
    run: str
    node: str
    serial: int


class Shown(Record):
    """Says whose a run in Chips is, even after its end: a Stop may have crossed that."""

    conversation: str
    run: str


class Schedule(Record):
    """A schedule that a person has turned on."""

    conversation: str
    name: str
    document: dict[str, Any]  # The version that they turned on.
    timezone: str
    input: str = ""
    by: str = ""  # The person, unless it was done on this machine.
    due: float
    last_run: str = ""
    trouble: str = ""  # Why it could not start, which the room has been told.


RUNS = Schema("workflow_runs", Run, indexed=("conversation", "design"))
STEPS = Schema("workflow_steps", Step, indexed=("run",))
COPIES = Schema("workflow_copies", Copy)
TURNS = Schema("workflow_turns", StepTurn)
CARDS = Schema("workflow_cards", GateCard, indexed=("run",))
SHOWN = Schema("workflow_shown", Shown, indexed=("run",))
SCHEDULES = Schema("workflow_schedules", Schedule)
TABLES: tuple[Schema[Any], ...] = (RUNS, STEPS, COPIES, TURNS, CARDS, SHOWN, SCHEDULES)


class StepDue(Task):
    kind = "workflows.step_due"
    work = "Timing a workflow's step"
    conversation: str
    run: str
    node: str


class RunDue(Task):
    """Time to say that a run is still going, or to delete one that ended long ago."""

    kind = "workflows.run_due"
    work = "Looking after a workflow's run"
    conversation: str
    run: str


class Conclude(Task):
    """A step's turn has ended, and its files are still to be copied, or it was stopped."""

    kind = "workflows.conclude"
    work = "Ending a workflow's step"
    conversation: str
    side: str
    step: StepTurn
    reply: str | None


class Deliver(Task):
    kind = "workflows.deliver"
    work = "Sending a workflow's output"
    conversation: str
    run: str
    node: str
    serial: int


class ScheduleDue(Task):
    kind = "workflows.schedule_due"
    work = "Starting a workflow on its schedule"
    conversation: str
    name: str


class Steps(dict[str, Step]):
    """One run's steps by node. Each is read when it is first used."""

    def __init__(self, table: Table[Step], run: Run) -> None:
        super().__init__()
        self._table, self._run = table, run
        self._as_read: dict[str, str] = {}
        self.was_due: dict[str, float | None] = {}

    def __missing__(self, node: str) -> Step:
        run = self._run
        step = self._table.get(f"{run.id}:{node}")
        step = self[node] = step or Step(conversation=run.conversation, run=run.id, node=node)
        self._as_read[node], self.was_due[node] = step.model_dump_json(), step.due
        return step

    def save(self) -> None:
        for node, step in self.items():
            if step.model_dump_json() != self._as_read[node]:
                self._table.put(f"{step.run}:{node}", step)


class Store:
    """Opens the feature's tables."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.runs, self.steps = Table(db, RUNS), Table(db, STEPS)
        self.copies, self.turns = Table(db, COPIES), Table(db, TURNS)
        self.cards, self.schedules = Table(db, CARDS), Table(db, SCHEDULES)
        self.shown = Table(db, SHOWN)

    def steps_of(self, run: Run) -> Steps:
        return Steps(self.steps, run)

    @contextmanager
    def changing_step(self, run: Run, node: str) -> Iterator[Step]:
        steps = self.steps_of(run)
        yield steps[node]
        steps.save()

    def newest(self, conversation: str | None, name: str | None, count: int) -> list[Run]:
        """List the newest runs first: of one room and of one workflow, if those are given."""
        rows = self._db.rows(
            f"SELECT key, body FROM {RUNS.name} WHERE ifnull(conversation = ?, 1) "
            "AND ifnull(json_extract(body, '$.name') = ?, 1) ORDER BY rowid DESC LIMIT ?",
            *(conversation, name, count),
        )
        return [RUNS.read(*row) for row in rows]

    def going(self, conversation: str) -> list[str]:
        """List the ids of a room's runs that have not ended."""
        rows = self._db.rows(
            f"SELECT key FROM {RUNS.name} WHERE json_extract(body, '$.conversation') = ? "
            "AND json_extract(body, '$.ended_at') IS NULL",
            conversation,
        )
        return [key for (key,) in rows]

    def release_copy(self, key: str) -> None:
        """Delete a copy of a design, unless a run has it."""
        query = f"SELECT 1 FROM {RUNS.name} WHERE json_extract(body, '$.design') = ? LIMIT 1"
        if self._db.value(query, key) is None:
            self.copies.remove(key)

    def remove_run(self, run: Run) -> None:
        for table in (STEPS.name, CARDS.name, SHOWN.name):
            self._db.rows(f"DELETE FROM {table} WHERE json_extract(body, '$.run') = ?", run.id)
        self.runs.remove(run.id)
        self.release_copy(run.design)

    def wipe(self, conversation: str) -> bool:
        """Delete all of a room's records and tasks. Say whether it had a run."""
        had_one = bool(self.newest(conversation, None, 1))
        for schema in TABLES:
            self._db.rows(f"DELETE FROM {schema.name} WHERE conversation = ?", conversation)
        query = "DELETE FROM tasks WHERE conversation = ? AND kind LIKE 'workflows.%'"
        self._db.rows(query, conversation)
        return had_one
