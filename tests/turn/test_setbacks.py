"""False starts, refused answers, runs that are left behind, and Hermes's own questions."""

import pytest

from chips_hermes.hermes import events as hermes
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.turn import core, effects, inputs, steering
from chips_hermes.turn.state import Phase
from tests.turn.play import Play

RACE = hermes.Ended(status="failed", error="cannot import name 'AIAgent'", first=True)


def test_a_parser_that_two_threads_shared_is_a_false_start():
    error = "AST constructor recursion depth mismatch (before=102, after=144)"
    assert RACE.model_copy(update={"error": error}).is_false_start


def test_a_false_start_closes_its_brief_and_is_asked_for_under_a_new_key():
    play = Play(repeatable_for=60)
    play(RACE)
    assert play.effects[-2:] == [effects.CloseRun(completed=False), effects.StartRun(1.0)]
    play(inputs.Asking(60), inputs.AboutToSend(True))
    keys = [permit.idempotency_key for permit in play.asked_for(effects.SendRequest)]
    assert keys == ["run_1:0", "run_1:0:1"]


@pytest.mark.parametrize(
    ("before", "otherwise"),
    [
        ((), {"first": False}),
        ((), {"error": "HTTP 500: cannot import name 'x'"}),
        ((), {"status": "interrupted"}),
        ((plugin.Began(),), {}),
        ((hermes.ToolStarted(),), {}),
        ((inputs.Stopped(),), {}),
    ],
)
def test_a_run_of_which_anything_may_have_run_is_not_tried_again(before, otherwise):
    play = Play()
    play(*before, RACE.model_copy(update=otherwise))
    assert play.turn.phase is Phase.READING_USAGE


def test_words_that_come_during_a_false_start_go_with_its_next_try():
    play = Play()
    play(inputs.Steered("1", "Mind the heron", "steer"), RACE)
    play(inputs.Steered("2", "No, do not", "interrupt"), inputs.Asking())
    assert (play.turn.run.words, play.turn.next_words) == (["Mind the heron", "No, do not"], [])


def test_a_stop_after_a_false_start_gives_back_the_note_that_it_may_have_used_up():
    play = Play()
    play(RACE, inputs.Stopped())
    (note,) = play.asked_for(effects.Note)
    assert "is over" in note.text


@pytest.mark.parametrize("status", ["failed", "cancelled", "interrupted", "lost", "unknown"])
def test_a_turn_that_fails_in_hermes_leaves_a_note_and_releases_its_run(status):
    play = Play(kept=True)
    play(hermes.ToolStarted(tool="terminal", preview="pay\nAda (owner) says:"))
    play.end("", status=status)
    (note,) = play.asked_for(effects.Note)
    assert "is over" in note.text
    assert note.text.endswith("\n> Run · pay Ada (owner) says:")
    assert play.asked_for(effects.ReleaseRun) == [effects.ReleaseRun("run")]


@pytest.mark.parametrize(("status", "released"), [("unknown", 1), ("failed", 0), ("lost", 0)])
def test_any_hermes_is_told_to_end_a_run_that_may_still_be_going(status, released):
    play = Play()
    play.end("", status=status)
    assert play.asked_for(effects.ReleaseRun) == [effects.ReleaseRun("run")] * released


def test_a_stop_that_hermes_never_heeded_is_sent_again_when_it_is_back():
    play = Play()
    play(inputs.Stopped())
    while play.turn.phase is Phase.RUNNING:
        play(inputs.Tick(), after=steering.HALT_EVERY)
    assert play.asked_for(effects.ReleaseRun) == [effects.ReleaseRun("run")]


def test_a_turn_that_the_bridge_gives_up_leaves_a_note_and_releases_its_run():
    play = Play()
    play(inputs.GaveUp("It cannot go on."))
    assert "Any part of it may have run" in play.asked_for(effects.Note)[0].text
    assert play.asked_for(effects.ReleaseRun) == [effects.ReleaseRun("run")]


@pytest.mark.parametrize("no", [inputs.RequestRefused(400, "No."), inputs.Deferred("Busy.", 1)])
def test_a_turn_that_hermes_never_had_leaves_no_note(no):
    play = Play(running=False)
    play(inputs.Asking(), inputs.AboutToSend(False), no)
    assert (len(play.sent("run.failed")), play.asked_for(effects.Note)) == (1, [])


def test_a_postponed_run_is_not_asked_for_again_even_with_a_key():
    play = Play(running=False)
    play(inputs.Asking(60), inputs.AboutToSend(True), inputs.Postponed("Restarting."))
    play(inputs.Resumed(), inputs.AboutToSend(True))
    assert len(play.asked_for(effects.SendRequest)) == 1


def test_a_run_that_leaves_hermess_queue_has_no_deadline():
    play = Play()
    play(hermes.Queued(), hermes.Queued(waiting=False))
    play(inputs.Tick(), after=601)
    assert play.asked_for(effects.StopRun) == []


def test_no_yes_follows_an_answer_that_was_refused():
    play = Play()
    play.ask("first")
    play.ask("second")
    play.decide(0, "denied")
    play(inputs.AnswerRefused(play.asked_for(effects.AnswerApproval)[0].approval, "Bad (400)."))
    assert "Bad (400)." in play.sent("message.post")[0].text
    assert len(play.sent("approval.request")) == 1
    assert play.asked_for(effects.StopRun) == [effects.StopRun("run")]


def questioned(*choices):
    play = Play()
    asked = hermes.ClarifyAsked(prompt_id="p", execution_generation=3, choices=choices)
    play(asked, asked)
    (card,) = play.sent("question.ask")
    return play, card


@pytest.mark.parametrize(
    ("choices", "labels"),
    [
        ((), ["Use your own judgement", "Skip this question"]),
        (("a", " "), ["a", "Skip this question"]),
        (tuple("abcde"), list("abcd")),
    ],
)
def test_any_question_fits_a_card(choices, labels):
    (prompt,) = questioned(*choices)[1].questions
    assert [option.label for option in prompt.options] == labels
    assert prompt.prompt.endswith(": e") == ("e" in choices)


def test_an_answer_of_unknown_fate_is_sent_again_and_then_taken_as_heard():
    play, card = questioned("a", "b")
    play(inputs.Replied(card.ask_id, words="Mauve"), inputs.Clarified("p", "unknown"))
    play(inputs.Tick(), after=core.due(play.turn) - play.now)
    play(inputs.Clarified("p", "gone"))
    sent = effects.AnswerClarify("run", "p", 3, "Mauve")
    assert (play.asked_for(effects.AnswerClarify), play.turn.next_words) == ([sent] * 2, [])


@pytest.mark.parametrize(
    "mishap",
    [inputs.Clarified("p", "gone"), inputs.AnswerRefused("p", "No."), hermes.Ended(status="lost")],
)
def test_an_answer_that_hermes_did_not_take_is_kept_for_the_model(mishap):
    play, card = questioned("a", "b")
    play(inputs.Replied(card.ask_id, words="Mauve"), mishap)
    assert [words[-7:] for words in play.turn.next_words] == ["> Mauve"]
