"""Reads what a run cost. Only its session knows the price, as a total of all its runs."""

import asyncio
import logging

from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.errors import HermesError
from chips_hermes.hermes import sessions
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.sessions import Session
from chips_hermes.turn.inputs import UsageRead

log = logging.getLogger(__name__)

_WITHIN = 5.0


async def read_usage(context: TurnContext, _: object) -> UsageRead:
    turn, client = context.turn, context.agent.connection.client
    read: list[Session] = []
    subagents: list[Session] = []
    try:
        async with asyncio.timeout(_WITHIN):
            read = await _sessions_of_the_run(context)
            if turn.run.delegated and read:
                subagents = await sessions.subagents(client, read[-1].id, turn.run.asked_at)
    except (TimeoutError, HermesError) as error:
        why = str(error) or f"{client.name} did not answer within {_WITHIN:.0f} s."
        log.info("The cost of turn %s could not be read: %s", turn.id, why)

    billed = (turn.run.billed if turn.session else context.conversation.billed) or {}
    parts = [
        now.spent_since(Session(**billed) if billed.get("id") == now.id else Session(id=now.id))
        for now in read
    ]
    ended = turn.run.ended
    told = ended.usage if ended else None
    spent = told if told and (told.input_tokens or told.output_tokens) else Spent.total(parts)
    model = (ended and ended.runtime.model) or (read and read[-1].model) or context.agent.model
    named = {"model": model or "", "cost_usd": Spent.total(parts).cost_usd}
    return UsageRead(
        spent=spent.model_copy(update=named),
        subagents=tuple(child.spent_since(Session(id=child.id)) for child in subagents),
        totals=read[-1].model_dump(exclude={"title"}) if read else None,
    )


async def _sessions_of_the_run(context: TurnContext) -> list[Session]:
    """Read its own session, and those that a compression has continued it in."""
    client = context.agent.connection.client
    found = [await sessions.get(client, context.session)]
    if found[0] and found[0].end_reason in ("compression", "branched"):  # A fork hides the first.
        lineage = (await sessions.transcript(client, found[0].id)).lineage
        found += [await sessions.get(client, session) for session in lineage[1:]]
        if not context.turn.session:
            with context.conversations.changing(context.conversation_id) as conversation:
                conversation.move_to(lineage)
    return [session for session in found if session]
