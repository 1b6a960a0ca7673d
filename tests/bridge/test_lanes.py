"""Tasks from other harnesses, agents that call each other, and turns beside a room's chat."""

import asyncio
import itertools

import pytest

from chips_hermes.bridge.plugin_host.tools import Relayed
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import RunCompleted, RunStarted
from chips_hermes.sandbox.script import say, tool
from chips_hermes.sandbox.waiting import until
from chips_hermes.turn.request import Request

TWO = {"agents": [{"name": "Ada"}, {"name": "Bo"}]}
NUMBERS = itertools.count()


async def held_turn(room, model):
    hold = model.hold()
    room.say(f"{hold} [[say Done.]]")
    run = await room.next_run()
    await hold.reached()
    return run, hold


def call(bridge, turn, name, id_=None, **arguments):
    """Call a tool as the plugin does, for a turn that is going."""
    parts = bridge.parts
    conversation = parts.history.conversation_of(turn)
    relayed = Relayed(call=id_ or f"call {next(NUMBERS)}", tool=name, arguments=arguments)
    return asyncio.ensure_future(
        parts.tools.run(conversation, parts.turns.current(conversation), relayed)
    )


@pytest.fixture
async def pair(chips, make_bridge):
    bridge = make_bridge(TWO)
    await bridge.start()
    return bridge, chips.open_room("Bo's", await chips.agent("Bo"))


async def test_a_task_from_another_harness_is_a_turn_whose_summary_is_its_answer(
    chips, room, model
):
    lead = chips.other_agent("Claude")
    lane = chips.others.delegate(lead, chips.main, "[[say Seven.]]", constraints=["Be brief"])
    assert ((await lane.run.ended()).state, lane.run.reply) == ("done", "Seven.")
    assert lane.taken and lane.updates[-1]["summary"] == "Seven."
    assert "> Be brief" in model.requests[0].message


async def test_a_task_for_a_guest_or_a_stranger_fails_unstarted(chips, bridge, room, model):
    guest, stranger, lead = chips.person("guest"), chips.person("member"), chips.other_agent("Cy")
    room.add(guest)
    await room.turn("hello")
    bridge.sql("DELETE FROM people WHERE key = ?", stranger.id)
    for person in (guest, stranger):
        lane = chips.others.delegate(lead, chips.main, "a task", on_behalf_of=person)
        assert '"allow"' in (await lane.run.ended()).error
    assert not model.find("a task")


async def test_a_waiting_task_is_dropped_by_a_stop_and_failed_by_a_demotion(chips, room, model):
    person, lead = chips.person("member"), chips.other_agent("Claude")
    room.add(person)
    run, hold = await held_turn(room, model)
    stopped = chips.others.delegate(lead, chips.main, "first task")
    demoted = chips.others.delegate(lead, chips.main, "second task", on_behalf_of=person)
    stopped.run.stop()
    chips.remove_person(person)
    assert (await demoted.run.ended()).state == "failed"
    hold.release()
    await run.ended()
    await room.turn("hello")
    assert not model.find(" task")


async def test_an_agent_of_ours_works_in_a_fresh_session_that_only_its_caller_can_resume(
    chips, pair, model
):
    bridge, bos = pair
    await bos.turn("Bo's own secret")
    run, hold = await held_turn(chips.home, model)
    first = await call(
        bridge, run.id, "agent_run", agent="@bo", task="[[run echo hi]] [[say One.]]"
    )
    assert (first["answer"], first["steps"]) == ("One.", ["Run · echo hi (1 line of output)"])
    again = await call(
        bridge, run.id, "agent_resume", session=first["session"], text="[[say Two.]]"
    )
    assert (again["answer"], again["session"]) == ("Two.", first["session"])
    silent = await call(bridge, run.id, "agent_run", agent="Bo", task="[[say NO_REPLY]]")
    assert (silent["ok"], silent["answer"]) == (True, "")
    told = model.find("[[say Two.]]")[0].text
    assert "One." in told and "own secret" not in told
    assert [(await lane.run.ended()).room for lane in run.lanes] == [bos] * 3

    theirs, their_hold = await held_turn(bos, model)
    refused = await call(bridge, theirs.id, "agent_resume", session=first["session"], text="x")
    assert "no such session" in refused["error"]
    hold.release()
    their_hold.release()
    await run.ended()
    await theirs.ended()


async def test_a_called_agent_has_both_rooms_guards_cannot_search_and_cannot_call_back(
    chips, pair, model
):
    (bridge, bos), inner = pair, model.hold()
    run, _ = await held_turn(chips.home, model)
    waiting = call(bridge, run.id, "agent_run", agent="Bo", task=f"{inner} [[say Late.]]")
    lane = await run.next_lane()
    await inner.reached()
    side = bridge.parts.history.conversation_of(lane.run.id)
    assert bridge.parts.directory.conversations[side].callers == [chips.home.id]
    assert (await bos.turn("[[say Meanwhile.]]")).reply == "Meanwhile."
    for agent in ("Ada", "Bo"):
        assert (
            "loop" in (await call(bridge, lane.run.id, "agent_run", agent=agent, task="x"))["error"]
        )
    assert "another room" in (await call(bridge, lane.run.id, "room_search", query="x"))["error"]
    run.stop()
    assert not (await waiting)["ok"]
    await until(lambda: bridge.parts.turns.queue.is_empty(), "both turns to end")
    assert lane.state == "cancelled"


async def test_a_callee_is_stopped_when_its_caller_ends_without_it(chips, pair, model):
    (bridge, _), inner = pair, model.hold()
    run, hold = await held_turn(chips.home, model)
    waiting = call(bridge, run.id, "agent_run", agent="Bo", task=f"{inner} [[say Late.]]")
    lane = await run.next_lane()
    await inner.reached()
    hold.release()
    assert "no longer waits" in (await lane.run.ended()).error
    assert not (await waiting)["ok"]


async def test_a_call_for_which_no_run_is_free_is_refused_at_once(chips, make_bridge, model):
    bridge = make_bridge({"agents": [{"name": "Ada", "runsAtOnce": 1}, {"name": "Bo"}]})
    await bridge.start()
    await chips.agent("Bo")
    run, hold = await held_turn(chips.home, model)
    assert "no run free" in (await call(bridge, run.id, "agent_run", agent="Bo", task="x"))["error"]
    unknown = await call(bridge, run.id, "agent_run", agent="Nobody", task="x")
    assert "Bo (agt_" in unknown["error"] and run.lanes == []
    hold.release()


async def test_another_harnesss_agent_answers_once_across_a_restart(chips, bridge, room, model):
    room.add(chips.other_agent("Claude"))
    hold = model.hold()
    room.say(f"{hold} [[say Done.]]", to=[chips.main])
    run = await room.next_run()
    await hold.reached()
    lost = call(bridge, run.id, "agent_run", "same", agent="claude", task="Count them")
    lane = await run.next_lane()
    lost.cancel()
    await bridge.stop()
    chips.others.take(lane)
    chips.others.step(lane, "Read · list", "7 lines")
    chips.others.finish(lane, "Seven.")
    await bridge.start()
    answer = await call(bridge, run.id, "agent_run", "same", agent="claude", task="Count them")
    assert (answer["answer"], answer["steps"]) == ("Seven.", ["Read · list (7 lines)"])
    assert len(run.lanes) == 1
    hold.release()


async def test_a_search_finds_this_rooms_words_and_no_others(chips, pair, model):
    bridge, bos = pair
    await bos.turn(say("The code is zebra-two."))
    await chips.home.turn(say("The code is zebra-one."))
    run, hold = await held_turn(chips.home, model)
    found = await call(bridge, run.id, "room_search", query="zebra &space_id=")
    assert found["hits"] == []
    hits = (await call(bridge, run.id, "room_search", query="code zebra"))["hits"]
    assert {hit["from"] for hit in hits} >= {"Ada"}
    assert all("one" in hit["text"] and "two" not in hit["text"] for hit in hits)
    hold.release()


async def test_a_sub_agent_that_outlives_its_turn_and_a_restart_is_a_lane(bridge, room, model):
    hold = model.hold()
    goal = f"[[usage 5000 0]] {hold} [[say Seven.]]"
    run = await room.turn(tool("delegate_task", goal=goal) + "[[say On it.]]")
    lane = await run.next_lane()
    await bridge.restart()
    hold.release()
    assert ((await lane.run.ended()).state, lane.run.summary) == ("done", "Seven.")
    assert lane.run.usage and 5000 not in [usage["input_tokens"] for usage in run.usage]


def beside(bridge, room, key, lead, words, *, as_lane):
    parts, run = bridge.parts, ids.derive("run", key)
    with parts.runtime.db.transaction():
        side = parts.sides.open(key, beside=bridge.conversation(room))
        if as_lane:
            parts.lanes.open(side, run, lead=lead, goal=key)
        else:
            parts.lanes.show_within(side, run, lead=lead)
        request = Request(turn=run, at=0, goal=key, words=words, origin="test", quiet=True)
        parts.turns.add(side, request)
    return run


@pytest.mark.parametrize("as_lane", [True, False])
async def test_a_side_turns_card_and_stop_reach_it_in_a_lane_or_within_its_lead(
    bridge, room, model, as_lane
):
    lead, outbox = ids.derive("run", "lead"), bridge.parts.outbox
    outbox.send(bridge.conversation(room), RunStarted(idempotency_key="a", run_id=lead, goal="Go"))
    asks = beside(bridge, room, "asks", lead, "[[run rm -rf ./x]] [[say Gone.]]", as_lane=as_lane)
    led = await room.next_run()
    shown = (await led.next_lane()).run if as_lane else led
    (await shown.next_card()).approve()
    outcome = await until(lambda: bridge.parts.history.outcome(asks), "its end")
    assert (outcome.reply, shown.messages) == ("Gone.", [])

    hold = model.hold()
    held = beside(bridge, room, "held", lead, f"{hold} [[say Never.]]", as_lane=as_lane)
    await hold.reached()
    await until(lambda: not outbox.conversations(), "its events to land")
    led.stop()
    assert (await until(lambda: bridge.parts.history.outcome(held), "its end")).status == "stopped"
    assert [step.status for step in shown.steps] == ["done"]


async def test_side_turns_leave_a_place_for_a_message_and_are_erased_with_their_room(
    chips, make_bridge, model, hermes22
):
    bridge = make_bridge({"agents": [{"runsAtOnce": 2}]})
    await bridge.start()
    room, hold = await chips.room_with_agent("Work"), model.hold()
    await room.turn("hello")
    lead, outbox = ids.derive("run", "lead"), bridge.parts.outbox
    outbox.send(bridge.conversation(room), RunStarted(idempotency_key="a", run_id=lead, goal="Go"))
    await room.next_run()
    runs = [beside(bridge, room, key, lead, f"{hold} private", as_lane=False) for key in "ab"]
    await hold.reached()
    assert (await room.turn("[[say Here.]]")).reply == "Here."
    assert hold.arrivals == 1
    hold.release()
    await until(lambda: all(map(bridge.parts.history.outcome, runs)), "both to end")
    done = RunCompleted(idempotency_key="b", run_id=lead, summary="Done.")
    outbox.send(bridge.conversation(room), done)
    await room.runs[1].ended()
    room.agents[0].delete()
    count = "SELECT count(*) FROM conversations WHERE body LIKE '%beside%'"
    await until(lambda: bridge.sql(count) == [(0,)], "the sides to be erased")


async def test_a_call_to_another_harness_waits_out_a_chips_that_is_away(chips, bridge, room, model):
    room.add(chips.other_agent("Claude"))
    hold = model.hold()
    room.say(f"{hold} [[say Done.]]", to=[chips.main])
    run = await room.next_run()
    await hold.reached()
    chips.trouble.fail_requests("/v1/participants")
    waiting = call(bridge, run.id, "agent_run", agent="Claude", task="Count")
    await chips.until(lambda: run.lanes or waiting.done())
    chips.others.finish(run.lanes[0], "Seven.")
    assert (await waiting)["answer"] == "Seven."
    hold.release()
    await run.ended()
