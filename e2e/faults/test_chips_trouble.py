"""Chips is away, loses things, refuses things, or sends nonsense."""

import json

import pytest

from chips_hermes.sandbox.waiting import until

on_the_stand_in = pytest.mark.parametrize("any_hermes", ["stand-in"], indirect=True)


async def test_work_goes_on_while_chips_is_away_and_arrives_once(
    chips, bridge, room, model, marks, replies
):
    hold = model.hold()
    room.say(f"{hold} {marks.leave('a')} [[say One.]]")
    room.say(f"{marks.leave('b')} [[say Two.]]")
    await hold.reached()
    await chips.go_away()
    hold.release()
    await until(lambda: marks.left == ["a", "b"], "both commands to run")
    room.say(f"{marks.leave('c')} [[say Three.]]")
    await chips.come_back()
    assert await replies(3) == ["One.", "Two.", "Three."]
    assert marks.left == ["a", "b", "c"]
    assert [[step.status for step in run.steps] for run in room.runs] == [["done"]] * 3


@pytest.mark.parametrize("mishap", ["half_open", "too_far_behind"])
async def test_a_socket_that_fails_is_replaced(chips, bridge, room, model, marks, replies, mishap):
    hold = model.hold()
    room.say(f"{hold} {marks.leave('a')} [[say One.]]")
    await hold.reached()
    getattr(chips.trouble, mishap)()
    room.say(f"{marks.leave('b')} [[say Two.]]")
    hold.release()
    assert (await replies(2), marks.left) == (["One.", "Two."], ["a", "b"])
    assert len(chips.harness.hellos) == 2


async def test_lost_acks_and_an_event_that_chips_never_answers_double_nothing(
    chips, bridge, room, marks, replies
):
    swallowed = chips.trouble.swallow("message.post")
    lost = chips.trouble.lose_acks(times=100)
    room.say(f"{marks.leave('a')} [[say One.]]")
    room.say(f"{marks.leave('b')} [[say Two.]]")
    assert (await replies(2), marks.left) == (["One.", "Two."], ["a", "b"])
    assert swallowed.caught[0]["text"] == "One."
    assert "run.completed" in [event["type"] for event in lost.caught]


async def test_a_refused_event_is_logged_and_its_turn_still_ends(chips, bridge, room, marks, model):
    kinds = ["run.started", "run.status", "step.log", "usage", "message.post", "run.completed"]
    traps = [chips.trouble.refuse(kind) for kind in kinds]
    hold = model.hold()
    room.say(f"{hold} {marks.leave('a')} [[say One.]]")
    run = await room.next_run()
    await chips.until(lambda: traps[kinds.index("run.status")].caught)
    hold.release()
    await run.ended()
    assert (run.state, room.replies[-1].text, marks.left) == ("done", "One.", ["a"])
    assert all(trap.caught for trap in traps)
    assert [kind for kind in kinds if f" a {kind}" not in bridge.log] == []

    chips.trouble.refuse("approval.request")
    run = await room.turn(f"[[run {marks.guarded('b')}]] [[result]]")
    assert ("BLOCKED" in run.reply, run.cards, marks.left) == (True, [], ["a"])


@on_the_stand_in
@pytest.mark.allow_faults("A run was left open")
async def test_a_failure_that_chips_will_not_take_is_posted_as_words(chips, bridge, room):
    chips.trouble.refuse("run.failed", times=2)
    room.say("[[fail 401]]")
    assert "could not finish this turn" in (await room.next_reply()).text
    assert (await room.turn("[[say Next.]]")).reply == "Next."


async def test_nonsense_from_chips_disturbs_no_turn(chips, bridge, room, model, replies):
    hold = model.hold()
    room.say(f"{hold} [[say One.]]")
    await hold.reached()
    message = {"type": "message.new", "id": "evt_x", "space_id": room.id, "text": "Nonsense."}
    deep = json.dumps({"frame": "event", "event": message | {"more": "?"}})
    chips.trouble.send()
    chips.trouble.send(
        *(deep.replace('"?"', "[" * depth + "]" * depth) for depth in (200, 970, 100_000)),
        {"frame": "ping", "ts": ["no time"]},
        {"frame": "event", "event": {"type": ["run.cancel"], "seq": "last"}},
        {"frame": "error", "idempotency_key": {}, "message": "\ud83d"},
        '{"frame": "event", "event": {"type": "run.cancel", "id": "\\ud83d", "ts": NaN}}',
    )
    room.say("[[say Two.]]")
    hold.release()
    assert await replies(2) == ["One.", "Two."]
    assert "nested too deeply" in bridge.log
    assert len(chips.harness.hellos) == 1


@on_the_stand_in
@pytest.mark.parametrize("bridge_is_off", [False, True])
async def test_after_chips_is_restored_each_new_message_is_answered_and_no_old_one(
    chips, bridge, room, marks, replies, bridge_is_off
):
    await room.turn(f"{marks.leave('a')} [[say Kept.]]")
    backup = len(chips.log)
    await room.turn(f"{marks.leave('b')} [[say Forgotten.]]")
    while json.loads((await bridge.run("status", "--json")).output)["unsent"]:
        pass  # An ending that is sent again, for a run that Chips forgot, would be refused.
    if bridge_is_off:
        await bridge.stop()
    await chips.go_away()
    chips.trouble.restore(backup)
    room.say(f"{marks.leave('c')} [[say Meanwhile.]]")
    await chips.come_back()
    if bridge_is_off:
        await bridge.start()
    await replies(3)
    await bridge.stop()
    await bridge.start()
    room.say(f"{marks.leave('d')} [[say Later.]]")
    assert await replies(4) == ["Kept.", "Forgotten.", "Meanwhile.", "Later."]
    assert marks.left == ["a", "b", "c", "d"]
    assert bridge.log.count("as after a restore") == 1


async def test_the_agent_is_told_how_old_a_late_message_is(bridge, room, model, replies):
    room.say("Fairly new.", age=50 * 60)
    room.say("Very late.", age=3 * 3600)
    await replies(2)
    assert " ago" not in model.requests[0].message
    assert "written 3 hours ago" in model.requests[1].message


@on_the_stand_in
async def test_a_replay_of_many_megabytes_is_taken_whole(chips, bridge, room, replies):
    await bridge.stop()
    for number in range(30):
        room.say(f"[[say {number}]] " + "é" * 60_000)
    await bridge.start()
    assert await replies(30) == [str(number) for number in range(30)]
