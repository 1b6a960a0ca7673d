"""Two agents in one room."""

import sqlite3
from contextlib import closing

import pytest

from chips_hermes.sandbox.waiting import until

AGENTS = {"agents": [{}, {"name": "Ada"}, {"name": "Rex", "profile": "research"}]}


@pytest.fixture
def together(chips, start_bridge):
    async def start(hermes):
        await start_bridge(hermes, AGENTS)
        return chips.open_room("Team", await chips.agent("Ada"), await chips.agent("Rex"))

    return start


async def ended(room, count):
    return [await (await room.next_run()).ended() for _ in range(count)]


async def test_a_message_for_two_agents_is_a_turn_for_each(together, hermes, model):
    room, gate = await together(hermes), model.hold()

    room.say(f"for-both {gate} [[say Here.]]", to="all")
    await gate.reached(2)
    gate.release()

    runs = await ended(room, 2)
    assert {(run.agent.name, run.reply) for run in runs} == {("Ada", "Here."), ("Rex", "Here.")}
    told = {"research profile" in each.system: each.message for each in model.find("for-both")}
    assert "You are Ada" in told[False] and "You are Rex" in told[True]


async def test_one_agent_hands_work_to_another(together, hermes, model):
    room = await together(hermes)
    model.queue("split-the-work", "[[say @Rex find-the-paper]]")

    room.say("@Ada split-the-work")

    first, second = await ended(room, 2)
    assert (first.agent.name, second.agent.name, second.reply) == ("Ada", "Rex", "Noted.")
    request = await model.heard("find-the-paper")
    assert "research profile" in request.system
    assert request.message.endswith("Ada (agent) says:\n@Rex find-the-paper")
    await room.turn("@Ada how-did-it-go")
    assert "Rex:\n> Noted." in (await model.heard("how-did-it-go")).message
    assert len(room.runs) == 3


async def test_the_referees_note_reaches_the_model(chips, together, hermes, model):
    chips.limits.talk_stop = 2
    room = await together(hermes)
    model.queue("start-talking", "[[say @Rex ping-one]]")
    model.queue("ping-one", "[[say @Ada ping-two]]")

    room.say("@Ada start-talking")
    await ended(room, 3)

    assert "Stop, and tell a person" in (await model.heard("@Ada ping-two")).message


async def test_a_held_message_is_told_to_its_sender_and_handed_on_once_a_person_acts(
    together, hermes, model
):
    room, gate = await together(hermes), model.hold()
    model.queue("hand-it-on", f"{gate} [[say @Rex held-words]]")
    room.say("@Ada hand-it-on")
    await gate.reached()
    room.pause_agents()
    gate.release()
    await ended(room, 1)
    assert room.replies[-1].held and model.find("held-words") == []

    room.say("@Ada what-happened")

    assert {run.agent.name for run in await ended(room, 2)} == {"Ada", "Rex"}
    (told,) = [r for r in model.find("what-happened") if "research profile" not in r.system]
    assert "Your last message to another agent was held" in told.message
    (handed,) = [r for r in model.requests if "research profile" in r.system]
    assert handed.message.endswith("@Rex held-words")


async def test_a_spending_pause_reaches_each_agent_once(together, hermes, model):
    room = await together(hermes)

    room.referee.charge(3)
    room.say("after-the-pause", to="all")
    await ended(room, 2)
    await room.turn("@Ada later-on")

    told = ["Spending has reached its ceiling" in each.message for each in model.requests]
    assert told == [True, True, False]


async def overhear(room, gate):
    room.say(f"@Ada {gate} [[run true]] [[say Done.]]")
    run = await room.next_run()
    await gate.reached()
    aside = room.say("@Rex an-aside")
    await ended(room, 1)
    return run, aside


async def test_overheard_words_go_to_a_running_turn_and_only_then_are_marked_heard(
    chips, start_bridge, hermes22, model
):
    bridge, gate = await start_bridge(hermes22, AGENTS), model.hold()
    room = chips.open_room("Team", await chips.agent("Ada"), await chips.agent("Rex"))
    run, aside = await overhear(room, gate)
    with closing(sqlite3.connect(bridge.paths.database)) as state:
        taken = "SELECT 1 FROM active_turns WHERE json_extract(body, '$.run.steering[0].taken')"
        await until(lambda: state.execute(taken).fetchall(), "Hermes to take the words")
    assert aside.heard_by == []

    gate.release()
    await run.ended()

    assert aside.heard_by == [run] and len(room.runs) == 2
    assert "not addressed to you:\n> @Rex an-aside" in model.requests[-1].text


async def test_words_that_a_running_turn_cannot_take_are_not_marked_and_come_with_its_next(
    together, hermes, model
):
    if await hermes.supports("run_steer"):
        pytest.skip("every running turn of this Hermes can take words")
    room, gate = await together(hermes), model.hold()
    run, aside = await overhear(room, gate)

    gate.release()
    await run.ended()

    assert aside.heard_by == [] and "an-aside" not in model.requests[-1].text
    await room.turn("@Ada next-turn")
    assert "> @Rex an-aside" in (await model.heard("next-turn")).message


async def test_new_and_a_removal_touch_only_the_agent_they_name(chips, together, hermes, model):
    room, gate = await together(hermes), model.hold()
    room.say("told-to-both", to="all")
    await ended(room, 2)
    await room.turn("@Ada /new")
    room.say(f"recall {gate}", to="all")
    await gate.reached(2)

    room.remove(await chips.agent("Ada"))
    gate.release()

    assert {(r.agent.name, r.state) for r in await ended(room, 2)} == {
        ("Ada", "cancelled"),
        ("Rex", "done"),
    }
    kept = {"research profile" in r.system: "told-to-both" in r.text for r in model.find("recall")}
    assert kept == {True: True, False: False}
