"""When a schedule is due, and what it then does."""

from datetime import UTC, datetime, timedelta

import pytest

from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import cron
from chips_hermes.sandbox.waiting import until
from tests.workflows.designs import agent, gate, output

HOUR, DAY = 3600, 24 * 3600


def fired(schedule, start, count):
    """List the times at which it fires, each found from a moment after the one before."""
    times, now = [], datetime.fromisoformat(start).timestamp()
    for _ in range(count):
        (time,) = cron.next_times(schedule, "Europe/Berlin", now, 1)
        times.append(f"{time:%d %H:%M%z}")
        now = time.timestamp() + 0.01
    return times


@pytest.mark.parametrize(
    ("schedule", "start", "times"),
    [
        ("30 2 * * *", "2026-10-24T12:00Z", ["25 02:30+0200", "26 02:30+0100"]),
        ("30 2 * * *", "2026-10-25T01:10Z", ["26 02:30+0100"]),
        ("30 2 * * *", "2026-03-28T12:00Z", ["29 03:00+0200", "30 02:30+0200"]),
        ("0 9 * * *", "2026-03-28T07:00Z", ["28 09:00+0100", "29 09:00+0200"]),
        ("0 * * * *", "2026-10-24T23:30Z", ["25 02:00+0200", "25 02:00+0100", "25 03:00+0100"]),
        ("*/20 * * * *", "2026-10-25T01:10Z", ["25 02:20+0100", "25 02:40+0100"]),
    ],
)
def test_a_change_of_summer_time_neither_doubles_nor_drops_a_time(schedule, start, times):
    assert fired(schedule, start, len(times)) == times


def daily(clock, **more):
    """Make a trigger that is first due in about an hour."""
    time = datetime.fromtimestamp(clock.now(), UTC) + timedelta(hours=1)
    schedule = f"{time.minute} {time.hour} * * *"
    return {"trigger_mode": "schedule", "schedule": schedule, "timezone": "UTC", **more}


async def passes(flows, clock, seconds, *, asleep=False):
    """Let time pass until the schedule has been looked at, and list the runs, oldest first."""
    clock.jump(seconds) if asleep else clock.advance(seconds)
    clock.advance(5)
    due = "SELECT json_extract(body, '$.due') FROM workflow_schedules"
    await until(lambda: flows.stored(due)[0][0] > clock.now(), "the schedule")
    return [run["run_id"] for run in reversed((await flows.call("runs"))["runs"])]


async def test_saving_schedules_nothing_and_the_copy_is_run(flows, bridge, clock, room):
    trigger = daily(clock)
    saved = await flows.save(agent("a", prompt="[[say Old.]]"), output("o", "a"), trigger=trigger)
    assert not saved["schedule"]["on"] and not flows.stored("SELECT 1 FROM workflow_schedules")
    on = await flows.call("schedule", workflow="test", on=True)
    assert (len(on["next"]), on["timezone"], on["room"]) == (3, "UTC", room.id)
    saved = await flows.save(output("o", "start", send_to="slack"), trigger=trigger)
    assert saved["schedule"]["outdated"] and saved["schedule"]["targets"] == []
    await bridge.restart()
    (run,) = await passes(flows, clock, HOUR)
    await flows.reaches(run, "done")
    assert (await room.next_reply()).text == "Old."
    await flows.call("schedule", workflow="test", on=True, input="Kept.")
    again = await flows.call("schedule", workflow="test", on=True)
    assert (again["input"], again["targets"], again["outdated"]) == ("Kept.", ["slack"], False)
    await flows.call("schedule", workflow="test", on=False)
    assert not flows.stored("SELECT 1 FROM tasks WHERE kind = 'workflows.schedule_due'")


@pytest.mark.parametrize(("missed", "count"), [("once", 1), ("skip", 0)])
async def test_a_sleep_over_several_times_makes_up_for_one_at_most(flows, clock, missed, count):
    await flows.save(output("o", "start"), trigger=daily(clock, missed=missed))
    await flows.call("schedule", workflow="test", on=True)
    assert len(await passes(flows, clock, 3 * DAY, asleep=True)) == count
    assert len(await passes(flows, clock, HOUR)) == count + 1


async def test_a_clock_that_is_set_back_does_not_fire_a_time_twice(flows, clock):
    await flows.save(output("o", "start"), trigger=daily(clock))
    await flows.call("schedule", workflow="test", on=True)
    await passes(flows, clock, HOUR)
    await passes(flows, clock, -HOUR, asleep=True)
    assert len(await passes(flows, clock, DAY)) == 1


async def test_a_run_that_is_still_going_makes_the_next_skip(flows, clock):
    await flows.save(gate("g"), trigger=daily(clock))
    await flows.call("schedule", workflow="test", on=True)
    (run,) = await passes(flows, clock, HOUR)
    assert await passes(flows, clock, DAY) == [run]
    await flows.call("approve", run=run, gate="g", answer="yes")
    assert len(await passes(flows, clock, DAY)) == 2


async def test_why_it_cannot_start_is_said_once(flows, bridge, clock, room):
    await flows.save(output("o", "start"), trigger=daily(clock))
    await flows.call("schedule", workflow="test", on=True)
    room.pause_agents()
    conversations = bridge.parts.directory.conversations
    await until(lambda: conversations[bridge.conversation(room)].paused, "the pause")
    assert await passes(flows, clock, HOUR) == await passes(flows, clock, DAY) == []
    await flows.quiet()
    assert ["paused this room" in reply.text for reply in room.replies[1:]] == [True]


async def test_the_zone_is_hermess_unless_the_design_names_one(flows, hermes22):
    with (hermes22.home / "config.yaml").open("a") as config:
        config.write("\ntimezone: Asia/Kolkata\n")
    await flows.save(agent("a"), trigger={"trigger_mode": "schedule", "schedule": "0 9 * * *"})
    on = await flows.call("schedule", workflow="test", on=True)
    assert on["timezone"] == "Asia/Kolkata" and on["next"][0].endswith("T09:00:00+05:30")
    await flows.save(agent("a"), name="manual")
    with pytest.raises(BridgeError, match="has no schedule"):
        await flows.call("schedule", workflow="manual", on=True)
