"""What only the next runs API does, on its stand-in."""

import pytest

from chips_hermes.hermes import follow
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def bridge(make_bridge, hermes22, monkeypatch):
    monkeypatch.setattr(follow, "SILENCE", 0.05)
    hermes22.settings.next_api, hermes22.settings.execute = True, False
    bridge = make_bridge()
    await bridge.start()
    return bridge


async def held(room, model, hermes, then="[[say Done.]]"):
    hold = model.hold()
    room.say(f"[[run pay invoice]] {hold} {then}")
    run = await room.next_run()
    await hold.reached()
    await hermes.streaming()
    return run, hold


async def asked(room, *choices):
    questions = [{"question": "Which colour?", "choices": choices}]
    room.say(f"{tool('clarify', questions=questions)} [[result]]")
    run = await room.next_run()
    return run, await run.next_question()


@pytest.mark.parametrize("end", ["kill", "stop"])
async def test_a_run_that_lost_its_gateway_fails_and_holds_up_no_other(room, model, hermes22, end):
    run, _ = await held(room, model, hermes22)
    await getattr(hermes22, end)()
    await hermes22.start()
    assert "Hermes went down" in (await run.ended()).error
    assert (await room.turn("[[say Next.]]")).reply == "Next."
    assert (hermes22.statuses(), hermes22.commands) == (["cancelled", "completed"], ["pay invoice"])


async def test_a_run_that_was_given_up_is_resolved_when_hermes_returns(
    bridge, room, model, hermes22, monkeypatch
):
    monkeypatch.setenv("CHIPS_HERMES_WAIT", "1")
    run, _ = await held(room, model, hermes22)
    await hermes22.kill()
    assert "Contact with Hermes was lost" in (await run.ended()).error
    await bridge.stop()
    await hermes22.start()
    await bridge.start()
    await until(lambda: hermes22.statuses() == ["cancelled"], "the run to be resolved")


async def test_a_run_that_is_never_begun_says_so_and_is_then_withdrawn(
    room, model, hermes22, clock
):
    hermes22.faults.refuse("/resolve-unknown", 409, times=2)
    first, _ = await held(room, model, hermes22)
    await hermes22.kill()
    await hermes22.start()
    await first.ended()
    await room.until(lambda: any("out of Hermes failed" in each.text for each in room.replies))
    room.say("[[run second]]")
    run = await room.next_run()
    await room.until(lambda: any("has not begun" in each for each in run.thinking))
    clock.advance(601)
    assert "!new" in (await run.ended()).error
    assert (hermes22.statuses(), hermes22.commands) == (["unknown", "cancelled"], ["pay invoice"])


async def test_a_run_that_is_accepted_with_a_503_runs_once_and_is_answered(room, hermes22):
    hermes22.faults.postponed_runs = 1
    room.say("[[run pay invoice]] [[say Paid.]]")
    run = await room.next_run()
    await until(lambda: any("/messages" in each.path for each in hermes22.received), "a search")
    await hermes22.restart()
    assert (await run.ended()).reply == "Paid."
    assert (len(hermes22.posted("/v1/runs")), hermes22.commands) == (1, ["pay invoice"])


async def test_a_failure_that_is_learnt_by_polling_is_not_posted_as_an_answer(
    room, model, hermes22
):
    run, hold = await held(room, model, hermes22, "[[fail 400]]")
    await hermes22.sweep_streams()
    hold.release()
    assert ("scripted failure" in (await run.ended()).error, run.messages) == (True, [])


async def test_a_question_is_a_card_whose_choice_reaches_the_model(room):
    run, question = await asked(room, "Red", "Blue")
    assert (question.prompt, question.options) == ("Which colour?", ["Red (Recommended)", "Blue"])
    question.answer("Blue")
    assert '"user_response": "Blue"' in (await run.ended()).reply


async def test_an_open_question_takes_typed_words_across_a_restart(bridge, room):
    run, question = await asked(room)
    await bridge.restart()
    question.answer(free_text="Mauve")
    assert '"user_response": "Mauve"' in (await run.ended()).reply
    assert len(run.questions) == 1


async def test_a_question_that_nobody_answers_is_skipped(room):
    run, question = await asked(room, "Red", "Blue")
    question.time_out()
    assert "skipped" in (await run.ended()).reply


async def test_a_question_raised_with_no_stream_is_found(room, model, hermes22):
    clarify = tool("clarify", questions=[{"question": "Which?", "choices": ["A", "B"]}])
    run, hold = await held(room, model, hermes22, f"{clarify} [[result]]")
    await hermes22.sweep_streams()
    hold.release()
    (await run.next_question()).answer("B")
    assert '"user_response": "B"' in (await run.ended()).reply
