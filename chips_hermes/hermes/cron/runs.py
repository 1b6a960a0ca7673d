"""How each run of a job went, and what it cost."""

from collections.abc import Mapping
from dataclasses import dataclass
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


async def ended_runs(client: Client, jobs: list[cron.Job], known: Mapping[str, float]) -> list[Run]:
    """Those that began after the time that `known` gives for their job.

    Hermes tells how only a job's newest run went. The earlier ones are read from their sessions.
    """
    newer = {job.id: job for job in jobs if job.settled > known[job.id]}
    if not newer:
        return []
    firings = [
        each
        for each in await cron.firings(client, min(known[job] for job in newer))
        if each.job in newer and known[each.job] < each.started_at <= newer[each.job].settled
    ][-_READ_AT_MOST:]
    found = [await _of_firing(client, each, newer[each.job]) for each in firings]
    for job in newer.values():
        # A script leaves no session, and nor does a run that fails before it reaches the model.
        latest = _latest(job)
        if latest and not any(r.job == job.id and r.started_at >= latest.started_at for r in found):
            found += [latest] if latest.started_at > known[job.id] else []
    return found


def _latest(job: cron.Job) -> Run | None:
    last = job.latest_execution
    if not (last.id and last.claimed_at and last.finished_at and last.status in _OUTCOMES):
        return None
    began, ended = last.claimed_at.timestamp(), last.finished_at.timestamp()
    error = {"failed": last.error or job.last_error, "unknown": _CUT_OFF}.get(last.status, "")
    return Run(job.id, last.id, began, ended, _OUTCOMES[last.status], error)


async def _of_firing(client: Client, firing: cron.Firing, job: cron.Job) -> Run:
    answer, latest = await cron.answer(client, firing), _latest(job)
    outcome: Literal["done", "failed", "stopped"]
    if latest and latest.started_at <= firing.started_at:
        outcome, error = latest.outcome, latest.error
    elif answer is not None:
        outcome, error = "done", ""
    else:
        outcome, error = ("failed", _NO_ANSWER) if firing.ended_at else ("stopped", _CUT_OFF)
    return Run(
        job.id,
        firing.first_id,
        firing.started_at,
        max(firing.ended_at or firing.last_active, firing.started_at),
        outcome,
        error,
        quiet=outcome == "done" and answer is not None and cron.is_silent(answer),
        spent=firing.spent_since(Session(id=firing.id)),
    )
