"""A state of format 1, left by a bridge that was killed at work. Every release must open it.

Never make format-1.db anew: it stands for the states on people's machines.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from chips_hermes.bridge.inbound.handshake import STREAM
from chips_hermes.store.migrations import FORMAT
from chips_hermes.store.summary import Summary
from chips_hermes.store.table import ONLY, Table
from chips_hermes.turn import core, effects, inputs
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Stage, Turn
from tests.store.parts import Parts, summarize


@pytest.fixture
def store(tmp_path):
    copy = Path(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path))
    with closing(sqlite3.connect(copy)) as plain:
        assert plain.execute("PRAGMA user_version").fetchone() == (1,)
    with closing(Parts(copy)) as store:
        yield store


def room_of(store, name):
    (agent,) = (each for each in store.directory.agents.all().values() if each.name == name)
    (room,) = store.conversations.of_agent(agent.id)
    return room.id


def test_it_opens_in_the_present_format_with_its_cursor_and_its_past(store):
    assert store.db.value("PRAGMA user_version") == FORMAT
    assert summarize(store.db.path, verify=True) == Summary(rooms=2, turns=1, queued=2, unsent=3)
    assert Table(store.db, STREAM)[ONLY].cursor == 31
    assert [each.name for each in store.history.versions(room_of(store, "Hermes"))] == ["notes.txt"]
    assert ("Read it.",) in store.db.rows("SELECT text FROM replies")


def test_its_turn_is_followed_again_and_its_open_card_takes_a_yes(store):
    body = store.db.value("SELECT body FROM active_turns WHERE key = ?", room_of(store, "Hermes"))
    turn = Turn.model_validate_json(body, extra="forbid")
    (ask,) = turn.run.approvals
    assert (ask.stage, ask.asked.command) == (Stage.SHOWN, "rm -rf ./build")
    now = ask.asked.timestamp + 10
    assert core.advance(turn, inputs.Resumed(), now).effects == [effects.FollowRun(fresh=False)]
    (answer,) = core.advance(turn, inputs.Decided(ask.id, "approved"), now).effects
    assert (answer.run, answer.request_id) == (turn.run.id, ask.asked.request_id)
    last_check = inputs.AboutToAnswer(answer, waiting_since=ask.asked.timestamp)
    assert core.advance(turn, last_check, now).effects == [effects.SendAnswer("once")]


def test_its_queue_is_in_order_and_none_of_it_would_be_taken_twice(store):
    room, words = room_of(store, "Hermes"), []
    while entry := store.queue.first(room):
        request = Request.model_validate(store.queue.unchecked(entry), extra="forbid")
        assert not store.history.add_turn(request.turn, room, request.at)
        words.append(request.message.text.partition(" [[")[0])
        store.queue.remove(entry)
    assert words == ["Tidy up.", "Then test.", "Then ship. 🚢"]


def test_its_unsent_events_still_wait_in_order(store):
    unsent = store.outbox.waiting(room_of(store, "Other"))
    assert [event["type"] for event in unsent] == ["message.post", "usage", "run.completed"]
    assert unsent[0]["text"] == "Not yet sent."
