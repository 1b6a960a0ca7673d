"""Chips's events reach their handlers, and a handler's fault harms only its own work."""

import json

from chips_hermes.bridge.inbound.messages import Messages
from chips_hermes.chips import events
from chips_hermes.sandbox.waiting import until


def fail(*_):
    raise ZeroDivisionError("a mistake in the code")


async def test_each_room_gets_its_own_answers_in_order(chips, room):
    other = await chips.room_with_agent("Other")
    for number in range(3):
        room.say(f"[[say home {number}]]")
        other.say(f"[[say other {number}]]")
    for place, name in ((room, "home"), (other, "other")):
        runs = [await (await place.next_run()).ended() for _ in range(3)]
        assert [run.reply for run in runs] == [f"{name} {number}" for number in range(3)]


async def test_someone_who_is_not_allowed_gets_no_turn(chips, make_bridge, model):
    await make_bridge({"allow": ["owner"]}).start()
    chips.home.say("from-a-guest", by=chips.person("guest"))
    assert (await chips.home.turn("[[say For the owner.]]")).reply == "For the owner."
    assert len(chips.home.runs) == 1


async def test_what_was_said_while_it_was_off_is_answered_once(chips, bridge, room, hermes22):
    await bridge.stop()
    room.say("[[say Caught up.]]")
    await bridge.start()
    assert (await (await room.next_run()).ended()).reply == "Caught up."
    await bridge.restart()
    await room.turn("[[say Next.]]")
    assert len(hermes22.posted("/v1/runs")) == len(room.runs) == 2


async def test_a_message_whose_handler_raises_fails_in_its_room_and_is_kept(
    bridge, room, monkeypatch, caplog
):
    with monkeypatch.context() as patch:
        patch.setattr(Messages, "_take", fail)
        run = await room.turn("words-that-matter")
    assert run.state == "failed"
    assert "fault of its own" in run.error and "chips-hermes logs" in run.error
    assert "ZeroDivisionError" in caplog.text and "cannot be read" not in caplog.text
    ((kept,),) = bridge.sql("SELECT body FROM tasks WHERE error NOT NULL")
    assert json.loads(kept)["event"]["text"] == "words-that-matter"
    assert "message.new" in (await bridge.failures())[0]

    await bridge.restart()
    assert (await room.turn("[[say Well again.]]")).reply == "Well again."
    assert len(room.runs) == 2, "the room was told to send it again, so it is not run as well"


async def test_a_features_handler_that_raises_is_undone_and_the_turn_goes_on(bridge, room):
    conversation = bridge.conversation(room)

    def half_done(_):
        bridge.parts.outbox.post(conversation, "half", "Never sent.")
        fail()

    bridge.parts.router.on(events.Message, lambda m: m.text.startswith("[[") and half_done(m))
    assert (await room.turn("[[say Still answered.]]")).reply == "Still answered."
    said = [reply.text for reply in room.replies]
    assert "Never sent." not in said
    assert any("could not act" in words for words in said)


async def test_a_hook_that_raises_does_not_skip_the_next(bridge, room):
    heard = []
    bridge.parts.runtime.hooks.message_taken.add(fail)
    bridge.parts.runtime.hooks.message_taken.add(lambda _, message: heard.append(message.text))
    assert (await room.turn("one")).state == (await room.turn("two")).state == "done"
    assert heard == ["one", "two"]
    assert len(await bridge.failures()) == 1, "the same failure is only counted"


async def test_a_turn_ended_hook_that_raises_is_kept_and_called_again_at_the_next_start(
    bridge, room
):
    bridge.parts.runtime.hooks.turn_ended["ours"] = fail
    run = await room.turn("[[say Answered.]]")
    assert run.reply == "Answered."
    assert "Following up on a turn failed" in (await bridge.failures())[0]
    await room.until(lambda: "Following up on a turn failed" in room.replies[-1].text)

    heard = []
    mended = {"ours": lambda _, turn: heard.append(turn.id)}
    bridge.setups.append(lambda parts: parts.runtime.hooks.turn_ended.update(mended))
    await bridge.restart()
    await until(lambda: heard, "the hook to be called again")
    assert heard == [run.id]
    assert (await bridge.call("status"))["failed"] == 0


async def test_an_after_commit_action_that_raises_does_not_skip_the_next(bridge, room):
    db, done = bridge.parts.runtime.db, []
    with db.transaction():
        db.once_committed(fail)
        db.once_committed(lambda: done.append(True))
    assert done and len(await bridge.failures()) == 1
    assert (await room.turn("hello")).state == "done"


async def test_a_hook_that_a_run_needs_fails_that_turn_alone(bridge, room, hermes22):
    bridge.parts.runtime.hooks.instructions.append(fail)
    run = await room.turn("first")
    assert "fault of its own" in run.error and not hermes22.posted("/v1/runs")
    bridge.parts.runtime.hooks.instructions.remove(fail)
    assert (await room.turn("second")).state == "done"
