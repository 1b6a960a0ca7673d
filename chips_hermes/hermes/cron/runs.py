"""How each run of a job went, and what it cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from chips_hermes.hermes import cron
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.sessions import Session

_READ_AT_MOST = 200
_OUTCOMES: Mapping[str, Literal["done", "failed", "stopped"]] = {
    "completed": "done",
    "failed": "failed",
    "unknown": "stopped",
}
_NO_ANSWER = "It ended without an answer."
_CUT_OFF = "Hermes went down while it ran."


@dataclass(frozen=True)
class Run:
    job: str
    id: str
    started_at: float
    ended_at: float
    outcome: Literal["done", "failed", "stopped"]
    error: str = ""
    quiet: bool = False
    spent: Spent | None = None


async def ended_runs(
    client: Client, jobs: list[cron.Job], known: Mapping[str, float], now: float
) -> tuple[list[Run], dict[str, float]]:
    """List the runs that began after the time that `known` gives for their job.

    Also give the times that are known once those are. Hermes tells how only a job's newest run
    went, so the earlier ones are read from their sessions.
    """
    newer = {job.id: job for job in jobs if _over_until(job) > known[job.id]}
    if not newer:
        return [], {}
    firings = [
        firing
        for firing in await cron.firings(client, min(known[job] for job in newer))
        if firing.job in newer
        and known[firing.job] < firing.started_at <= _over_until(newer[firing.job])
    ][-_READ_AT_MOST:]
    found, until = [], {}
    for job in newer.values():
        runs = [await _of_firing(client, firing) for firing in firings if firing.job == job.id]
        until[job.id] = _over_until(job)
        if (latest := _latest(job)) and latest.started_at >= known[job.id]:
            own = _session_of(latest, runs)
            others = [run for run in runs if run is not own]
            if going := [run for run in others if _goes_on_beside(latest, run, now)]:
                first = min(run.started_at for run in (latest, *going))
                until[job.id] = math.nextafter(first, 0)
            # A script leaves no session, and nor does a run that fails before it reaches the model.
            told = replace(own, outcome=latest.outcome, error=latest.error) if own else latest
            runs = [*others, replace(told, quiet=told.quiet and told.outcome == "done")]
        elif job.latest_execution.lost_its_claim and runs and runs[-1].error == _NO_ANSWER:
            runs[-1] = replace(runs[-1], error=job.last_error or _NO_ANSWER)
        found += [run for run in runs if run.started_at <= until[job.id]]
    return found, until


def _over_until(job: cron.Job) -> float:
    """Give the time up to which runs can be told. Hermes records a run's end in two steps."""
    last = job.latest_execution
    if last.lost_its_claim:
        return job.settled
    if job.running and last.claimed_at:
        return min(job.settled, last.claimed_at.timestamp())
    return max(job.settled, last.finished_at.timestamp() if last.finished_at else 0)


def _latest(job: cron.Job) -> Run | None:
    last = job.latest_execution
    if last.lost_its_claim:
        return None
    if not (last.id and last.claimed_at and last.finished_at and last.status in _OUTCOMES):
        return None
    began, ended = last.claimed_at.timestamp(), last.finished_at.timestamp()
    error = {"failed": last.error or job.last_error, "unknown": _CUT_OFF}.get(last.status, "")
    return Run(job.id, last.id, began, ended, _OUTCOMES[last.status], error)


def _session_of(latest: Run, runs: list[Run]) -> Run | None:
    """Find the newest run among the sessions. Nothing links them, and two runs may overlap."""
    return min(
        (run for run in runs if latest.started_at <= run.started_at <= latest.ended_at),
        key=lambda run: (run.outcome != latest.outcome, abs(latest.ended_at - run.ended_at)),
        default=None,
    )


def _goes_on_beside(latest: Run, run: Run, now: float) -> bool:
    unended = run.outcome == "stopped" and latest.outcome != "stopped"
    return unended and run.ended_at > max(latest.started_at, now - cron.ABANDONED_AFTER)


async def _of_firing(client: Client, firing: cron.Firing) -> Run:
    """Read a run from its session alone."""
    answer = await cron.answer(client, firing)
    outcome: Literal["done", "failed", "stopped"]
    if answer is None:
        outcome, error = ("failed", _NO_ANSWER) if firing.ended_at else ("stopped", _CUT_OFF)
    else:
        error = cron.declared_failure(answer)
        outcome = "failed" if error else "done"
    return Run(
        firing.job,
        firing.first_id,
        firing.started_at,
        max(firing.ended_at or firing.last_active, firing.started_at),
        outcome,
        error,
        quiet=outcome == "done" and answer is not None and cron.is_silent(answer),
        spent=firing.spent_since(Session(id=firing.id)),
    )
