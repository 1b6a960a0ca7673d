"""With `foldMessages`, the messages that pile up behind a turn are answered as one."""

import pytest

from chips_hermes.sandbox.waiting import until
from chips_hermes.turn.folding import MOST_MESSAGES
from tests.bridge.test_commands import busy, heard_so_far, said


@pytest.fixture
async def bridge(make_bridge):
    bridge = make_bridge({"foldMessages": True})
    await bridge.start()
    return bridge


@pytest.fixture
def sam(chips):
    return chips.person("member", "Sam")


async def idle(bridge, room):
    await heard_so_far(room)
    await until(bridge.parts.turns.queue.is_empty, "every turn to end")
    await heard_so_far(room)


def turns(model, words):
    """List, for each turn after the first, which of these words were said in it."""
    return [
        [word for word in words if f"says:\n{word}" in request.message]
        for request in model.requests[1:]
    ]


async def folded_and_waiting(room, model, hermes22, *messages):
    """Have messages become one turn, which Hermes then turns away."""
    hold = await busy(room, model)
    sent = [room.say(words, **more) for words, more in messages]
    await heard_so_far(room)
    hermes22.settings.max_runs = 0
    hold.release()
    await until(lambda: len(hermes22.posted("/v1/runs")) > 1, "Hermes to turn it away")
    await heard_so_far(room)
    return sent


async def test_they_are_one_turn_with_each_speaker_and_file(bridge, room, model, sam):
    hold = await busy(room, model)
    room.say("alpha", files={"a.txt": "a"})
    room.say("beta", by=sam, files={"b.txt": "b"})
    room.say("gamma")
    await heard_so_far(room)
    hold.release()
    await idle(bridge, room)
    assert len(room.runs) == 2
    told = model.requests[1].message
    order = ['"a.txt"', "says:\nalpha", '"b.txt"', "Sam (member) says:\nbeta", "says:\ngamma"]
    assert sorted(order, key=told.index) == order
    assert [told.count(word) for word in ("alpha", "beta", "gamma")] == [1, 1, 1]
    await room.turn("later")
    assert "beta" not in model.requests[-1].message


async def test_they_are_apart_unless_the_config_says_so(chips, make_bridge, model):
    bridge = make_bridge()
    await bridge.start()
    room = chips.home
    hold = await busy(room, model)
    room.say("alpha")
    room.say("beta")
    await heard_so_far(room)
    hold.release()
    await idle(bridge, room)
    assert turns(model, ["alpha", "beta"]) == [["alpha"], ["beta"]]


async def test_replies_corrections_and_commands_stay_out_and_keep_their_order(bridge, room, model):
    hello = room.replies[0]
    hold = await busy(room, model)
    room.say("a")
    room.say("b")
    room.say("c", reply_to=hello)
    hello.correct("d")
    for words in ("e", "!new", "f", "g", "!h"):
        room.say(words)
    await heard_so_far(room)
    hold.release()
    await idle(bridge, room)
    expected = [["a", "b"], ["c"], ["e"], ["f", "g"], ["!h"], ["d"]]
    assert turns(model, [*"abcdefg", "!h"]) == expected


async def test_a_great_pile_takes_several_turns(bridge, room, model):
    hold = await busy(room, model)
    words = [f"m{number}." for number in range(MOST_MESSAGES + 3)]
    for word in words:
        room.say(word)
    await heard_so_far(room)
    hold.release()
    await idle(bridge, room)
    assert turns(model, words) == [words[:MOST_MESSAGES], words[MOST_MESSAGES:]]


async def test_none_is_lost_or_doubled_by_a_crash(bridge, room, model, hermes22):
    await folded_and_waiting(room, model, hermes22, ("alpha", {}), ("beta", {}))
    await bridge.stop()
    hermes22.settings.max_runs = 10
    await bridge.start()
    await idle(bridge, room)
    assert turns(model, ["alpha", "beta"]) == [["alpha", "beta"]]


async def test_each_can_be_edited_or_deleted_until_hermes_is_asked(bridge, room, model, hermes22):
    messages = [
        ("alpha", {"files": {"a.txt": "a"}}),
        *((w, {}) for w in ("beta", "gamma", "delta")),
    ]
    alpha, beta, _, delta = await folded_and_waiting(room, model, hermes22, *messages)
    alpha.delete()
    beta.edit("changed")
    delta.edit("!new")
    queue, key = bridge.parts.turns.queue, bridge.conversation(room)
    await until(lambda: queue.length(key) == 2, "the last edit to be taken in")
    hermes22.settings.max_runs = 10
    await idle(bridge, room)
    assert turns(model, ["alpha", "beta", "changed", "gamma", "delta"]) == [["changed", "gamma"]]
    assert 'Attached "a.txt"' not in model.requests[1].message
    assert sum("Started afresh" in text for text in said(room)) == 1


async def test_a_demotion_takes_out_that_persons_alone(chips, bridge, room, model, hermes22, sam):
    await folded_and_waiting(room, model, hermes22, ("alpha", {}), ("beta", {"by": sam}))
    chips.set_role(sam, "guest")
    turns_now, key = bridge.parts.turns, bridge.conversation(room)
    await until(lambda: turns_now.current(key).asker != sam.id, "the turn to have another asker")
    hermes22.settings.max_runs = 10
    await idle(bridge, room)
    assert turns(model, ["alpha", "beta"]) == [["alpha"]]
    assert any("I did not start a message" in text for text in said(room))
