"""Waits for a background sub-agent, whose result Hermes adds to the session and tells nobody."""

import time

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import voice
from chips_hermes.bridge.later.ledger import Delegated, Ledger, Promise, Unbilled
from chips_hermes.bridge.line import Line
from chips_hermes.hermes import background, sessions
from chips_hermes.turn import costs, later
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Turn

_WAITED_FOR = 24 * 3600
_SOONEST, _LATEST = 1, 60


async def look(hub: Hub, line: Line, promise: Delegated) -> float:
    """Returns how soon to look again."""
    found = background.report(await sessions.peek(line.client, promise.session), promise.id)
    who, now = voice.listener(hub, promise), time.time()
    if found:
        at, findings = found
        each = [later.finding(f.goal, f.words, failed=f.failed) for f in findings]
        await voice.say(hub, promise, {"end": later.findings(who, each, at, now)}, kept=True)
    elif now - promise.since > _WAITED_FOR:
        await voice.say(hub, promise, {"end": later.never_reported(who, promise.since)}, kept=True)
    return _next_look(promise)


async def bill(hub: Hub, line: Line, promise: Unbilled) -> float:
    """Chips takes usage on a run that has ended. Returns how soon to look again."""
    found = await sessions.get(line.client, promise.id)
    if (found and found.end_reason) or time.time() - promise.since > _WAITED_FOR:
        move = Move(Turn(id=promise.run, entry=0), time.time())
        if found:
            costs.report(move, found.id, found.spent_since(sessions.Session(id=found.id)))
        with hub.store.transaction():
            if voice.can_hear(hub, promise) and Ledger(hub).save(promise, kept=True):
                hub.courier.send(promise.room, *move.events)
    return _next_look(promise)


def _next_look(promise: Promise) -> float:
    """Less often, the longer it has taken."""
    return min(max((time.time() - promise.since) / 10, _SOONEST), _LATEST)
