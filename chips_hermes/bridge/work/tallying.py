"""Reads what a run cost. Only its session knows the price, as a total of all its runs."""

import asyncio
import logging

from chips_hermes.bridge.work.work import Work
from chips_hermes.errors import HermesError
from chips_hermes.hermes import sessions
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.sessions import Session
from chips_hermes.turn.happenings import Tallied

log = logging.getLogger(__name__)

_WITHIN = 5.0


async def tally(work: Work, _: object) -> Tallied:
    turn, client = work.turn, work.seat.line.client
    read: list[Session] = []
    subagents: list[Session] = []
    try:
        async with asyncio.timeout(_WITHIN):
            read = await _sessions_of_the_run(work)
            if turn.delegated and read:
                subagents = await sessions.subagents(client, read[-1].id, turn.asked_at)
    except (TimeoutError, HermesError) as error:
        log.info("The cost of turn %s could not be read: %s", work.id, error)

    billed = work.room.billed or {}
    parts = [
        each.spent_since(Session(**billed) if billed.get("id") == each.id else Session(id=each.id))
        for each in read
    ]
    told = turn.ended.usage if turn.ended else None
    spent = told if told and (told.input_tokens or told.output_tokens) else Spent.total(parts)
    model = turn.ended and turn.ended.runtime.model
    named = {
        "model": model or (read and read[-1].model) or work.seat.model or "",
        "cost_usd": Spent.total(parts).cost_usd,
    }
    return Tallied(
        spent=spent.model_copy(update=named),
        subagents=tuple(each.spent_since(Session(id=each.id)) for each in subagents),
        totals=read[-1].model_dump(exclude={"title"}) if read else None,
    )


async def _sessions_of_the_run(work: Work) -> list[Session]:
    """Its own, and those that a compression has continued it in."""
    client = work.seat.line.client
    found = [await sessions.get(client, work.room.session)]
    if found[0] and found[0].end_reason in ("compression", "branched"):  # A fork hides the first.
        lineage = (await sessions.transcript(client, found[0].id)).lineage
        found += [await sessions.get(client, each) for each in lineage[1:]]
        with work.store.rooms.changing(work.room_id) as room:
            room.move_to(lineage)
    return [each for each in found if each]
