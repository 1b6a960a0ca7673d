"""Heartbeats. Time passes by moving the stored clock while the bridge is stopped."""

import time
from contextlib import closing

from chips_hermes.sandbox.waiting import until
from chips_hermes.store.state import Store

BEAT = "This is your heartbeat"
KEPT = "setting:heartbeats"


async def sleep_through(bridge, hours):
    await bridge.stop()
    with closing(Store(bridge.paths.database)) as store:
        beats = store.facts.get(KEPT)
        for beat in beats.values():
            beat["due"] -= hours * 3600
        store.facts.set(KEPT, beats)
    await bridge.start()


def kept(bridge):
    with closing(Store(bridge.paths.database)) as store:
        return store.facts.get(KEPT) or {}


async def turn_on(agent):
    assert not (await agent.heartbeat.sent())["on"]
    assert await agent.heartbeat.change(True, 60).answered() == "saved"


async def test_a_day_asleep_gives_one_beat_and_one_with_nothing_to_say_leaves_no_trace(
    chips, bridge, room, model
):
    await room.turn("Watch the kettle.")
    await turn_on(chips.main)
    model.queue(BEAT, "[[say It has boiled.]]")
    await sleep_through(bridge, 24)
    run = await room.next_run()
    await run.ended()
    assert (run.goal, run.reply) == ("Heartbeat", "It has boiled.")
    assert [each["heartbeat"] for each in run.events if each["type"] == "message.post"] == [True]
    (request,) = model.find(BEAT)
    assert "Watch the kettle." in request.text
    assert kept(bridge)[chips.main.id]["due"] > time.time() + 3000

    model.queue(BEAT, "[[say NO_REPLY]]")
    runs, replies = len(room.runs), len(room.replies)
    await sleep_through(bridge, 1)
    await until(lambda: len(model.find(BEAT)) == 2, "the second beat")
    await room.turn("[[say After it.]]")
    assert (len(room.runs), len(room.replies)) == (runs + 1, replies + 1)


async def test_a_paused_room_is_skipped_and_a_deleted_agents_heartbeat_goes_with_it(
    chips, hermes22, start_bridge, model
):
    bridge = await start_bridge(hermes22)
    paused = await chips.room_with_agent("Paused")
    agent = paused.agent
    await turn_on(agent)
    await turn_on(chips.main)
    paused.pause_agents()
    model.queue(BEAT, "[[say Beat.]]")
    await sleep_through(bridge, 2)
    assert (await chips.home.next_reply()).text == "Beat."
    assert kept(bridge)[agent.id]["due"] > time.time()
    await chips.home.turn("[[say Later.]]")
    assert len(model.find(BEAT)) == 1 and not paused.runs

    agent.delete()
    await until(lambda: list(kept(bridge)) == [chips.main.id], "the heartbeat to be forgotten")
