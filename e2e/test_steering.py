"""Stop, and words for a turn that is going."""

import pytest

from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def room(chips, any_hermes, start_bridge):
    await start_bridge(any_hermes)
    return chips.home


async def held(room, model, script):
    hold = model.hold()
    room.say(f"Begin {hold} {script}")
    run = await room.next_run()
    await hold.reached()
    return run, hold


async def heard_so_far(chips):
    """Events are taken in order, so an agent that is made shows that all before it were."""
    await chips.room_with_agent("Aside")


async def test_stop_ends_the_command_and_the_next_turn_is_told(room, model, tmp_path):
    began, after = tmp_path / "began", tmp_path / "after"
    room.say(f"[[run touch {began}; sleep 60]] [[run touch {after}]] [[say Never.]]")
    run = await room.next_run()
    await until(began.exists, "the command to start")
    run.stop()
    assert (await room.turn("Next [[say Here.]]")).reply == "Here."
    assert "was stopped" in (await model.heard("Next")).message
    assert (run.messages, after.exists()) == ([], False)


async def test_a_steer_reaches_the_model_within_the_same_turn(chips, room, model):
    run, hold = await held(room, model, "[[run true]] [[say First.]]")
    run.steer("Use the blue one")
    await heard_so_far(chips)
    hold.release()
    await run.ended()
    assert model.requests[-1].text.count("Use the blue one") == 1
    assert room.runs == [run]


async def test_a_steer_that_comes_after_the_last_step_starts_the_next_run(chips, room, model):
    run, hold = await held(room, model, "[[say First.]]")
    run.steer("[[say Second.]]")
    await heard_so_far(chips)
    hold.release()
    assert (await run.ended()).reply == "First.\n\nSecond."


async def test_a_follow_up_waits_for_the_turn(room, model):
    run, hold = await held(room, model, "[[say First.]]")
    run.steer("[[say Second.]]", "followup")
    hold.release()
    following = await (await room.next_run()).ended()
    assert (run.reply, following.reply) == ("First.", "Second.")
    assert run.ended_at < following.started_at


async def test_an_interrupt_stops_the_run_and_carries_on_with_its_words(room, model):
    room.say("[[run sleep 60]] [[say Never.]]")
    run = await room.next_run()
    await run.step_started()
    run.steer("[[say Instead.]]", "interrupt")
    await run.ended()
    assert (run.state, run.reply) == ("done", "Instead.")


async def test_words_that_a_stop_overtook_reach_the_next_turn(room, model):
    run, hold = await held(room, model, "[[say Never.]]")
    run.steer("Mind the heron")
    run.stop()
    hold.release()
    await room.turn("Next")
    assert "Mind the heron" in (await model.heard("Next")).text
