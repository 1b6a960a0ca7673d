"""Reads from a run's session what its stream did not tell."""

import asyncio
import logging
from collections.abc import Iterator, Sequence

from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.errors import HermesError
from chips_hermes.hermes import history, sessions
from chips_hermes.hermes.plugin_events import Result
from chips_hermes.hermes_plugin import results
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
    context.feed(SessionRead(since is not None, tuple(_calls(since or ()))))


def _calls(messages: Sequence[sessions.Message]) -> Iterator[tuple[str, Result]]:
    for at, message in enumerate(messages):
        calls = history.calls_of(message)
        # Some models use an id again in a later step.
        answers = {str(m.get("tool_call_id")): m for m in messages[at + 1 : at + 1 + len(calls)]}
        for call, tool, arguments in calls:
            answer = answers.get(call, {})
            name = str(answer.get("tool_name") or tool)  # 0.22 calls some through `tool_call`.
            found = results.read(name, arguments, history.text_of(answer), str)
            yield name, Result.model_validate(found)
