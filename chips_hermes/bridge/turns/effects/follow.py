"""Feeds a turn the events of its run, until that ends."""

from chips_hermes.bridge.runtime.config import patience
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.hermes import briefs
from chips_hermes.hermes.client import Away
from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.follow import Follower
from chips_hermes.turn.effects import FollowRun
from chips_hermes.turn.inputs import Found, Waiting
from chips_hermes.turn.state import mark_of


async def follow(context: TurnContext, effect: FollowRun) -> Ended | Found:
    turn, connection = context.turn, context.agent.connection

    def away(error: Away) -> None:
        connection.doubt()
        context.feed(Waiting(error.cause))

    follower = Follower(
        client=connection.client,
        session=context.session,
        mark=turn.mark,
        deliver=context.feed,
        away=away,
        patience=patience(),
        approval_timeout=connection.approval_timeout,
        cursor=turn.run.cursor,
    )
    try:
        if turn.run.id is None:
            mark = mark_of(turn.id, turn.run.index)
            traced = await follower.trace(
                lambda: briefs.run_of(connection.profile, mark), postponed=turn.run.postponed
            )
            return Found(traced) if isinstance(traced, str) else traced
        return await follower.checked(await follower.follow(turn.run.id, fresh=effect.fresh))
    finally:
        connection.freed.set()
