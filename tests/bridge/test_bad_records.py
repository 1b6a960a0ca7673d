"""A stored record that this release does not wholly understand."""

import json

from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import running_bridge


async def problems(bridge):
    return [says for level, says, _ in (await bridge.call("doctor"))["problems"] if level == "fail"]


async def test_an_unknown_field_is_kept(bridge, room):
    await bridge.stop()
    for table in ("conversations", "agents", "harness"):
        bridge.sql(f"UPDATE {table} SET body = json_set(body, '$.from_the_future', 7)")
    await bridge.start()
    assert (await room.turn("hello")).state == "done"
    for table in ("conversations", "agents", "harness"):
        ((body,),) = bridge.sql(f"SELECT body FROM {table}")
        assert json.loads(body)["from_the_future"] == 7
    assert await problems(bridge) == []


async def test_a_turn_with_a_bad_phase_fails_alone_and_those_behind_it_go_on(
    chips, bridge, room, model, hermes22
):
    other, hold = await chips.room_with_agent("Other"), model.hold()
    room.say(f"{hold} first")
    room.say("[[say Second.]]")
    await hold.reached()
    await until(lambda: len(bridge.sql("SELECT 1 FROM queue")) == 2, "both to be stored")
    await bridge.stop()
    bridge.sql("UPDATE active_turns SET body = json_set(body, '$.phase', 'dreaming')")
    hold.release()
    await bridge.start()

    first, second = [await (await room.next_run()).ended() for _ in range(2)]
    assert first.state == "failed" and "active_turns/" in first.error
    assert second.reply == "Second."
    assert (await other.turn("hello")).state == "done"
    assert len(hermes22.posted("/v1/runs")) == 3
    ((_, says, _),) = (await bridge.call("doctor"))["problems"]
    assert "active_turns/" in says and "phase" in says
    ((kept,),) = bridge.sql("SELECT body FROM tasks WHERE error NOT NULL")
    assert json.loads(kept)["fields"]["turn"]["phase"] == "dreaming"


async def test_a_room_that_cannot_be_read_is_told_and_named_and_harms_no_other(chips, bridge, room):
    broken = await chips.room_with_agent("Broken")
    await broken.turn("hello")
    key = bridge.conversation(broken)
    await bridge.stop()
    bridge.sql("UPDATE conversations SET body = json_set(body, '$.notes', 7) WHERE key = ?", key)
    await bridge.start()

    assert f"conversations/{key}" in (await broken.turn("hello again")).error
    assert (await room.turn("hello")).state == "done"
    assert (await (await chips.room_with_agent("New")).turn("hello")).state == "done"
    assert await problems(bridge) == [
        f"The bridge's record conversations/{key} cannot be read, in its notes."
    ]
    await bridge.stop()
    assert running_bridge.report(bridge.paths)["rooms"] == 3
    ((body,),) = bridge.sql("SELECT body FROM conversations WHERE key = ?", key)
    assert json.loads(body)["notes"] == 7


async def test_an_agent_that_cannot_be_read_harms_no_other(chips, bridge, room):
    broken = await chips.room_with_agent("Broken")
    await broken.turn("hello")
    await bridge.stop()
    bridge.sql(
        "UPDATE agents SET body = json_set(body, '$.name', json('[]')) WHERE key = ?",
        broken.agent.key,
    )
    await bridge.start()
    assert "agents/" in (await broken.turn("hello")).error
    assert (await room.turn("hello")).state == "done"
    assert len(await problems(bridge)) == 1
