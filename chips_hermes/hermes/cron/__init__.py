"""Hermes's scheduled jobs, and the session that each firing of one leaves behind."""

import asyncio
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from chips_hermes.base.net import segment
from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes import asides, history, markers, sessions
from chips_hermes.hermes.client import Away, Client, Refused

ABANDONED_AFTER = 3600  # A firing that has not ended, and has done nothing for so long.
_PAGE = 200
_FIRING = re.compile(r"cron_(.+)_\d{8}_\d{6}")
_OUT_OF_STEPS = "maximum number of tool-calling iterations"
_CUT_OFF = "(The model reached its limit here, so the rest is missing.)"


class Schedule(Tolerant):
    kind: str = ""  # "once", "interval" or "cron".
    display: str = ""
    minutes: int | None = None
    run_at: datetime | None = None

    @property
    def names_an_hour(self) -> bool:
        """Whether a time zone decides when it fires."""
        if self.kind == "cron":
            return self.display.split()[1:2] != ["*"]
        return self.display.startswith("once at")


class Execution(Tolerant):
    id: str = ""
    status: str = ""
    error: str = ""
    claimed_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def lost_its_claim(self) -> bool:
        """Whether this is no run, but a scheduler that found the job taken by another."""
        return self.error.endswith(("execution was not started.", "claim was not acquired"))


class Job(Tolerant):
    id: str
    name: str = ""
    prompt: str = ""
    script: str = ""
    schedule: Schedule = Field(default_factory=Schedule)
    enabled: bool = True
    no_agent: bool = False  # Only a script, which leaves no session.
    next_run_at: datetime | None = None
    last_run_at: datetime | None = None  # When its last firing ended.
    last_error: str = ""
    latest_execution: Execution = Field(default_factory=Execution)

    @property
    def running(self) -> bool:
        return self.latest_execution.status in ("claimed", "running")

    @property
    def due(self) -> float | None:
        return self.next_run_at.timestamp() if self.enabled and self.next_run_at else None

    @property
    def settled(self) -> float:
        """Each firing that began before this time is over, by Hermes's clock."""
        return max(self.last_run_at.timestamp() if self.last_run_at else 0, self._cut_off)

    @property
    def failure(self) -> str:
        """Why its last firing failed, if it did."""
        if self._cut_off and self._cut_off == self.settled:
            return "Hermes went down while it ran"
        return self.last_error

    @property
    def _cut_off(self) -> float:
        # A gateway that was killed says so of its firings when it starts again, and only here.
        latest = self.latest_execution
        lost = latest.finished_at if latest.status == "unknown" else None
        return lost.timestamp() if lost else 0


@dataclass(frozen=True)
class Result:
    """What one firing came to."""

    id: str
    at: float
    words: str | None  # None if it failed.
    reason: str = ""  # Why, where that is known.
    is_declared: bool = False  # The reason is in the job's own words.
    firing: "Firing | None" = None  # Where it was read from one.


class Firing(sessions.Session):
    """One firing's session. A compressed one is listed under its newest id."""

    root: str = Field("", alias="_lineage_root_id")
    ended_at: float | None = None
    last_active: float = 0
    pinned: bool = False

    @property
    def first_id(self) -> str:
        return self.root or self.id

    @property
    def job(self) -> str:
        named = _FIRING.fullmatch(self.first_id)
        return named[1] if named else ""


def files(home: Path) -> tuple[Path, ...]:
    """One of these changes whenever a job does, or a run of one begins or ends."""
    return home / "cron" / "jobs.json", home / "cron" / "executions.db"


def _rows(client: Client, answer: dict[str, Any], field: str) -> list[dict[str, Any]]:
    if not isinstance(rows := answer.get(field), list):
        raise Away(f"{client.name} gave a list of scheduled work that cannot be read.")
    return [row for row in rows if isinstance(row, dict) and isinstance(row.get("id"), str)]


async def jobs(client: Client) -> dict[str, Job]:
    """By id, paused ones too. On 0.19 a job leaves the list after its last firing."""
    answer = await client.call("GET", "/api/jobs", params={"include_disabled": "true"})
    return {row["id"]: Job.model_validate(row) for row in _rows(client, answer, "jobs")}


async def firings(client: Client, since: float) -> list[Firing]:
    """Those of every job that began after `since`, oldest first."""
    found: dict[str, Firing] = {}
    offset = 0
    while True:
        query = {"source": "cron", "limit": _PAGE, "offset": offset}
        answer = await client.call("GET", "/api/sessions", params=query)
        page = [Firing.model_validate(row) for row in _rows(client, answer, "data")]
        found |= {each.first_id: each for each in page if each.started_at > since}
        # The most recently active come first, but 0.22 adds the pinned ones to every page.
        recent = [max(each.last_active, each.started_at) for each in page if not each.pinned]
        if not (answer.get("has_more") and recent) or min(recent) < since:
            return sorted(found.values(), key=lambda each: each.started_at)
        offset += _PAGE


async def answer(client: Client, firing: Firing) -> str | None:
    """Give all that it said for its reader, or None if it has not come to any last words."""
    messages = await sessions.peek(client, firing.id)
    if len(messages) < 2 or messages[-1].get("role") != "assistant":
        return None
    before, last = messages[-2:]
    # What Hermes itself writes after an error has no finish_reason. Nor has a forced summing-up.
    whole = last.get("finish_reason") or _OUT_OF_STEPS in history.text_of(before)
    words = history.last_words(messages).strip()
    if not whole or history.calls_of(last) or words in ("", "(empty)"):
        return None
    if is_silent(words) or declared_failure(words):
        return words
    earlier = await asyncio.to_thread(asides.before, messages, words)
    ending = [_CUT_OFF] if history.ends_cut_off(messages) else []
    return "\n\n".join([*earlier, words, *ending])


async def said_on_the_way(client: Client, firing: Firing) -> str | None:
    """Give the answer that a firing with no last words gave beside its tool calls, if any."""
    messages = await sessions.peek(client, firing.id)
    return "\n\n".join(await asyncio.to_thread(asides.before, messages, "")) or None


def is_silent(words: str) -> bool:
    """Say whether Hermes would deliver nothing for this answer."""
    return markers.is_silent_unasked(words)


def declared_failure(words: str) -> str:
    """Give the reason, if with this answer a job says that it has failed."""
    first, _, reason = words.partition("\n")
    if first.rstrip() != "[CRON_FAILURE]":
        return ""
    return reason.strip() or "It said that it had failed, and not why"


async def switch(client: Client, job: str, on: bool) -> None:
    await client.call("POST", f"/api/jobs/{segment(job)}/{'resume' if on else 'pause'}")


async def set_interval(client: Client, job: str, minutes: int) -> None:
    await client.call("PATCH", f"/api/jobs/{segment(job)}", json={"schedule": f"every {minutes}m"})


async def remove(client: Client, job: str) -> None:
    """Harmless to repeat. Its output files go with it, but not its sessions."""
    try:
        await client.call("DELETE", f"/api/jobs/{segment(job)}")
    except Refused as refusal:
        if refusal.status != 404:
            raise
