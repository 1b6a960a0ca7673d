"""Stops, steers and answers a run. Each is one try; the core decides whether to make another."""

import logging

from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.errors import HermesError
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import Away, NotTaken, Refused
from chips_hermes.turn.effects import AnswerApproval, AnswerClarify, SendAnswer, SteerRun, StopRun
from chips_hermes.turn.inputs import AboutToAnswer, Answered, AnswerRefused, Clarified, SteerTaken

log = logging.getLogger(__name__)


async def stop(context: TurnContext, effect: StopRun) -> None:
    try:
        await runs.stop(context.agent.connection.client, effect.run)
    except HermesError as error:
        log.info("Run %s was not stopped: %s", effect.run, error)


async def steer(context: TurnContext, effect: SteerRun) -> SteerTaken:
    async with context.steering:
        try:
            taken = await runs.steer(context.agent.connection.client, effect.run, effect.text)
        except HermesError as error:
            log.info("Run %s was not steered: %s", effect.run, error)
            taken = False
    return SteerTaken(effect.id, taken)


async def answer(context: TurnContext, effect: AnswerApproval) -> Answered | AnswerRefused | None:
    client, approval, waiting_since = context.agent.connection.client, effect.approval, None
    if effect.request_id is None:
        try:
            waiting_since = await runs.newest_ask(client, effect.run)
        except Away:
            return Answered(approval, "early")
    if not (permit := context.ask(SendAnswer, AboutToAnswer(effect, waiting_since))):
        return None
    try:
        taken = await runs.answer(
            client,
            effect.run,
            permit.choice,
            effect.request_id,
            every=effect.every,
            generation=effect.generation,
        )
    except NotTaken:
        return Answered(approval, "early")
    except Away:
        return Answered(approval, "unknown")
    except Refused as refusal:
        log.warning("An answer for run %s was refused: %s", effect.run, refusal)
        return AnswerRefused(approval, refusal.cause)
    return Answered(approval, "taken" if taken else "gone")


async def clarify(context: TurnContext, effect: AnswerClarify) -> Clarified | AnswerRefused:
    client, prompt = context.agent.connection.client, effect.prompt
    try:
        taken = await runs.clarify(client, effect.run, prompt, effect.generation, effect.words)
    except NotTaken:
        return Clarified(prompt, "early")
    except Away:
        return Clarified(prompt, "unknown")
    except Refused as refusal:
        log.warning("An answer for run %s was refused: %s", effect.run, refusal)
        return AnswerRefused(prompt, refusal.cause)
    return Clarified(prompt, "taken" if taken else "gone")
