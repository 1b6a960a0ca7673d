"""Waits for a background sub-agent, whose result Hermes adds to the session and tells nobody."""

import asyncio

from chips_hermes.features.reminders import wording
from chips_hermes.features.reminders.post import Poster
from chips_hermes.features.reminders.store import Delegated, Promise, Unbilled
from chips_hermes.hermes import background, markers, sessions
from chips_hermes.hermes.client import Client
from chips_hermes.turn import costs, unrun

_WAITED_FOR = 24 * 3600
_SOONEST, _LATEST = 1, 60


async def look(poster: Poster, client: Client, promise: Delegated, now: float) -> float:
    """Post a sub-agent's result if it has one. Say how soon to look again."""
    found = background.report(await sessions.peek(client, promise.session), promise.id)
    who = poster.listener(promise)
    if found:
        at, findings = found
        each = [await asyncio.to_thread(_worded, finding) for finding in findings]
        await poster.say(promise, {"end": wording.findings(who, each, at, now)}, kept=True)
    elif now - promise.since > _WAITED_FOR:
        await poster.say(promise, {"end": wording.never_reported(who, promise.since)}, kept=True)
    return _next_look(promise, now)


async def bill(poster: Poster, client: Client, promise: Unbilled, now: float) -> float:
    """Report a sub-agent's cost if it has ended. Say how soon to look again."""
    found = await sessions.get(client, promise.id)
    if (found and found.end_reason) or now - promise.since > _WAITED_FOR:
        spent = found.spent_since(sessions.Session(id=found.id)) if found else None
        poster.send(promise, costs.late(promise.run, promise.id, spent) if spent else [], kept=True)
    return _next_look(promise, now)


def _worded(finding: background.Finding) -> str:
    if unrun.holds_a_call(finding.words):
        return wording.finding(finding.goal, f"{unrun.REASON}.", failed=True)
    words = markers.without_markers(finding.words) or "It had nothing to report."
    return wording.finding(finding.goal, words, failed=finding.failed)


def _next_look(promise: Promise, now: float) -> float:
    """Look less often, the longer it has taken."""
    return min(max((now - promise.since) / 10, _SOONEST), _LATEST)
