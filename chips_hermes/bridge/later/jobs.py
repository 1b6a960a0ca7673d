"""Hears what a room's jobs came to, and keeps them still while their room is put away."""

import asyncio
import math
import time
from dataclasses import replace
from datetime import UTC

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import voice
from chips_hermes.bridge.later.ledger import Ledger, Scheduled
from chips_hermes.bridge.line import Line
from chips_hermes.hermes import cron
from chips_hermes.hermes.cron import Firing, Job, Result, output
from chips_hermes.turn import later

POSTED_AT_ONCE = 5
OVERDUE_AFTER = 180  # Three of the scheduler's ticks.
AT_LEAST_EVERY = 30  # For a job that is changed or run in Hermes, and for a machine that slept.
_WHILE_FIRING = 2
_ABANDONED_AFTER = 3600


class Round:
    """One look at a profile's jobs. They are listed before their sessions, so none is missed."""

    def __init__(self, hub: Hub, line: Line, listed: dict[str, Job]) -> None:
        self._hub, self._line, self._listed = hub, line, listed
        self._firings: list[Firing] = []
        self._read_since = math.inf

    async def look(self, promise: Scheduled, waited: float) -> float:
        """`waited` is how long the job has been seen to be due. Returns how soon to look again."""
        job = self._listed.get(promise.id)
        if not voice.can_hear(self._hub, promise):
            await self._shelve(promise, job)
            return math.inf
        if promise.shelved or promise.paused:
            await self._bring_back(promise, job)
            return 0

        before, who = promise.model_copy(), voice.listener(self._hub, promise)
        said = self._remarks(promise, job, who) if job else {}
        if job is None or job.settled > promise.since:
            if (heard := await self._results(promise, job)) is None:
                return _WHILE_FIRING
            said |= _told(promise, job, who, *heard)
        if job and job.due and waited > OVERDUE_AFTER and not promise.trouble:
            promise.trouble = "overdue"
            said[f"overdue:{job.due}"] = later.overdue(who, promise.name, job.due)
        if job is None or promise != before:
            await voice.say(self._hub, promise, said, kept=job is None)

        if job and job.running:
            return _WHILE_FIRING
        if job is None or not (job.enabled or job.next_run_at):  # 0.22 lists a finished one.
            return math.inf
        if job.due is None or waited > OVERDUE_AFTER:
            return AT_LEAST_EVERY
        return min(max(job.due - time.time(), _WHILE_FIRING), AT_LEAST_EVERY)

    async def _shelve(self, promise: Scheduled, job: Job | None) -> None:
        promise.name = ""
        # A one-off job is left to fire, since Hermes resumes none whose time has passed.
        if job and job.enabled and job.schedule.kind != "once":
            promise.paused = True
            Ledger(self._hub).save(promise)
            await cron.switch(self._line.client, job.id, on=False)
        promise.shelved = True
        Ledger(self._hub).save(promise)

    async def _bring_back(self, promise: Scheduled, job: Job | None) -> None:
        if job and promise.paused and not job.enabled and job.next_run_at:
            await cron.switch(self._line.client, job.id, on=True)
        promise.shelved = promise.paused = False
        Ledger(self._hub).save(promise)

    def _remarks(self, promise: Scheduled, job: Job, who: later.Listener) -> dict[str, str]:
        """Brings the promise up to date with a job that is new or was changed."""
        said = {}
        if promise.schedule != job.schedule.display and job.due and job.next_run_at:
            theirs = job.next_run_at.astimezone(who.zone).utcoffset()
            converted = who.zone is not UTC and theirs != job.next_run_at.utcoffset()
            if converted and job.schedule.names_an_hour:
                said[f"next:{job.due}"] = later.next_time(who, job.name, job.due)
            if job.no_agent and self._line.profile.home is None:
                promise.trouble = "failed"
                said["script"] = later.unreadable(who, job.name)
        promise.name, promise.schedule = job.name, job.schedule.display
        promise.once_at = job.due if job.schedule.kind == "once" else None
        return said

    async def _results(
        self, promise: Scheduled, job: Job | None
    ) -> tuple[list[Result], int] | None:
        """The newest, oldest first, and how many came before them. None while one is going."""
        until, home = job.settled if job else math.inf, self._line.profile.home
        saved: list[Result] = []
        if home:
            saved = await asyncio.to_thread(output.results, home, promise.id, promise.since, until)
        waiting: list[Firing | Result] = [*(await self._fired(promise, until) or saved)]
        results: list[Result] = []
        while waiting and sum(bool(each.words) for each in results) < POSTED_AT_ONCE:
            if isinstance(newest := waiting.pop(), Firing):
                words = await cron.answer(self._line.client, newest)
                if words is None and _is_going(newest, job):
                    return None
                at = newest.ended_at or newest.last_active or newest.started_at
                newest = Result(newest.first_id, at, words)
            silent = newest.words is not None and cron.is_silent(newest.words)
            results.insert(0, replace(newest, words="") if silent else newest)

        # A session does not say why it failed, and a firing may fail before it has one.
        reason = job.failure if job else saved[-1].reason if saved else ""
        if reason and results and results[-1].words is None:
            results[-1] = replace(results[-1], reason=reason)
        elif reason:
            at = job.settled if job else saved[-1].at
            results.append(Result(f"failed:{at}", at, None, reason))
        return results, len(waiting)

    async def _fired(self, promise: Scheduled, until: float) -> list[Firing]:
        if promise.since < self._read_since:
            self._firings = await cron.firings(self._line.client, promise.since)
            self._read_since = promise.since
        ours = (each for each in self._firings if each.job == promise.id)
        return [each for each in ours if promise.since < each.started_at <= until]


def _is_going(firing: Firing, job: Job | None) -> bool:
    if firing.ended_at:
        return False
    active = max(firing.last_active, firing.started_at)
    return job.running if job else time.time() - active < _ABANDONED_AFTER


def _told(
    promise: Scheduled, job: Job | None, who: later.Listener, results: list[Result], earlier: int
) -> dict[str, str]:
    """What to post, by its cause. Moves the promise past these results."""
    said, name, now = {}, promise.name, time.time()
    if earlier:
        said[f"before:{results[0].id}"] = later.left_out(who, name, earlier)
    for result in results:
        if result.words:
            said[result.id] = later.result(who, name, result.words, result.at, now)
        elif result.words is None and result is results[-1] and promise.trouble != "failed":
            repeats = bool(job and job.due and job.schedule.kind != "once")
            said[result.id] = later.failure(who, name, result.reason, result.at, repeats=repeats)
        if result.words is not None:
            promise.trouble = ""
    if results and results[-1].words is None:
        promise.trouble = "failed"
    if job:
        promise.since = job.settled
    elif not (results or promise.trouble) and promise.once_at and promise.once_at < now:
        said["vanished"] = later.vanished(who, name, promise.once_at)
    return said
