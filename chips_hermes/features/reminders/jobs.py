"""Hears what a room's jobs came to, and keeps them still while their room is put away."""

import asyncio
import math
from dataclasses import replace
from datetime import UTC

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.outbox.made_files import Maker
from chips_hermes.features.reminders import scheduler, wording
from chips_hermes.features.reminders.post import Poster
from chips_hermes.features.reminders.store import Promises, Scheduled
from chips_hermes.hermes import cron
from chips_hermes.hermes.cron import Firing, Job, Result, output
from chips_hermes.turn import unrun

POSTED_AT_ONCE = 5
OVERDUE_AFTER = 180  # Three of the scheduler's ticks.
AT_LEAST_EVERY = 30  # For a job that is changed or run in Hermes, and for a machine that slept.
_WHILE_FIRING = 2


class Round:
    """One look at a profile's jobs. They are listed before their sessions, so none is missed."""

    def __init__(
        self,
        clock: Clock,
        promises: Promises,
        poster: Poster,
        connection: ProfileConnection,
        listed: dict[str, Job],
    ) -> None:
        self._clock, self._promises, self._poster = clock, promises, poster
        self._client, self._home, self._listed = connection.client, connection.profile.home, listed
        self._connection = connection
        self._firings: list[Firing] = []
        self._read_since = math.inf

    async def look(self, promise: Scheduled, waited: float) -> float:
        """Post what a job came to, and say how soon to look again.

        `waited` is how long the job has been seen to be due.
        """
        job = self._listed.get(promise.id)
        if not self._poster.can_hear(promise):
            await self._shelve(promise, job)
            return math.inf
        if promise.shelved or promise.paused:
            await self._bring_back(promise, job)
            return 0

        before, who = promise.model_copy(), self._poster.listener(promise)
        said = self._remarks(promise, job, who) if job else {}
        makers: dict[str, Maker] = {}
        if job is None or job.settled > promise.since:
            if (heard := await self._results(promise, job)) is None:
                return _WHILE_FIRING
            said |= _told(promise, job, who, *heard, self._clock.now())
            makers = {
                each.id: Maker(each.firing.id, each.firing.started_at)
                for each in heard[0]
                if each.firing
            }
        if job and job.due and waited > OVERDUE_AFTER and not promise.trouble:
            promise.trouble = "overdue"
            said[f"overdue:{job.due}"] = wording.overdue(who, promise.name, job.due)
        if job is None or promise != before:
            await self._poster.say(promise, said, kept=job is None, makers=makers)

        if job and job.running:
            return _WHILE_FIRING
        if job is None or not (job.enabled or job.next_run_at):  # 0.22 lists a finished one.
            return math.inf
        if job.due is None or waited > OVERDUE_AFTER:
            return AT_LEAST_EVERY
        return min(max(job.due - self._clock.now(), _WHILE_FIRING), AT_LEAST_EVERY)

    async def _shelve(self, promise: Scheduled, job: Job | None) -> None:
        promise.name = ""
        # A one-off job is left to fire, since Hermes resumes none whose time has passed.
        if job and job.enabled and job.schedule.kind != "once":
            promise.paused = True
            self._promises.save(promise)
            await cron.switch(self._client, job.id, on=False)
        promise.shelved = True
        self._promises.save(promise)

    async def _bring_back(self, promise: Scheduled, job: Job | None) -> None:
        if job and promise.paused and not job.enabled and job.next_run_at:
            await cron.switch(self._client, job.id, on=True)
        promise.shelved = promise.paused = False
        self._promises.save(promise)

    def _remarks(self, promise: Scheduled, job: Job, who: wording.Listener) -> dict[str, str]:
        """Bring the promise up to date with a job that is new or was changed."""
        said = {}
        if not promise.schedule and job.due and not (job.running or job.last_run_at):
            now = self._clock.now()
            if scheduler.never_fires(self._connection, now):
                promise.trouble, said["never"] = "overdue", wording.never_fires(who, job.name)
            elif scheduler.is_failing(self._connection, now):
                promise.trouble, said["never"] = "overdue", wording.ticker_fails(who, job.name)
        if not said and promise.schedule != job.schedule.display and job.due and job.next_run_at:
            theirs = job.next_run_at.astimezone(who.zone).utcoffset()
            converted = who.zone is not UTC and theirs != job.next_run_at.utcoffset()
            if converted and job.schedule.names_an_hour:
                said[f"next:{job.due}"] = wording.next_time(who, job.name, job.due)
            if job.no_agent and self._home is None:
                promise.trouble = "failed"
                said["script"] = wording.unreadable(who, job.name)
        promise.name, promise.schedule = job.name, job.schedule.display
        promise.once_at = job.due if job.schedule.kind == "once" else None
        return said

    async def _results(
        self, promise: Scheduled, job: Job | None
    ) -> tuple[list[Result], int] | None:
        """Give the newest, oldest first, and how many came before. None while one is going."""
        until, home = job.settled if job else math.inf, self._home
        saved: list[Result] = []
        if home:
            saved = await asyncio.to_thread(output.results, home, promise.id, promise.since, until)
        waiting: list[Firing | Result] = [*(await self._fired(promise, until) or saved)]
        results: list[Result] = []
        while waiting and sum(bool(each.words) for each in results) < POSTED_AT_ONCE:
            if isinstance(newest := waiting.pop(), Firing):
                words = await cron.answer(self._client, newest)
                if words is None and _is_going(newest, job, self._clock.now()):
                    return None
                words = words or await cron.said_on_the_way(self._client, newest)
                at = newest.ended_at or newest.last_active or newest.started_at
                newest = Result(newest.first_id, at, words, firing=newest)
            if declared := cron.declared_failure(newest.words or ""):
                newest = replace(newest, words=None, reason=declared, is_declared=True)
            elif await _held_a_call(newest):
                newest = replace(newest, words=None, reason=unrun.REASON)
            silent = newest.words is not None and cron.is_silent(newest.words)
            results.insert(0, replace(newest, words="") if silent else newest)

        # A session does not say why it failed, and a firing may fail before it has one.
        reason = job.failure if job else saved[-1].reason if saved else ""
        if reason and results and results[-1].words is None:
            results[-1] = replace(results[-1], reason=results[-1].reason or reason)
        elif reason:
            at = job.settled if job else saved[-1].at
            results.append(Result(f"failed:{at}", at, None, reason))
        return results, len(waiting)

    async def _fired(self, promise: Scheduled, until: float) -> list[Firing]:
        if promise.since < self._read_since:
            self._firings = await cron.firings(self._client, promise.since)
            self._read_since = promise.since
        ours = (each for each in self._firings if each.job == promise.id)
        return [each for each in ours if promise.since < each.started_at <= until]


async def _held_a_call(result: Result) -> bool:
    if result.firing is None:  # What a script printed is no model's.
        return False
    return await asyncio.to_thread(unrun.holds_a_call, result.words or "")


def _is_going(firing: Firing, job: Job | None, now: float) -> bool:
    if firing.ended_at:
        return False
    active = max(firing.last_active, firing.started_at)
    if job and job.running:
        return True
    # Two runs of a job may overlap, and Hermes tells only of the one that it began last.
    newest_ended = job.latest_execution.finished_at if job else None
    outlived = job is None or (newest_ended is not None and active > newest_ended.timestamp())
    return outlived and now - active < cron.ABANDONED_AFTER


def _told(
    promise: Scheduled,
    job: Job | None,
    who: wording.Listener,
    results: list[Result],
    earlier: int,
    now: float,
) -> dict[str, str]:
    """Word what to post, by its cause, and move the promise past these results."""
    said, name = {}, promise.name
    if earlier:
        said[f"before:{results[0].id}"] = wording.left_out(who, name, earlier)
    for result in results:
        if result.words:
            said[result.id] = wording.result(who, name, result.words, result.at, now)
        elif result.words is None and result is results[-1] and promise.trouble != "failed":
            repeats = bool(job and job.due and job.schedule.kind != "once")
            said[result.id] = wording.failure(who, name, result.reason, result.at, repeats=repeats)
            if result.is_declared:
                said[result.id] += wording.in_full(result.reason)
        if result.words is not None:
            promise.trouble = ""
    if results and results[-1].words is None:
        promise.trouble = "failed"
    if job:
        promise.since = job.settled
    elif not (results or promise.trouble) and promise.once_at and promise.once_at < now:
        said["vanished"] = wording.vanished(who, name, promise.once_at)
    return said
