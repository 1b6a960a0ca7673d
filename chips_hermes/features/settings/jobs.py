"""Hermes's cron jobs, of every profile: each with its switch, its runs and their cost."""

import asyncio
import hashlib
import logging
import re
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import Field

from chips_hermes.base.net import segment
from chips_hermes.base.record import Record
from chips_hermes.base.status import State
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.runtime.housekeeping import Housekeeping
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import api
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.features.settings.members import Members
from chips_hermes.features.settings.setting import (
    TRY_AGAIN,
    Json,
    Sender,
    Setting,
    editable,
    stamp,
    timestamp,
)
from chips_hermes.hermes import cron
from chips_hermes.hermes.cron.runs import Run, ended_runs
from chips_hermes.store.table import Schema, Table

log = logging.getLogger(__name__)

MOST_JOBS = 24
_INTERVALS = (5, 15, 30, 60, 120, 240, 480, 720, 1440, 10_080)
_A_YEAR = 525_600
_RUNS_A_POST = 200
_LOOK_BACK = 7 * 24 * 3600  # What Chips adds up for a job.
_READ_EVERY, _READ_WITH_NO_FILES = 900.0, 60.0
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_DOWN = f"Hermes is not answering. {TRY_AGAIN}"


@dataclass
class _Watch:
    grounds: object = None
    again_at: float = 0
    down: bool = False
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class ProfileJobs(Record):
    """A profile's jobs, by their ids."""

    rows: dict[str, Json] = Field(default_factory=dict)  # As Chips shows them, when last read.
    posted: dict[str, float] = Field(default_factory=dict)  # Up to when Chips has each one's runs.


JOBS = Schema("settings_jobs", ProfileJobs)


class Jobs(Setting):
    """Shows every profile's jobs, and posts their runs.

    Chips forgets the runs of a job that a copy leaves out, so a Hermes that is down keeps its rows.
    """

    accepts = route = "jobs"
    frames = ("job.change",)
    of_agents, of_harness = False, True

    def __init__(
        self,
        runtime: Runtime,
        members: Members,
        sender: Sender,
        chips: api.Api,
        housekeeping: Housekeeping,
    ) -> None:
        super().__init__(runtime, members, sender)
        self._api, self._housekeeping = chips, housekeeping
        self._jobs = Table(runtime.db, JOBS)
        self._watches: dict[ProfileConnection, _Watch] = defaultdict(_Watch)

    def copy(self, owner: str) -> Json:
        rows = []
        for job_id, (connection, row) in self._shown().items():
            down = self._watches[connection].down
            rows.append({"job_id": job_id, **row, **editable(_DOWN if down else "")})
            if down:
                rows[-1].pop("running_since", None)
        return {"jobs": rows}

    async def change(self, owner: str, frame: Json) -> None:
        job_id, on, every = str(frame.get("job_id")), frame.get("on"), frame.get("every")
        connection, row = self._shown().get(job_id, (None, {}))
        if connection is None:
            raise BridgeError("Hermes no longer has that job.")
        if not isinstance(on, bool) or every not in (None, *row.get("choices", ())):
            raise BridgeError("That is not on offer for this job.", "Pick one of the intervals.")
        job = (await self._read(connection)).get(job_id.partition(":")[0])
        if job is None:
            raise BridgeError("Hermes no longer has that job.")
        try:
            # Either request times the next run from now, so neither is made without need.
            if every is not None and every != job.schedule.minutes:
                await cron.set_interval(connection.client, job.id, int(every))
            if on != job.enabled:
                await cron.switch(connection.client, job.id, on)
        finally:
            self._watches[connection].again_at = 0
        await self._read(connection)

    async def look(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for connection in self.members.connections:
                watch, home = self._watches[connection], connection.profile.home
                grounds = (
                    connection.health.state,
                    home and [stamp(each) for each in cron.files(home)],
                )
                if grounds != watch.grounds or self.clock.monotonic() > watch.again_at:
                    watch.grounds = grounds
                    tasks.create_task(self._catch_up(connection))

    async def _catch_up(self, connection: ProfileConnection) -> None:
        watch = self._watches[connection]
        watch.again_at = self.clock.monotonic() + _READ_WITH_NO_FILES
        if not connection.health.usable:  # What answers for it may be another profile.
            watch.down = connection.health.state is not State.STARTING
            self.changed([self.members.harness])
            return
        try:
            found = await self._read(connection)
            await self._post_runs(connection, found)
        except (HermesError, api.Away, api.Refused) as error:
            log.debug("The jobs are not up to date: %s", error)
            return
        if any(job.running for job in found.values()):
            watch.again_at = 0
        elif connection.profile.home:
            watch.again_at = self.clock.monotonic() + _READ_EVERY

    async def _read(self, connection: ProfileConnection) -> dict[str, cron.Job]:
        watch = self._watches[connection]
        async with watch.reading:
            try:
                found = await cron.jobs(connection.client)
            except HermesError:
                watch.down = True
                raise
            finally:
                self.changed([self.members.harness])
            watch.down = False
            rows = {job.id: _row(job) for job in found.values() if _ID.fullmatch(job.id)}
            before = self._kept_of(connection)
            posted = {job: at for job, at in before.posted.items() if job in rows}
            with self.db.transaction():
                if (after := ProfileJobs(rows=rows, posted=posted)) != before:
                    self._jobs.put(connection.profile.url, after)
                if before.rows.keys() - rows.keys():
                    self._housekeeping.scrub()  # It may have gone with its room, words and all.
        return found

    async def _post_runs(self, connection: ProfileConnection, found: dict[str, cron.Job]) -> None:
        shown = {
            id_.partition(":")[0]: id_
            for id_, (its, _) in self._shown().items()
            if its is connection
        }
        listed = [job for job in found.values() if job.id in shown]
        oldest, posted = self.clock.now() - _LOOK_BACK, self._kept_of(connection).posted
        known = {job.id: max(oldest, posted.get(job.id, 0)) for job in listed}
        runs, until = await ended_runs(connection.client, listed, known, self.clock.now())
        if runs:
            # Chips takes a run only of a job that it has.
            await self.send_now(self.members.harness)
            path = f"/v1/harnesses/{segment(self.members.harness)}/jobs/runs"
            for at in range(0, len(runs), _RUNS_A_POST):
                batch = [_run(run, shown[run.job]) for run in runs[at : at + _RUNS_A_POST]]
                await self._api.call("POST", path, {"runs": batch})
        if until:
            with self._jobs.changing(connection.profile.url, ProfileJobs()) as kept:
                kept.posted |= until

    def _kept_of(self, connection: ProfileConnection) -> ProfileJobs:
        return self._jobs.get(connection.profile.url) or ProfileJobs()

    def _shown(self) -> dict[str, tuple[ProfileConnection, Json]]:
        """Give the jobs by their ids in Chips. Past the limit, those that repeat come first."""
        every: list[tuple[str, tuple[ProfileConnection, Json]]] = []
        for number, connection in enumerate(self.members.connections):
            # A profile that was cloned has its original's ids.
            tag = (
                f":{hashlib.sha256(connection.profile.url.encode()).hexdigest()[:8]}"
                if number
                else ""
            )
            every += [
                (job + tag, (connection, row))
                for job, row in self._kept_of(connection).rows.items()
            ]
        every.sort(key=lambda each: each[1][1].get("when", "").startswith("once"))
        return dict(every[:MOST_JOBS])


def _row(job: cron.Job) -> Json:
    name, minutes = in_brief(job.name, 40) or job.id[:40], job.schedule.minutes
    about = in_brief(job.prompt, 240) or in_brief(f"Runs {job.script or name}.", 240)
    row: Json = {"name": name, "about": about, "kind": "other", "on": job.enabled}
    if job.schedule.kind == "interval" and minutes and 0 < minutes <= _A_YEAR:
        row |= {"every": minutes, "choices": sorted({*_INTERVALS, minutes})}
    elif job.schedule.kind == "once" and (at := job.schedule.run_at):
        row["when"] = f"once, on {at:%Y-%m-%d at %H:%M %Z}".strip()
    else:
        row["when"] = in_brief(job.schedule.display, 60) or "On a schedule of its own"
    if job.due:
        row["next_at"] = timestamp(job.due)
    if job.running and (since := job.latest_execution.claimed_at):
        row["running_since"] = timestamp(since.timestamp())
    return row


def _run(run: Run, job_id: str) -> Json:
    spent = run.spent
    known = {
        "quiet": run.quiet,
        "error": in_brief(run.error, 200),
        # Hermes writes 0 for a price that it does not know.
        "cost_usd": spent and min(max(spent.cost_usd or 0, 0), 10_000),
        "tokens": spent and max((spent.input_tokens or 0) + (spent.output_tokens or 0), 0),
        "model": spent and in_brief(spent.model, 80),
    }
    return {
        "job_id": job_id,
        "run_id": run.id[:160],
        "started_at": timestamp(run.started_at),
        "ended_at": timestamp(max(run.ended_at, run.started_at)),
        "outcome": run.outcome,
    } | {name: value for name, value in known.items() if value}
