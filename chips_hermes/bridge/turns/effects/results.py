"""Reads from a run's session what its stream did not tell."""

import asyncio
import logging

from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.errors import HermesError
from chips_hermes.hermes import calls, history, sessions
from chips_hermes.turn.inputs import SessionRead

log = logging.getLogger(__name__)

_WITHIN = 5.0


async def read_results(context: TurnContext) -> None:
    """Feed the turn its calls' results if it lacks any, or must know how far a cut run got."""
    turn = context.turn
    if turn.stopped or not (turn.run.unread or turn.run.was_cut_off):
        return
    try:
        async with asyncio.timeout(_WITHIN):
            messages = await sessions.peek(context.agent.connection.client, context.session)
    except (TimeoutError, HermesError) as error:
        log.info("The results of turn %s could not be read: %r", turn.id, error)
        return
    since = history.after(messages, turn.mark)
    made = tuple((call.tool, call.result) for call in calls.made_in(since or ()))
    context.feed(SessionRead(since is not None, made))
