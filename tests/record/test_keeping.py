"""What the record keeps of each kind of turn, and when that goes."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from chips_hermes.features.record.exchanges import Exchanges, Filter
from chips_hermes.sandbox.waiting import until
from chips_hermes.store.database import Database
from tests.bridge.test_lanes import held_turn
from tests.workflows.conftest import Flows
from tests.workflows.designs import agent

DAY = 24 * 3600


def everything_kept(bridge):
    tables = bridge.sql(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'record%'"
    )
    return str([bridge.sql(f"SELECT * FROM {name}") for (name,) in tables])


async def test_a_turn_is_kept_from_its_start_with_none_of_its_words(
    chips, bridge, record, room, model
):
    hold = model.hold()
    room.say(f"Mimsy borogoves {hold} [[run echo brillig]] [[say Slithy toves.]]")
    run = await room.next_run()
    await hold.reached()
    (going,) = await record.listed()
    assert (going["id"], going["status"], going["ended"]) == (run.id, "going", None)
    hold.release()
    await run.ended()
    room.say("!help")
    await room.until(lambda: "My commands" in room.replies[-1].text)

    (kept,) = await record.listed()
    assert kept == await record.get(f"exchanges/{run.id}")
    assert (kept["agent"], kept["agent_name"]) == (chips.main.id, chips.main.name)
    assert (kept["room"], kept["asker"]) == (room.id, chips.owner.name)
    assert (kept["origin"], kept["status"], kept["tools"]) == ("message", "completed", ["terminal"])
    assert Path(kept["folder"]).parent == bridge.folders
    assert kept["input_tokens"] == sum(usage["input_tokens"] for usage in run.usage) > 0
    assert kept["began"] <= kept["ended"]
    assert not any(word in everything_kept(bridge) for word in ("Mimsy", "brillig", "Slithy"))


async def test_messages_that_were_answered_together_are_one_exchange(
    chips, bridge, record, room, model
):
    bridge.configure({"foldMessages": True})
    await bridge.restart()
    sam = chips.person("member", "Sam")
    room.add(sam)
    first, hold = await held_turn(room, model)
    room.say("One")
    room.say("Two", by=sam)
    await until(lambda: bridge.sql("SELECT count() FROM queue") == [(3,)], "both to wait")
    hold.release()
    second = await (await room.next_run()).ended()
    assert await record.ids() == [second.id, first.id]
    parts = (await record.words(second.id))["parts"]
    spoken = [(part["speaker"], part["text"]) for part in parts[:2]]
    assert spoken == [(chips.owner.name, "One"), ("Sam", "Two")]


async def test_a_lane_and_a_workflows_step_are_exchanges_of_their_room(chips, bridge, record, room):
    lane = chips.others.delegate(chips.other_agent("Claude"), chips.main, "[[say Seven.]]")
    await lane.run.ended()
    flows = Flows(bridge)
    await flows.reaches(await flows.start(agent("draft", prompt="[[say Drafted.]]")), "done")
    await flows.quiet()

    step, task = await record.listed()
    assert (step["origin"], task["origin"]) == ("workflow", "lane")
    assert step["label"].endswith(": draft") and step["input_tokens"] > 0
    assert step["room"] == task["room"] == room.id
    assert (await record.said(step["id"]))[-1] == "Drafted."
    assert await record.said(task["id"]) == ["[[say Seven.]]", "Seven."]


async def test_a_deleted_rooms_exchanges_and_name_go_with_it(chips, bridge, record, room):
    kept, doomed = await room.turn("Hello"), await chips.room_with_agent("Plans", name="Bo")
    gone = await doomed.turn("Hello")
    await record.listed()
    await record.holds("room_names", 2)
    assert (await record.get("exchanges"))["rooms"][doomed.id] == "Plans"
    doomed.rename("Other plans")
    await doomed.turn("Hello")
    assert (await record.listed())[0]["room_name"] == "Other plans"

    doomed.erase()
    await record.holds("exchanges", 1)
    assert await record.ids() == [kept.id]
    assert "plans" not in everything_kept(bridge)
    reply = await record.panel.get(f"/api/record/exchanges/{gone.id}")
    assert (reply.status_code, reply.json()["code"]) == (404, "no_exchange")
    assert (await record.words(gone.id))["state"] == "deleted"


async def test_it_catches_up_with_what_happened_while_it_was_disabled(
    chips, bridge, record, room, model
):
    doomed = await chips.room_with_agent("Plans")
    await doomed.turn("Hello")
    run, hold = await held_turn(room, model)
    bridge.configure({"disable": ["record"]})
    await bridge.restart()
    assert (await record.panel.get("/api/record/exchanges")).json()["code"] == "record_off"
    hold.release()
    await run.ended()
    doomed.erase()
    await until(lambda: bridge.sql("SELECT count() FROM turns") == [(1,)], "the room's erasing")

    bridge.configure({})
    await bridge.restart()
    assert [(each["id"], each["status"]) for each in await record.listed()] == [
        (run.id, "completed")
    ]


async def test_exchanges_are_pruned_after_thirty_days(record, room, clock):
    await room.turn("Old")
    clock.advance(20 * DAY)
    newer = await room.turn("Newer")
    clock.advance(11 * DAY)
    await record.holds("exchanges", 1)
    assert await record.ids() == [newer.id]


async def test_a_turn_from_before_the_record_shows_what_is_known_and_its_words(
    bridge, record, room
):
    earlier = await room.turn("[[say Earlier.]]")
    await room.turn("!new")
    await bridge.stop()
    bridge.sql("DROP TABLE record_exchanges")
    await bridge.start()
    kept = await record.get(f"exchanges/{earlier.id}")
    assert (kept["status"], kept["room"], kept["usd"]) == ("completed", room.id, None)
    assert await record.said(earlier.id) == ["[[say Earlier.]]", "Earlier."]


async def test_the_turns_of_format_1_have_no_known_outcome(tmp_path):
    copy = shutil.copy(Path(__file__).parents[1] / "store" / "format-1.db", tmp_path)
    with closing(Database(Path(copy))) as db:
        found = await Exchanges(db).find(Filter(), 0, 50)
        reached = db.rows("SELECT id FROM turns WHERE reached ORDER BY at DESC")
    assert [(exchange.id,) for exchange in found.page] == reached
    statuses = [exchange.status for exchange in found.page]
    assert statuses.count("going") == 1 and set(statuses) == {"going", "unknown"}


async def test_a_silent_heartbeat_has_its_own_cost_which_the_next_turn_has_not(
    chips, bridge, record, room, clock, model, hermes22
):
    def session_has_cost(usd):
        for session in hermes22._state.sessions.values():
            session.fields["estimated_cost_usd"] = usd

    await room.turn("Hello")
    await chips.main.heartbeat.sent()
    await chips.main.heartbeat.change(True, 60).answered()
    for count, usd in ((2, 0.25), (3, 0.75)):
        session_has_cost(usd)
        model.queue("This is your heartbeat", "[[say NO_REPLY]]")
        clock.advance(3601)
        await record.holds("exchanges", count)
        await until(bridge.parts.turns.queue.is_empty, "the beat to end")
    session_has_cost(2)
    assert (await room.turn("Hello")).cost == pytest.approx(2)

    listed = (await record.listed())[:3]
    assert [(each["origin"], each["usd"]) for each in listed] == [
        ("message", 1.25),
        ("heartbeat", 0.5),
        ("heartbeat", 0.25),
    ]
    told, reply = (await record.words(listed[1]["id"]))["parts"]
    assert (told["speaker"], reply["text"]) == ("", "") and "heartbeat" in told["text"]
