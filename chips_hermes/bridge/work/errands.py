"""Stops, steers and answers a run. Each is one try; the turn decides whether to make another."""

import logging
import time

from chips_hermes.bridge.work.work import Work
from chips_hermes.errors import HermesError
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import Away, NotTaken, Refused
from chips_hermes.turn.effects import Answer, Halt, Hand
from chips_hermes.turn.happenings import Answered, Handed

log = logging.getLogger(__name__)


async def halt(work: Work, effect: Halt) -> None:
    try:
        await runs.stop(work.seat.line.client, effect.run)
    except HermesError as error:
        log.info("Run %s was not stopped: %s", effect.run, error)


async def hand(work: Work, effect: Hand) -> Handed:
    async with work.in_order:
        try:
            return Handed(
                effect.id, await runs.steer(work.seat.line.client, effect.run, effect.text)
            )
        except HermesError as error:
            log.info("Run %s was not steered: %s", effect.run, error)
            return Handed(effect.id, taken=False)


async def answer(work: Work, effect: Answer) -> Answered:
    client, approval = work.seat.line.client, effect.approval
    if effect.request_id is None:
        try:
            since = await runs.newest_ask(client, effect.run)
        except Away:
            return Answered(approval, "early")
        if since is None and effect.strict:
            return Answered(approval, "gone")
        if (since and since > effect.newest) or time.time() >= effect.by:
            return Answered(approval, "early")
    if effect.yes and work.is_halting:  # A Stop was heard together with the yes.
        return Answered(approval, "early")
    # `always` would allow the whole class of command, far more than the person saw.
    choice = "once" if effect.yes else "deny"
    try:
        taken = await runs.answer(client, effect.run, choice, effect.request_id, every=effect.every)
    except NotTaken:
        return Answered(approval, "early")
    except Away:
        return Answered(approval, "unknown")
    except Refused as refusal:
        log.warning("An answer for run %s was refused: %s", effect.run, refusal)
        taken = False
    return Answered(approval, "taken" if taken else "gone")
