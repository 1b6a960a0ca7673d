"""Fills a stopped bridge's record with made-up turns, to measure the panel on a full one."""

import time
from contextlib import closing
from pathlib import Path

from chips_hermes.bridge.directory.history import History, Outcome
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.chips import ids
from chips_hermes.features.record.exchanges import Exchange, Exchanges
from chips_hermes.store.database import Database
from chips_hermes.turn.request import CHAT

_SPAN = 29 * 24 * 3600  # The bridge prunes what is older than 30 days.
_FAILURE = "Hermes could not finish this turn (the model is overloaded)."


def seed_record(database: Path, count: int) -> None:
    """Spread turns over the last 29 days and the state's rooms, of which it must have one.

    They have no words, since Hermes never ran them.
    """
    with closing(Database(database)) as db, db.transaction():
        exchanges, history, now = Exchanges(db), History(db), time.time()
        rooms = [each for each in Conversations(db).all().values() if not each.beside]
        for number in range(count):
            room, turn = rooms[number % len(rooms)], ids.derive("run", "seed", number)
            began = now - _SPAN * (count - number) / count
            outcome = Outcome(origin=CHAT, status="completed")
            if number % 25 == 7:
                outcome = Outcome(origin=CHAT, status="failed", error=_FAILURE)
            history.add_turn(turn, room.id, began)
            history.set_reached(turn)
            history.set_outcome(turn, outcome)
            exchange = Exchange(
                id=turn,
                conversation=room.id,
                agent=room.agent,
                room=room.space,
                began=began,
                ended=began + 2 + number % 40,
                origin="message",
                status=outcome.status,
                error=outcome.error,
                asker="Owner",
                folder=str(database.parent / "agents" / "Hermes"),
                model="scripted",
                tools="terminal read_file" if number % 3 else "",
                usd=0.002 * (1 + number % 17),
                input_tokens=12_000 + number % 900,
                output_tokens=40 + number % 300,
                session=room.session,
            )
            exchanges.add(exchange)
