"""Hermes's cron jobs, of every profile: each with its switch, its runs and their cost."""

import asyncio
import hashlib
import logging
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from chips_hermes.base.net import segment
from chips_hermes.base.status import State
from chips_hermes.chips import api
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import cron
from chips_hermes.hermes.cron.runs import Run, ended_runs
from chips_hermes.managed.host import Line
from chips_hermes.managed.setting import Json, Setting, editable, stamp, timestamp

log = logging.getLogger(__name__)

MOST_JOBS = 24
_INTERVALS = (5, 15, 30, 60, 120, 240, 480, 720, 1440, 10_080)
_A_YEAR = 525_600
_RUNS_A_POST = 200
_LOOK_BACK = 7 * 24 * 3600  # What Chips adds up for a job.
_READ_EVERY, _READ_WITH_NO_FILES = 900.0, 60.0
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_DOWN = "Hermes is not answering. Run: chips-hermes doctor"


@dataclass
class _Watch:
    grounds: object = None
    again_at: float = 0
    down: bool = False
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)


class Jobs(Setting):
    """Keeps, by profile: the `rows` last read, and by job the start of the last run `posted`.

    Chips forgets the runs of a job that a copy leaves out, so a Hermes that is down keeps its rows.
    """

    accepts = route = "jobs"
    frames = ("job.change",)
    of_agents, of_harness = False, True

    @cached_property
    def _watches(self) -> dict[Line, _Watch]:
        return defaultdict(_Watch)

    def copy(self, owner: str) -> Json:
        rows = []
        for job_id, (line, row) in self._shown().items():
            down = self._watches[line].down
            rows.append({"job_id": job_id, **row, **editable(_DOWN if down else "")})
            if down:
                rows[-1].pop("running_since", None)
        return {"jobs": rows}

    async def change(self, owner: str, frame: Json) -> None:
        job_id, on, every = str(frame.get("job_id")), frame.get("on"), frame.get("every")
        line, row = self._shown().get(job_id, (None, {}))
        if line is None:
            raise BridgeError("Hermes no longer has that job.")
        if not isinstance(on, bool) or every not in (None, *row.get("choices", ())):
            raise BridgeError("That is not on offer for this job.", "Pick one of the intervals.")
        job = (await self._read(line)).get(job_id.partition(":")[0])
        if job is None:
            raise BridgeError("Hermes no longer has that job.")
        try:
            # Either request times the next run from now, so neither is made without need.
            if every is not None and every != job.schedule.minutes:
                await cron.set_interval(line.client, job.id, int(every))
            if on != job.enabled:
                await cron.switch(line.client, job.id, on)
        finally:
            self._watches[line].again_at = 0
        await self._read(line)

    async def look(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for line in self.host.lines:
                watch, home = self._watches[line], line.profile.home
                grounds = (line.health.state, home and [stamp(each) for each in cron.files(home)])
                if grounds != watch.grounds or time.monotonic() > watch.again_at:
                    watch.grounds = grounds
                    tasks.create_task(self._catch_up(line))

    async def _catch_up(self, line: Line) -> None:
        watch = self._watches[line]
        watch.again_at = time.monotonic() + _READ_WITH_NO_FILES
        if not line.health.usable:  # What answers for it may be another profile.
            watch.down = line.health.state is not State.STARTING
            self.changed([self.host.harness])
            return
        try:
            found = await self._read(line)
            await self._post_runs(line, found)
        except (HermesError, api.Away, api.Refused) as error:
            log.debug("The jobs are not up to date: %s", error)
            return
        if any(job.running for job in found.values()):
            watch.again_at = 0
        elif line.profile.home:
            watch.again_at = time.monotonic() + _READ_EVERY

    async def _read(self, line: Line) -> dict[str, cron.Job]:
        watch = self._watches[line]
        async with watch.reading:
            try:
                found = await cron.jobs(line.client)
            except HermesError:
                watch.down = True
                raise
            finally:
                self.changed([self.host.harness])
            watch.down = False
            rows = {job.id: _row(job) for job in found.values() if _ID.fullmatch(job.id)}
            before = self._kept_of(line)
            posted = {job: at for job, at in before["posted"].items() if job in rows}
            self.keep(line.profile.url, {"rows": rows, "posted": posted} if rows else None)
            if before["rows"].keys() - rows.keys():
                self.host.store.scrub()  # It may have been deleted with its room, words and all.
        return found

    async def _post_runs(self, line: Line, found: dict[str, cron.Job]) -> None:
        shown = {
            id_.partition(":")[0]: id_ for id_, (its, _) in self._shown().items() if its is line
        }
        listed = [job for job in found.values() if job.id in shown]
        oldest, posted = time.time() - _LOOK_BACK, self._kept_of(line)["posted"]
        known = {job.id: max(oldest, posted.get(job.id, 0)) for job in listed}
        if runs := await ended_runs(line.client, listed, known):
            # Chips takes a run only of a job that it has.
            await self.send_now(self.host.harness)
            path = f"/v1/harnesses/{segment(self.host.harness)}/jobs/runs"
            for at in range(0, len(runs), _RUNS_A_POST):
                batch = [_run(run, shown[run.job]) for run in runs[at : at + _RUNS_A_POST]]
                await self.host.api.call("POST", path, {"runs": batch})
            kept = self._kept_of(line)
            ended = {run.job: max(found[run.job].settled, run.started_at) for run in runs}
            self.keep(line.profile.url, kept | {"posted": kept["posted"] | ended})

    def _kept_of(self, line: Line) -> Json:
        return self.kept.get(line.profile.url) or {"rows": {}, "posted": {}}

    def _shown(self) -> dict[str, tuple[Line, Json]]:
        """By its id in Chips. Past the limit, those that repeat come first, then the oldest."""
        every: list[tuple[str, tuple[Line, Json]]] = []
        for number, line in enumerate(self.host.lines):
            # A profile that was cloned has its original's ids.
            tag = f":{hashlib.sha256(line.profile.url.encode()).hexdigest()[:8]}" if number else ""
            every += [(job + tag, (line, row)) for job, row in self._kept_of(line)["rows"].items()]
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
