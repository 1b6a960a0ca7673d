"""The queries that every bridge answers: `status`, `doctor` and `revision`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from chips_hermes.bridge.control import findings, stored
from chips_hermes.bridge.control.findings import Problem
from chips_hermes.bridge.control.report import Report
from chips_hermes.bridge.control.server import Command, ControlServer, Result
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.store import summary
from chips_hermes.store.table import Schema


class StatusQuery(Command):
    name = "status"


class DoctorQuery(Command):
    name = "doctor"


class RevisionQuery(Command):
    """Asks for a mark that differs once any answer may. It is cheap enough to ask often."""

    name = "revision"


class Queries:
    """Answers from the running bridge, so that nothing else need open its state."""

    def __init__(
        self,
        runtime: Runtime,
        control: ControlServer,
        report: Report,
        schemas: Callable[[], Sequence[Schema[Any]]],
    ) -> None:
        self._runtime, self._report, self._schemas = runtime, report, schemas
        self._control = control
        self.checks: list[Callable[[], Iterable[Problem]]] = []  # Features add theirs.
        control.add(StatusQuery, self._status)
        control.add(DoctorQuery, self._doctor)
        control.add(RevisionQuery, self._revision)

    async def _status(self, *_: object) -> Result:
        rows = self._runtime.db.rows
        status = replace(self._report.status, agents=self._report.roster.everyone())
        going = [asdict(turn) for turn in stored.turns(rows)]
        return asdict(status) | asdict(summary.count(rows)) | {"going": going}

    async def _revision(self, *_: object) -> Result:
        status, rows = self._report.status, self._runtime.db.value("SELECT total_changes()")
        return {"revision": f"{status.pid}.{rows}.{self._control.changes}.{hash(repr(status))}"}

    async def _doctor(self, *_: object) -> Result:
        rows = self._runtime.db.rows
        problems = findings.in_state(rows, self._schemas())
        for check in self.checks:
            with self._runtime.failures.attempt("A check for doctor") as attempt:
                problems += check()
            if attempt.error:
                problems.append(Problem("fail", attempt.error.cause, attempt.error.fix))
        return asdict(summary.count(rows)) | {"problems": problems}
