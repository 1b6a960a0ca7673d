"""Settings that a person changes in Chips."""

from chips_hermes.sandbox.waiting import until

BEAT, HOUR = "This is your heartbeat", 3600


async def turn_on(agent):
    await agent.heartbeat.sent()
    assert await agent.heartbeat.change(True, 60).answered() == "saved"


async def test_a_heartbeat_beats_each_hour_and_once_after_a_long_sleep(chips, room, clock, model):
    await turn_on(chips.main)
    for number, passed in enumerate((HOUR, 24 * HOUR), 1):
        model.queue(BEAT, f"[[say Beat {number}.]]")
        clock.advance(passed)
        assert (await (await room.next_run()).ended()).reply == f"Beat {number}."
    await room.turn("hello")
    assert len(model.find(BEAT)) == 2


async def test_a_heartbeat_that_is_turned_off_is_silent(chips, room, clock, model):
    await turn_on(chips.main)
    assert await chips.main.heartbeat.change(False, 60).answered() == "saved"
    clock.advance(2 * HOUR)
    await room.turn("hello")
    assert not model.find(BEAT)


async def test_a_heartbeat_waits_for_the_turn_that_is_going(chips, room, clock, model):
    await turn_on(chips.main)
    hold = model.hold()
    room.say(f"{hold} [[say First.]]")
    await hold.reached()
    model.queue(BEAT, "[[say Beat.]]")
    clock.advance(HOUR)
    hold.release()
    assert (await room.next_reply()).text == "First."
    await until(lambda: clock.advance(1) or model.find(BEAT), "the beat")
    assert (await room.next_reply()).text == "Beat."


async def test_a_chosen_model_is_one_agents_and_outlasts_a_restart(chips, bridge, room, model):
    other = await chips.room_with_agent("Other")
    await other.agent.model.sent()
    assert await other.agent.model.change("scripted-large", "low").answered() == "saved"
    await bridge.restart()
    await other.turn("from-the-other")
    await room.turn("from-home")
    assert (await model.heard("from-the-other")).model == "scripted-large"
    assert (await model.heard("from-home")).model == "scripted"


async def test_an_edit_of_the_soul_is_saved_in_hermes(chips, bridge, hermes22):
    await chips.main.context_files.sent()
    assert await chips.main.context_files.edit("SOUL.md", "Be brief.").answered() == "saved"
    assert (hermes22.home / "SOUL.md").read_text() == "Be brief."
