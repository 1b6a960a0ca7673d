"""A gateway is given no more runs than it has threads for, and the other rooms are told why."""

import asyncio
from dataclasses import replace

import pytest

from chips_hermes.base.status import State
from chips_hermes.bridge.turns.effects import slots
from chips_hermes.hermes import health
from tests.store.parts import PROFILE, Parts


def allowing(runs):
    return {"agents": [{"runsAtOnce": runs}]}


async def queued(room):
    run = await room.next_run()
    await room.until(lambda: any(said.startswith("Waiting for Hermes") for said in run.thinking))
    return run


@pytest.mark.parametrize(
    ("gateway", "cores", "given", "runs"),
    [
        ("http://127.0.0.1:1", 2, None, 4),
        ("http://127.0.0.1:1", 64, None, 30),
        ("http://hermes.test", 64, None, 3),
        ("http://hermes.test", 2, 10, 10),
    ],
)
def test_two_of_a_gateways_threads_are_kept_free(
    tmp_path, monkeypatch, gateway, cores, given, runs
):
    monkeypatch.setattr(slots, "_cores", lambda: cores)
    parts = Parts(tmp_path / "state.db")
    profile = replace(PROFILE, gateway=gateway)
    parts.config.agents = (replace(parts.config.main, profile=profile, runs_at_once=given),)
    parts.close()
    assert slots.runs_at_once(parts.config, gateway) == runs


async def test_rooms_go_on_in_order_and_one_that_is_stopped_gives_up_its_place(
    chips, make_bridge, hermes22, model
):
    await make_bridge(allowing(1)).start()
    rooms, hold = [await chips.room_with_agent(name) for name in "ABC"], model.hold()
    chips.home.say(f"{hold}")
    await hold.reached()
    runs = []
    for name, room in zip("ABC", rooms, strict=True):
        room.say(f"Room {name}")
        runs.append(await queued(room))
    runs[0].stop()
    assert len(hermes22.posted("/v1/runs")) == 1
    hold.release()
    await runs[2].ended()
    assert [request.message[-6:] for request in model.requests[-2:]] == ["Room B", "Room C"]
    assert (await chips.home.turn("[[say Free.]]")).reply == "Free."


async def test_rooms_that_an_outage_put_off_then_wait_for_a_place_without_a_limit(
    chips, make_bridge, hermes22, model, clock
):
    await make_bridge(allowing(1)).start()
    rooms, hold = [await chips.room_with_agent(name) for name in "ABC"], model.hold()
    await hermes22.stop()
    runs = []
    for room in rooms:
        room.say(f"{hold} [[say Done.]]")
        runs.append(await room.next_run())
        await room.until(lambda: any("for up to" in said for said in runs[-1].thinking))
    await hermes22.start()
    await hold.reached()
    await chips.until(lambda: all("Waiting for Hermes" in run.thinking[-1] for run in runs[1:]))
    clock.advance(3600)
    hold.release()
    assert [(await run.ended()).reply for run in runs] == ["Done."] * 3


async def test_rooms_give_up_on_a_hermes_that_hangs_and_hold_no_place_meanwhile(
    chips, make_bridge, hermes22, clock, monkeypatch
):
    asked = asyncio.Event()

    async def time_out(*_):
        await asked.wait()
        return health.Health(State.UNREACHABLE, "Hermes did not answer in time.")

    bridge = make_bridge(allowing(1))
    await bridge.start()
    (connection,) = bridge.parts.profiles.in_use()
    await connection.abilities()  # No earlier check is left to vouch for it.
    monkeypatch.setattr(health, "check", time_out)
    await hermes22.stop()
    connection.doubt()
    runs = []
    for name in "ABC":
        room = await chips.room_with_agent(name)
        room.say("Hello")
        runs.append(await room.next_run())
    asked.set()
    await chips.until(lambda: all("for up to" in "".join(run.thinking) for run in runs))
    clock.advance(601)
    for run in runs:
        assert "was not started" in (await run.ended()).error
        assert not any("at once" in said for said in run.thinking)


async def test_a_run_from_before_a_restart_keeps_its_place_ahead_of_an_older_message(
    chips, make_bridge, hermes22, model
):
    bridge = make_bridge(allowing(1))
    await bridge.start()
    other, first, second = await chips.room_with_agent("Other"), model.hold(), model.hold()
    chips.home.say(f"{first}")
    chips.home.say("[[say Older.]]")
    await first.reached()
    other.say(f"{second}")
    await queued(other)
    first.release()
    await second.reached()
    await chips.home.next_run()
    older = await queued(chips.home)
    await bridge.restart()
    await hermes22.streaming(1)
    assert len(hermes22.posted("/v1/runs")) == 2
    second.release()
    assert (await older.ended()).reply == "Older."
