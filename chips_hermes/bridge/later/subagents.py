"""Waits for a background sub-agent, whose result Hermes adds to the session and tells nobody."""

import time

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import voice
from chips_hermes.bridge.later.ledger import Delegated
from chips_hermes.bridge.line import Line
from chips_hermes.hermes import background, sessions
from chips_hermes.turn import later

_WAITED_FOR = 24 * 3600
_SOONEST, _LATEST = 1, 60


async def look(hub: Hub, line: Line, promise: Delegated) -> float:
    """Returns how soon to look again: less often, the longer it has taken."""
    found = background.report(await sessions.peek(line.client, promise.session), promise.id)
    who, now = voice.listener(hub, promise), time.time()
    if found:
        at, findings = found
        each = [later.finding(f.goal, f.words, failed=f.failed) for f in findings]
        await voice.say(hub, promise, {"end": later.findings(who, each, at, now)}, kept=True)
    elif now - promise.since > _WAITED_FOR:
        await voice.say(hub, promise, {"end": later.never_reported(who, promise.since)}, kept=True)
    return min(max((now - promise.since) / 10, _SOONEST), _LATEST)
