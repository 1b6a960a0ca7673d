"""Rooms that a person opens from the +."""

import pytest

from e2e.traces import say_again


async def answered(room):
    return await (await room.next_run()).ended()


async def test_a_room_is_claimed_titled_and_answered_by_an_agent_of_its_own(chips, bridge, model):
    await chips.home.turn("said-at-home")
    room = chips.ask_for_room("計画を立てる: Lisbon in May", agent_name="Планер")
    for event in list(room.events):
        if event["type"] == "space.created":
            say_again(chips, event)

    run = await answered(room)

    assert (room.title, run.reply) == ("計画を立てる: Lisbon in May", "Noted.")
    assert room.replies[0].by is await room.claimed()
    first = await model.heard("Lisbon")
    assert first.text.count("Lisbon") == 1 and "said-at-home" not in first.text
    assert f"Your folder is {bridge.folder('Планер')}\n" in first.system
    await room.turn("and-then")
    assert (await model.heard("and-then")).text.count("Lisbon") == 1
    assert len(chips.agents) == 2


async def test_the_first_turn_is_the_agents_own_so_that_moving_it_ends_the_turn(
    chips, start_bridge, hermes22, model
):
    await start_bridge(hermes22)
    gate = model.hold()
    room = chips.ask_for_room(f"Plan a trip {gate}")
    run = await room.next_run()
    await gate.reached()

    room.agent.move_to(chips.open_room("Elsewhere"))

    assert run.state == "cancelled"


async def test_long_first_words_are_cut_and_a_persons_title_is_kept(chips, start_bridge, hermes22):
    await start_bridge(hermes22)
    long = chips.ask_for_room("Please help\nwith " + "something " * 40)
    titled = chips.ask_for_room("First words", title="Mine")

    await answered(long)
    await answered(titled)

    assert long.title == "Please help with something something something something…"
    assert titled.title == "Mine"


async def test_first_words_that_come_after_the_claim_still_title_the_room(
    chips, start_bridge, hermes22
):
    await start_bridge(hermes22)
    room = chips.ask_for_room(None)
    await room.claimed()

    assert (await room.turn("Words at last")).reply == "Noted."
    await room.until(lambda: room.title == "Words at last")


async def test_a_room_asked_for_while_the_bridge_was_off_gets_every_answer(chips, bridge, model):
    await bridge.stop()
    room = chips.ask_for_room("Plan a trip")
    room.say("second-message")
    chips.trouble.fail_requests(f"POST /v1/harnesses/{chips.harness.id}/spaces", times=2)
    await bridge.start()

    assert [(await answered(room)).state for _ in range(2)] == ["done", "done"]
    assert room.title == "Plan a trip" and room.agent is await room.claimed()
    assert (await model.heard("second-message")).text.count("Plan a trip") == 1


async def test_a_room_asked_for_before_a_bridge_ever_listened_is_answered(
    chips, make_bridge, hermes22, model
):
    env = chips.harness_env()
    room = chips.ask_for_room("Asked early", age=30)

    await make_bridge(hermes22, env=env).start()

    assert (await answered(room)).reply == "Noted."
    assert room.title == "Asked early" and len(model.requests) == 1


async def test_a_room_archived_before_its_claim_is_claimed_on_its_return(
    chips, start_bridge, hermes22, model
):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    room = chips.ask_for_room("Never mind")
    room.archive()
    await bridge.start()
    await chips.home.turn("Caught up?")

    room.unarchive()
    run = await room.turn("After all")

    assert run.reply == "Noted." and room.agent is await room.claimed()
    assert room.title == "After all"


async def test_a_room_is_claimed_while_hermes_is_down_and_answered_when_it_is_back(
    chips, start_bridge, hermes22
):
    await start_bridge(hermes22)
    await hermes22.stop()
    room = chips.ask_for_room("Plan a trip")
    await room.claimed()
    await hermes22.start()

    assert (await answered(room)).reply == "Noted."


async def test_beside_another_harness_it_takes_a_seat_and_leaves_the_title(
    chips, start_bridge, hermes22
):
    await start_bridge(hermes22)

    room = chips.ask_for_room("Both of you", beside=chips.other_agent("Scout"))

    assert (await answered(room)).reply == "Noted."
    assert room.title is None and room.replies[0].by is await room.claimed()


@pytest.mark.parametrize("refused", [False, True], ids=["without agents", "claim refused"])
async def test_the_harness_answers_itself_where_it_has_no_agent(
    chips, start_bridge, hermes22, model, refused
):
    await start_bridge(hermes22, capabilities=["new_spaces", *["agents"] * refused])
    await chips.home.turn("said-at-home")
    if refused:
        route = f"POST /v1/harnesses/{chips.harness.id}/spaces"
        chips.trouble.fail_requests(route, code="forbidden")

    room = chips.ask_for_room("Plan a trip")

    assert (await answered(room)).reply == "Noted."
    await room.turn("and-then")
    text = (await model.heard("and-then")).text
    assert "Plan a trip" in text and "said-at-home" not in text
