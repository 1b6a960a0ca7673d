"""Heartbeats. Time passes by moving the stored clock while the bridge is stopped."""

import sqlite3
import time
from contextlib import closing

from chips_hermes.sandbox.waiting import until

BEAT = "This is your heartbeat"
TIMERS = "kind = 'settings.heartbeat'"


async def sleep_through(bridge, hours):
    await bridge.stop()
    with closing(sqlite3.connect(bridge.paths.database)) as state, state:
        state.execute(f"UPDATE tasks SET due = due - ? WHERE {TIMERS}", [hours * 3600])
    await bridge.start()


def kept(bridge):
    """Each agent that has a heartbeat or a timer stored, and when it is due."""
    with closing(sqlite3.connect(bridge.paths.database)) as state:
        agents = state.execute("SELECT key, NULL FROM settings_heartbeats").fetchall()
        query = f"SELECT json_extract(body, '$.agent'), due FROM tasks WHERE {TIMERS}"
        return {agent: {"due": due} for agent, due in [*agents, *state.execute(query)]}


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
