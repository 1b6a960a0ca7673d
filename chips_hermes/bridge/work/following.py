"""Feeds a turn the events of its run, until that ends."""

from chips_hermes.bridge.line import patience
from chips_hermes.bridge.work.work import Work
from chips_hermes.hermes import plugin
from chips_hermes.hermes.client import Away
from chips_hermes.hermes.events import Ended
from chips_hermes.hermes.follow import Follower
from chips_hermes.turn.effects import Follow
from chips_hermes.turn.happenings import Found, Unreachable
from chips_hermes.turn.state import mark_of


async def follow(work: Work, effect: Follow) -> Ended | Found:
    turn, line = work.turn, work.seat.line

    def away(error: Away) -> None:
        line.doubt()
        work.feed(Unreachable(error.cause))

    follower = Follower(
        client=line.client,
        session=work.room.session,
        mark=turn.mark,
        deliver=work.feed,
        away=away,
        patience=patience(),
        approval_timeout=line.approval_timeout,
        cursor=turn.cursor,
    )
    try:
        if turn.run is None:
            mark = mark_of(turn.id, turn.leg)
            traced = await follower.trace(lambda: plugin.run_of(line.profile, mark))
            return Found(traced) if isinstance(traced, str) else traced
        return await follower.follow(turn.run, fresh=effect.fresh)
    finally:
        line.freed.set()
