"""A user of the Node bridge starts this one.

That bridge's files are written here in their documented form, for agents, rooms and sessions
that an earlier bridge really made.
"""

import json

import httpx


async def session_of(hermes, words):
    async with httpx.AsyncClient(base_url=hermes.url, headers=hermes.headers) as http:
        for session in (await http.get("/api/sessions")).json()["data"]:
            if words in (await http.get(f"/api/sessions/{session['id']}/messages")).text:
                return session["id"]
    raise LookupError(words)


async def test_the_same_agents_answer_in_the_same_rooms_and_nothing_old_is_answered_again(
    chips, start_bridge, make_bridge, hermes, model, tmp_path
):
    config = {"agents": [{"name": "Hermes"}, {"name": "Ada B"}], "hookPort": 8650}
    earlier = await start_bridge(hermes, config)
    ada = await chips.agent("hermes:default:ada-b")
    room = ada.room or chips.open_room("Plans", ada)
    await chips.home.turn("The safe opens with 4711.")
    await room.turn("The boat is called Marlin.")
    await earlier.stop()
    since, agents = chips.log[-1]["seq"], chips.agents
    room.say("Said between the two bridges. [[say Caught up.]]")

    bridge = make_bridge(hermes, config)
    harness, beside = chips.harness, bridge.paths.config.parent
    key = {"url": chips.url, "harnessId": harness.id, "token": harness.token}
    key |= {"spaceId": chips.home.id, "capabilities": harness.capabilities}
    sessions = {
        f"{chips.main.id}|{chips.home.id}": await session_of(hermes, "opens with 4711"),
        f"{ada.key}|{room.id}": await session_of(hermes, "called Marlin"),
    }
    files = {
        beside / "chips-state.json": {"since": since},
        beside / "sessions.json": {"sessions": sessions, "folders": {ada.id: str(tmp_path)}},
        bridge.home / ".config/chips/harness-keys.json": {
            f"harness:Hermes@{chips.url}": json.dumps(key)
        },
    }
    for file, content in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(content))

    await bridge.start()
    await bridge.wait_for('turn off "Keep this bridge up to date"')
    assert chips.offers_update(installed_by_chips=True) is None
    run = await room.next_run()
    await run.ended()
    assert (run.agent, run.reply) == (ada, "Caught up.")
    told = await model.heard("between the two bridges")
    assert "called Marlin" in str(told.history)
    assert str(tmp_path) in told.system

    await bridge.restart()
    await chips.home.turn("What opens the safe?")
    assert "opens with 4711" in str((await model.heard("What opens the safe?")).history)
    assert (len(chips.home.runs), len(room.runs), len(chips.home.replies)) == (2, 2, 3)
    assert (chips.harness, chips.agents) == (harness, agents)
    assert {file: json.loads(file.read_text()) for file in files} == files
