"""When the core lets a request for a run, or a yes, leave for Hermes."""

import pytest

from chips_hermes.hermes import events as hermes
from chips_hermes.turn import effects, inputs
from chips_hermes.turn.state import Phase, Run
from tests.turn.play import Play

LOST = inputs.AnswerLost("No answer.", until=2000)


def having_asked(repeatable_for):
    play = Play(running=False)
    play(inputs.Asking(repeatable_for), inputs.AboutToSend(bool(repeatable_for)))
    return play


@pytest.mark.parametrize("mishap", [LOST, inputs.Resumed()])
def test_a_run_that_hermes_may_have_is_looked_for_and_not_asked_for_again(mishap):
    play = having_asked(0)
    play(mishap, inputs.AboutToSend(True))
    assert play.asked_for(effects.SendRequest) == [effects.SendRequest(None)]
    assert (play.turn.phase, play.turn.run.id) == (Phase.RUNNING, None)


@pytest.mark.parametrize("mishap", [LOST, inputs.Resumed()])
def test_a_run_with_a_key_is_asked_for_again_under_that_key(mishap):
    play = having_asked(60)
    play(mishap, inputs.AboutToSend(True))
    assert play.asked_for(effects.SendRequest) == [
        effects.SendRequest("run_1:0"),
        effects.SendRequest("run_1:0", is_repeat=True),
    ]


def test_a_run_is_never_asked_for_again_under_another_api_key():
    play = Play(running=False)
    play(inputs.Asking(60), inputs.AboutToSend(True, "old"))
    play(inputs.Resumed(), inputs.AboutToSend(True, "new"))
    assert len(play.asked_for(effects.SendRequest)) == 1
    assert play.turn.phase is Phase.RUNNING


@pytest.mark.parametrize(("repeats_safely", "after"), [(False, 0), (True, 61)])
def test_a_key_that_hermes_no_longer_honours_permits_no_repeat(repeats_safely, after):
    play = having_asked(60)
    play(LOST)
    play(inputs.AboutToSend(repeats_safely), after=after)
    assert len(play.asked_for(effects.SendRequest)) == 1
    assert play.turn.phase is Phase.RUNNING


def test_a_request_that_was_turned_away_may_be_made_again():
    play = having_asked(0)
    play(inputs.Deferred("Busy.", until=2000), inputs.Asking(), inputs.AboutToSend(False))
    assert len(play.asked_for(effects.SendRequest)) == 2


def test_a_turn_that_is_stopped_just_before_its_request_makes_none():
    play = Play(running=False)
    play(inputs.Asking(), inputs.Stopped(), inputs.AboutToSend(False))
    assert play.asked_for(effects.SendRequest) == []
    assert play.turn.phase is Phase.OVER


@pytest.mark.parametrize(
    ("meanwhile", "newer_by", "after", "choices"),
    [
        ((), 0, 0, ["once"]),
        ((inputs.Stopped(),), 0, 0, []),
        ((inputs.Steered("1", "Wait", "interrupt"),), 0, 0, []),
        ((), 1, 0, []),
        ((), 0, 59.5, []),
    ],
    ids=["nothing", "a stop", "an interruption", "a newer ask", "the deadline"],
)
def test_a_yes_is_checked_against_what_happened_since(meanwhile, newer_by, after, choices):
    play = Play()
    play.ask("rm notes")
    play.decide(0, "approved")
    (answer,) = play.asked_for(effects.AnswerApproval)
    play(*meanwhile, inputs.AboutToAnswer(answer, play.now + newer_by), after=after)
    assert [permit.choice for permit in play.asked_for(effects.SendAnswer)] == choices


@pytest.mark.parametrize(("asks_since", "choices"), [(0, ["once", "once"]), (1, ["once", "deny"])])
def test_a_yes_that_may_have_arrived_is_not_repeated_past_a_newer_ask(asks_since, choices):
    play = Play()
    play.ask("first")
    play.decide(0, "approved")
    play(inputs.AboutToAnswer(play.asked_for(effects.AnswerApproval)[0], play.now))
    play(inputs.Resumed(), hermes.StreamLost())
    newest = play.now + asks_since
    play(hermes.Asked(timestamp=newest, deadline=newest + 60, patience=60, polled=True), after=1)
    play(inputs.AboutToAnswer(play.asked_for(effects.AnswerApproval)[1], newest))
    assert [permit.choice for permit in play.asked_for(effects.SendAnswer)] == choices


def test_a_turns_next_run_keeps_nothing_of_the_last():
    play = Play()
    play.ask("rm notes", request_id="a", seq=7)
    play(inputs.Steered("1", "And then this", "steer"), after=5)
    play.end()
    assert play.turn.phase is Phase.PREPARING
    assert play.turn.run.model_copy(update={"thought": None}) == Run(index=1)
