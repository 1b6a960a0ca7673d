"""What follows a run that failed, and what a request for a run brings, on the stand-in."""

import asyncio
import json

import pytest

from chips_hermes.hermes import stream
from chips_hermes.sandbox.waiting import until

both_apis = pytest.mark.parametrize("next_api", [False, True], ids=["0.22", "next"])


async def hurried(run, clock):
    """Wait for a run's end, on a clock that skips each pause."""

    def ended():
        clock.advance(0.2)
        return run.ended_at

    await until(ended, "the run to end")
    return run


@both_apis
async def test_a_refused_answer_is_said_at_once_and_ends_the_turn(room, hermes22, next_api):
    hermes22.settings.next_api = next_api
    hermes22.faults.refuse("/approval", 400)
    room.say("[[run rm -rf build]] [[say Done.]]")
    run = await room.next_run()
    card = await run.next_card()
    card.approve()
    await run.ended()
    (said,) = run.messages
    assert "did not reach the agent" in said.text
    assert "(400). Refused, as the test asked." in said.text
    assert (run.state, card.outcome, hermes22.commands) == ("failed", "skipped", [])
    assert hermes22.statuses() == ["cancelled"]


@pytest.mark.parametrize("needs_history", [False, True])
async def test_a_false_start_is_tried_again_in_the_same_words(
    make_bridge, chips, hermes22, model, clock, needs_history
):
    hermes22.settings.needs_history = needs_history
    bridge = make_bridge()
    await bridge.start()
    room = chips.home
    bridge.parts.directory.conversations.add_note(bridge.conversation(room), "Mind the heron.")
    hermes22.faults.false_starts = 2
    room.say("[[run echo once]] [[say Done.]]")
    run = await hurried(await room.next_run(), clock)
    assert (run.reply, hermes22.commands) == ("Done.", ["echo once"])
    inputs = [each.body["input"] for each in hermes22.posted("/v1/runs")]
    assert inputs == [(await model.heard("Mind the heron.")).message] * 3


async def test_an_interruption_after_a_false_start_is_asked_with_the_message(
    chips, bridge, room, hermes22, clock
):
    paused, interrupted = asyncio.Event(), asyncio.Event()

    async def pause_the_second_try(_):
        if hermes22.posted("/v1/runs"):
            paused.set()
            await interrupted.wait()
        return {}

    bridge.parts.runtime.hooks.before_run.append(pause_the_second_try)
    hermes22.faults.false_starts = 2
    room.say("Wipe it")
    run = await room.next_run()
    await paused.wait()
    run.steer("No, do not", "interrupt")
    conversation = bridge.conversation(room)
    await until(lambda: bridge.parts.turns.current(conversation).next_words, "the interruption")
    interrupted.set()
    await hurried(run, clock)
    first, *again = [each.body["input"] for each in hermes22.posted("/v1/runs")]
    assert [words.startswith(first) and words.count("No, do not") for words in again] == [1, 1]


async def test_false_starts_come_to_an_end(room, hermes22, clock):
    hermes22.faults.false_starts = 100
    room.say("Hello")
    run = await hurried(await room.next_run(), clock)
    assert "cannot import name" in run.error
    assert len(hermes22.posted("/v1/runs")) == 4


async def test_only_the_message_after_a_failed_turn_says_that_it_is_over(room, model):
    await room.turn("[[run echo pay the invoice]] [[fail 400]]")
    await room.turn("What time is it?")
    await room.turn("And now?")
    told = (await model.heard("What time is it?")).message
    assert "is over" in told
    assert "> Run · echo pay the invoice" in told
    assert "is over" not in (await model.heard("And now?")).message


@both_apis
@pytest.mark.parametrize("streamed", [True, False])
async def test_an_empty_answer_fails_in_any_language(room, hermes22, model, next_api, streamed):
    hermes22.settings.next_api, hermes22.settings.no_reply = next_api, "Keine Antwort: leer."
    if not streamed:
        hermes22.faults.refuse("/events", 404, times=2)
    run = await room.turn("[[say Let me look.]] [[run true]] [[say]]")
    assert ("empty answer" in run.error, run.messages) == (True, [])
    assert (await room.turn("[[say Keine Antwort: leer.]]")).reply == "Keine Antwort: leer."


async def test_an_answer_that_was_seen_being_written_costs_no_read_of_the_session(room, hermes22):
    await room.turn("[[say Fine.]]")
    assert not [each for each in hermes22.received if each.path.endswith("/messages")]


async def test_a_keepalive_is_not_taken_for_an_event(room, hermes22, model, caplog, monkeypatch):
    hermes22.settings.keepalive, hold, frames = 0.001, model.hold(), []
    read = stream.EventSource.aiter_sse

    async def noted(source):
        async for frame in read(source):
            yield frame
            frames.append(frame.data)

    monkeypatch.setattr(stream.EventSource, "aiter_sse", noted)
    room.say(f"[[run true]] {hold} [[say Done.]]")
    run = await room.next_run()
    await until(lambda: "" in frames, "a keepalive after an event")
    hold.release()
    assert (await run.ended()).reply == "Done."
    assert "cannot be read" not in caplog.text


async def test_each_room_has_a_session_key_of_its_own_and_the_author_is_named(
    chips, room, hermes22
):
    other = await chips.room_with_agent("Zoë's\r\nX-Other: 1")
    for where, words in [(room, "One"), (room, "//new"), (room, "Two"), (other, "Three")]:
        await where.turn(words)
    posts = hermes22.posted("/v1/runs")
    first, second, third = (each.headers["x-hermes-session-key"] for each in posts)
    assert first == second != third
    assert third.replace("-", "").isalnum()
    assert posts[0].body["author"] == {
        "id": chips.owner.id,
        "name": chips.owner.name,
        "is_bot": False,
    }


@pytest.mark.parametrize("had_a_key", [True, False], ids=["this release", "an earlier one"])
async def test_a_request_is_repeated_with_the_session_key_that_it_had(
    bridge, room, hermes22, monkeypatch, had_a_key
):
    hermes22.faults.unanswered_runs = 1
    with monkeypatch.context() as patch:
        if not had_a_key:
            patch.setattr("chips_hermes.hermes.runs.takes_session_key", lambda _: False)
        room.say("[[run rm -rf build]] [[say Done.]]")
        await until(hermes22.statuses, "the run to start")
        await bridge.stop()
    ((stored,),) = bridge.sql("SELECT body FROM active_turns")
    assert ("session_key" in json.loads(stored)["run"]) == had_a_key
    await bridge.start()
    run = await room.next_run()
    (await run.next_card()).approve()  # Only a run whose id was learnt can be answered.
    assert (await run.ended()).reply == "Done."
    keys = ["x-hermes-session-key" in each.headers for each in hermes22.posted("/v1/runs")]
    assert keys == [had_a_key] * 2
