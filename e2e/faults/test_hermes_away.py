"""Hermes is down, restarting, or running all that it takes."""

import asyncio

import pytest

from bench.chaos.relay import Relay
from chips_hermes.base.net import http_client
from chips_hermes.hermes.events import ENDINGS
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from chips_hermes.sandbox.waiting import block_on

CONFIG = {"gateway": {"api_server": {"max_concurrent_runs": 1}}, "approvals": {"timeout": 3}}


@pytest.fixture(scope="module", params=["real", "stand-in"])
def frail(request, tmp_path_factory, model, hermes_bin):
    """A Hermes that takes one run at a time, and that these tests may kill."""
    root = tmp_path_factory.mktemp("frail")
    if request.param == "real":
        hermes = ScratchHermes(root, model, CONFIG)
    else:
        hermes = Hermes22(root, model, CONFIG, settings=Settings(execute=True, max_runs=1))
    block_on(hermes.start())
    yield hermes
    block_on(hermes.close())


async def waiting(room, words):
    run = await room.next_run()
    await room.until(lambda: any(words in each for each in run.thinking), wanted=words)
    return run


async def test_rooms_take_turns_when_hermes_answers_429(chips, start_bridge, frail, model, marks):
    await start_bridge(frail)
    second, third = [await chips.room_with_agent(title) for title in ("Second", "Third")]
    hold = model.hold()
    chips.home.say(f"{hold} {marks.leave('a1')}")
    chips.home.say(marks.leave("a2"))
    await hold.reached()
    second.say(marks.leave("b1"))
    second.say(marks.leave("b2"))
    await waiting(second, "running all that it takes at once")
    third.say(marks.leave("c1"))
    await waiting(third, "Waiting for up to 10 min")
    hold.release()
    await second.until(lambda: len(second.runs) == 2 and second.runs[1].ended_at)
    assert marks.left == ["a1", "b1", "c1", "a2", "b2"]


async def test_a_run_that_died_with_hermes_fails_and_the_next_waits_for_it(
    chips, start_bridge, frail, model, marks
):
    await start_bridge(frail)
    room, hold = chips.home, model.hold()
    room.say(f"{marks.leave('a')} {hold} [[say One.]]")
    room.say(f"{marks.leave('b')} [[say Two.]]")
    other = await chips.room_with_agent("Other")
    await hold.reached()
    await frail.kill()
    other.say(f"{marks.leave('c')} [[say Three.]]")
    third = await waiting(other, "is not answering")
    first = await waiting(room, "Waiting")
    await frail.start()
    await first.ended()
    assert ("Hermes went down" in first.error, first.retryable) == (True, True)
    assert (await (await room.next_run()).ended()).reply == "Two."
    assert (await third.ended()).reply == "Three."
    assert sorted(marks.left) == ["a", "b", "c"]


@pytest.mark.parametrize("frail", ["real"], indirect=True)
async def test_the_ask_of_a_run_whose_id_was_lost_is_never_a_yes(
    chips, start_bridge, frail, marks, tmp_path
):
    async with Relay(frail, tmp_path) as relay:
        await start_bridge(relay)
        relay.trap("POST /v1/runs ", "lose the answer")
        run = await chips.home.turn(f"[[run {marks.guarded('a')}]] [[result]]")
    assert ("BLOCKED" in run.reply, marks.left) == (True, [])


async def test_messages_wait_only_for_the_stated_time(chips, start_bridge, relay, marks, replies):
    await start_bridge(relay, env={"CHIPS_HERMES_WAIT": "1"})
    relay.refuse()
    relay.cut()
    for name in "ab":
        chips.home.say(marks.leave(name))
    assert await replies(2) == []
    for run in chips.home.runs:
        assert "This message was not started. Hermes at 127.0.0.1" in run.error
        assert run.retryable
    await relay.listen()
    await chips.home.turn(marks.leave("c"))
    assert marks.left == ["c"]


async def test_a_run_that_was_given_up_is_stopped_at_its_ask_once_hermes_answers(
    chips, start_bridge, relay, any_hermes, marks
):
    await start_bridge(relay, env={"CHIPS_HERMES_WAIT": "1"})
    chips.home.say(f"[[run {marks.guarded('a')}]]")
    run = await chips.home.next_run()
    await chips.until(lambda: run.cards)
    relay.refuse()
    relay.cut()
    assert "Contact with Hermes was lost" in (await run.ended()).error
    await relay.listen()
    (left,) = relay.asked
    async with http_client(any_hermes.url, any_hermes.key) as client, asyncio.timeout(30):
        while (status := (await client.get(f"/v1/runs/{left}")).json()["status"]) not in ENDINGS:
            await asyncio.sleep(0.1)
    assert (status, marks.left) == ("cancelled", [])
