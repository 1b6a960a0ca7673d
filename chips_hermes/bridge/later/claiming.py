"""Which jobs and sub-agents are a room's: those that its own turns' tool calls returned."""

import logging
import time
from datetime import datetime

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import voice
from chips_hermes.bridge.later.ledger import Delegated, Ledger, Scheduled, Unbilled, Unread
from chips_hermes.bridge.line import Line
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import background, sessions
from chips_hermes.turn import later
from chips_hermes.turn.state import Turn

log = logging.getLogger(__name__)

# 0.19 may stamp a turn's messages only when it saves them, after a job of theirs has fired.
_STAMPED_WITHIN = 3600


def instructions(hub: Hub, room: str) -> str:
    line = hub.roster.line(hub.roster.agent_of(hub.store.rooms[room]))
    return later.instructions(_zone_of(line))


def _zone_of(line: Line) -> str:
    """The one in which Hermes reads a schedule, where its files tell."""
    if line.profile.home is None:
        return ""
    named = line.variable("HERMES_TIMEZONE") or line.setting("timezone")
    return str(named or f"now UTC{datetime.now().astimezone():%z}")


def expect(hub: Hub, room_id: str, turn: Turn) -> None:
    """Have the turn read, and its sub-agents billed when they end."""
    room = hub.store.rooms[room_id]
    try:
        profile = hub.roster.line(hub.roster.agent_of(room)).profile
    except ConfigError:
        return
    people = {
        m["participant_id"] for m in room.people.get("members", []) if m.get("kind") == "person"
    }
    asker = turn.asker if turn.asker in people else room.people.get("asker", "")
    ledger = Ledger(hub)
    unread = Unread(
        id=turn.mark,
        room=room_id,
        profile=(profile.name, profile.url),
        asker=asker,
        since=time.time(),
        session=room.session,
    )
    ledger.add(unread)
    # Otherwise the plugin or the turn's tally has counted them, or Chips has no run to bill.
    if not (turn.subagents_metered or turn.delegated or turn.unannounced):
        whose = unread.model_dump(include={"room", "profile", "asker", "since"})
        for session in turn.unbilled.values():
            ledger.add(Unbilled(id=session, run=turn.id, **whose))


async def read(hub: Hub, line: Line, turn: Unread) -> None:
    left = background.left_by(await sessions.peek(line.client, turn.session), turn.id)
    ledger, whose = Ledger(hub), turn.model_dump(include={"room", "profile", "asker"})
    with hub.store.transaction():
        if not ledger.save(turn, kept=True) or left is None:
            return
        for job in left.jobs:
            log.info("Job %s will report to its room.", job.job_id)
            promise = Scheduled(id=job.job_id, since=left.began - _STAMPED_WITHIN, **whose)
            promise.name = job.name if voice.can_hear(hub, turn) else ""
            if job.next_run_at and job.schedule.startswith("once"):
                promise.once_at = job.next_run_at.timestamp()
            ledger.add(promise)
        for each in left.delegations:
            ledger.add(Delegated(id=each, since=turn.since, session=turn.session, **whose))
