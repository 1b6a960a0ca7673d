"""The durable queue and its timers, in a running bridge."""

import asyncio

import pytest

from chips_hermes.bridge.runtime.housekeeping import KEPT_FOR
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.sandbox.waiting import until

HOUR = 3600


class Errand(Task):
    kind = "tests.errand"
    work = "An errand"
    name: str
    conversation: str | None = None


class Errands:
    """Does errands, and notes each try. `outcomes` has what the next tries at one raise or give."""

    def __init__(self, bridge, clock):
        self._bridge, self._clock = bridge, clock
        self.tried, self.outcomes = [], {}

    @property
    def tasks(self):
        return self._bridge.parts.runtime.tasks

    def setup(self, parts):
        parts.runtime.tasks.register(Errand, self._do)

    def in_(self, seconds, name):
        self.tasks.set_timer(Errand(name=name), name, self._clock.now() + seconds)

    async def after(self, tries):
        await until(lambda: len(self.tried) >= tries, f"{tries} tries")
        return self.tried

    async def so_far(self):
        """Give the tries, once every timer that is due has been looked at."""
        self.in_(0, "probe")
        await until(lambda: "probe" in self.tried, "the probe")
        self.tried.remove("probe")
        return self.tried

    async def _do(self, errand):
        self.tried.append(errand.name)
        waiting = self.outcomes.get(errand.name)
        outcome = waiting.pop(0) if waiting else None
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, asyncio.Event):
            await outcome.wait()
            return None
        return outcome


@pytest.fixture
async def errands(make_bridge, clock):
    bridge = make_bridge()
    errands = Errands(bridge, clock)
    errands.bridge = bridge
    bridge.setups.append(errands.setup)
    await bridge.start()
    return errands


async def test_a_subjects_tasks_are_done_in_order_and_hold_up_no_other(errands):
    errands.outcomes["first"] = [held := asyncio.Event()]
    for name, subject in (("first", "a"), ("second", "a"), ("beside", "b")):
        errands.tasks.add(Errand(name=name), subject)
    assert await errands.so_far() == ["first", "beside"]
    held.set()
    assert await errands.after(3) == ["first", "beside", "second"]


async def test_a_task_is_stored_with_its_change_or_not_at_all(errands):
    with pytest.raises(KeyError), errands.bridge.parts.runtime.db.transaction():
        errands.tasks.add(Errand(name="undone"), "a")
        raise KeyError
    assert await errands.so_far() == []


async def test_a_task_that_a_stop_interrupts_is_done_at_the_next_start(errands):
    errands.outcomes["long"] = [asyncio.Event()]
    errands.tasks.add(Errand(name="long"), "a")
    await errands.after(1)
    await errands.bridge.restart()
    await errands.after(2)
    await errands.bridge.restart()
    assert await errands.so_far() == ["long", "long"]


async def test_a_timer_fires_once_when_it_is_due_and_outlasts_a_restart(errands, clock):
    errands.in_(HOUR, "soon")
    errands.in_(3 * HOUR, "late")
    clock.advance(HOUR - 600)
    assert await errands.so_far() == []
    await errands.bridge.restart()
    clock.advance(600)
    await errands.after(1)
    assert await errands.so_far() == ["soon"]


async def test_a_timer_that_is_set_again_or_cancelled_does_not_fire_as_first_set(errands, clock):
    errands.in_(HOUR, "moved")
    errands.in_(HOUR, "cancelled")
    errands.in_(3 * HOUR, "moved")
    errands.tasks.cancel_timer(Errand, "cancelled")
    clock.advance(2 * HOUR)
    assert await errands.so_far() == []
    clock.advance(HOUR)
    assert await errands.after(1) == ["moved"]


async def test_a_timer_that_came_due_during_a_sleep_fires_on_waking(errands, clock):
    errands.in_(8 * HOUR, "morning")
    await errands.so_far()
    clock.jump(9 * HOUR)
    clock.advance(5)
    assert await errands.after(1) == ["morning"]


async def test_a_clock_that_is_set_back_delays_no_timer(errands, clock):
    errands.in_(HOUR, "hourly")
    await errands.so_far()
    clock.jump(-24 * HOUR)
    await errands.so_far()
    clock.advance(HOUR)
    assert await errands.after(1) == ["hourly"]


async def test_a_handler_can_ask_to_be_called_again(errands, clock):
    errands.outcomes["again"] = [clock.now() + HOUR]
    errands.tasks.add(Errand(name="again"), "a")
    assert await errands.so_far() == ["again"]
    clock.advance(HOUR)
    assert await errands.after(2) == ["again", "again"]


async def test_an_outage_is_waited_out_and_is_no_failure(errands):
    errands.outcomes["patient"] = [HermesError("It is down.", "Start it.")] * 2
    errands.tasks.add(Errand(name="patient"), "a")
    errands.tasks.add(Errand(name="next"), "a")
    assert await errands.after(4) == ["patient"] * 3 + ["next"]
    assert (await errands.bridge.call("status"))["failed"] == 0


@pytest.mark.parametrize(
    ("error", "said", "has_traceback"),
    [
        (BridgeError("It cannot be done.", "Do this."), "It cannot be done. Do this.", False),
        (ZeroDivisionError(), "The bridge met a fault of its own.", True),
    ],
)
async def test_a_task_that_fails_for_good_is_kept_and_told_and_tried_at_the_next_start(
    chips, errands, caplog, error, said, has_traceback
):
    bridge = errands.bridge
    errands.outcomes["doomed"] = [error]
    errands.tasks.add(Errand(name="doomed", conversation=bridge.conversation(chips.home)), "a")
    errands.tasks.add(Errand(name="next"), "a")
    assert await errands.after(2) == ["doomed", "next"]
    (failure,) = await bridge.failures()
    assert failure.startswith(f"An errand failed. {said}")
    assert (await chips.home.next_reply()).text == failure
    assert ("Traceback" in caplog.text) == has_traceback
    assert [failure] == [says for _, says, _ in (await bridge.call("doctor"))["problems"]]

    await bridge.restart()
    assert await errands.after(3) == ["doomed", "next", "doomed"]
    assert (await bridge.call("status"))["failed"] == 0


async def test_a_failed_task_is_forgotten_after_a_month(errands, clock):
    errands.outcomes["doomed"] = [BridgeError("No.", "Nothing helps.")]
    errands.tasks.add(Errand(name="doomed"), "a")
    await errands.bridge.failures()
    clock.advance(KEPT_FOR + 2 * HOUR)
    await until(lambda: not errands.bridge.sql("SELECT 1 FROM tasks WHERE error NOT NULL"), "that")
    assert errands.tried == ["doomed"]


async def test_a_task_whose_feature_is_left_out_waits_for_its_return(errands, clock):
    bridge = errands.bridge
    errands.in_(HOUR, "waits")
    bridge.setups.clear()
    await bridge.restart()
    clock.advance(2 * HOUR)
    bridge.setups.append(errands.setup)
    await bridge.restart()
    assert await errands.after(1) == ["waits"]


async def test_a_message_waits_ten_minutes_for_hermes_and_then_says_what_to_do(
    room, hermes22, clock
):
    await hermes22.kill()
    room.say("anyone there?")
    run = await room.next_run()
    await room.until(lambda: any("Waiting for up to 10 min" in said for said in run.thinking))
    clock.advance(601)
    assert "was not started" in (await run.ended()).error
