"""What the bridge has to say reaches its room once, in order, whatever Chips does meanwhile."""

from chips_hermes.sandbox.waiting import until


def texts(room):
    return [reply.text for reply in room.replies[1:]]


async def test_what_is_said_while_chips_is_away_arrives_in_order_after_a_restart(
    chips, bridge, room
):
    conversation = bridge.conversation(room)
    await chips.go_away()
    await until(lambda: not bridge.parts.chips.live.is_set(), "the socket to close")
    for number in range(30):
        bridge.parts.outbox.post(conversation, f"key-{number}", f"Post {number}")
    assert (await bridge.call("status"))["unsent"] == 30
    await bridge.stop()
    await chips.come_back()
    await bridge.start()
    await room.until(lambda: len(texts(room)) == 30)
    assert texts(room) == [f"Post {number}" for number in range(30)]


async def test_an_event_that_is_stored_twice_or_not_acknowledged_arrives_once(chips, bridge, room):
    conversation, lost = bridge.conversation(room), chips.trouble.lose_acks("message.post")
    for key, words in (("same", "Once"), ("same", "Once"), ("last", "Last")):
        bridge.parts.outbox.post(conversation, key, words)
    await room.until(lambda: "Last" in texts(room))
    assert texts(room) == ["Once", "Last"] and lost.caught


async def test_a_reply_that_chips_refuses_on_its_run_is_posted_without_it(chips, room):
    chips.trouble.refuse(lambda event: event["type"] == "message.post" and "run_id" in event)
    await room.turn("[[say The words matter.]]")
    assert texts(room) == ["The words matter."]


async def test_a_reply_brings_its_file(bridge, room):
    report = bridge.folders / "Hermes" / "report.txt"
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text("Figures")
    run = await room.turn(f"[[say Here.\\nMEDIA:{report}]]")
    assert [(file.filename, file.path.read_bytes()) for file in run.files] == [
        ("report.txt", b"Figures")
    ]
    await until(lambda: not list(bridge.paths.state.glob("*/**/report.txt")), "the copy to go")


async def test_a_room_that_is_held_holds_up_no_other(chips, bridge, room):
    other = await chips.room_with_agent("Other")
    runtime, held = bridge.parts.runtime, {bridge.conversation(room)}
    runtime.hooks.holds.append(held.__contains__)
    bridge.parts.outbox.post(bridge.conversation(room), "held", "Held")
    assert (await other.turn("[[say Free.]]")).reply == "Free."
    assert texts(room) == []
    runtime.changes.notify(held.pop())
    assert (await room.next_reply()).text == "Held"


async def test_a_card_that_chips_refuses_is_a_no(chips, room, hermes22, tmp_path):
    chips.trouble.refuse("approval.request")
    run = await room.turn(f"[[run rm -rf {tmp_path}/x]] [[say Went on.]]")
    assert run.reply == "Went on." and not hermes22.commands
