"""Every message gets one ending, in order, and no command runs twice or without its yes."""

from dataclasses import replace
from functools import partial

import pytest

from chips_hermes.hermes.events import Ended
from chips_hermes.turn import core, effects, inputs
from chips_hermes.turn.state import Phase
from tests.turn.world import World

SEEDS = 100


@pytest.fixture
def play(tmp_path):
    def play(seed):
        world = World(seed, tmp_path / f"{seed}.db")
        try:
            world.play(700)
            check(world, world.bridge.notes)
            assert not world.bridge.parts.db.rows("SELECT * FROM tasks"), "work was left or failed"
        finally:
            world.bridge.parts.close()
        return world

    return play


def check(world, notes):
    chips, hermes = world.chips, world.hermes
    assert "running" not in chips.state.values()
    assert [run for run in chips.endings if run in world.messages] == world.messages

    inputs = ["\n".join(run.words) for run in hermes.runs.values()]
    for message in world.messages:
        asked = sum(message in words for words in inputs)
        assert asked <= 1, "a message ran twice"
        assert asked or chips.state[message] != "run.completed"
        assert chips.state[message] != "run.completed" or chips.replies.get(message)

    allowed = {chips.cards[card][1] for card, said in chips.decisions.items() if said == "approved"}
    assert set(hermes.executed) <= allowed | hermes.allowed_here, "a command ran with no yes"
    for card, said in chips.decisions.items():
        outcome, command = chips.outcomes.get(card), chips.cards[card][1]
        assert outcome or said == "denied"
        assert outcome != "skipped" or command not in set(hermes.executed) - hermes.allowed_here

    kept = "\n".join([*inputs, *hermes.steered, *notes, *world.in_doubt])
    for words, own_turn in world.steers:
        ended_openly = any(words in goal for goal in chips.goals.values())
        assert words in kept or own_turn in chips.endings or ended_openly, "words were dropped"


@pytest.mark.parametrize("first", range(0, SEEDS, 20))
def test_the_promise_holds_through_repeats_and_crashes(play, first):
    worlds = [play(seed) for seed in range(first, first + 20)]
    assert sum(world.crashes for world in worlds) > 50
    assert sum(world.pauses for world in worlds) > 20
    assert sum(len(world.hermes.executed) for world in worlds) > 20


def resume_as_if_never_asked(handle, transition, given):
    if transition.turn.phase is Phase.ASKING:
        transition.turn.phase, transition.run.sent = Phase.PREPARING, False
    handle(transition, given)


def ask_again_after_a_lost_answer(handle, transition, given):
    transition.run.sent = False
    transition.do(effects.RepeatRequest())


def permit_a_request_with_no_key(handle, transition, given):
    transition.run.sent = True
    transition.do(effects.SendRequest(None))


def repeat_a_postponed_request(handle, transition, given):
    transition.do(effects.RepeatRequest())


def take_any_import_error_for_a_false_start(handle, transition, given):
    handle(transition, given.model_copy(update={"first": True}))


def skip_the_last_check(handle, transition, given):
    handle(transition, inputs.AboutToAnswer(replace(given.answer, strict=False), None))


@pytest.mark.parametrize(
    ("kind", "mistake", "modern", "breach"),
    [
        (inputs.Resumed, resume_as_if_never_asked, False, "a message ran twice"),
        (inputs.AnswerLost, ask_again_after_a_lost_answer, False, "a message ran twice"),
        (inputs.AboutToSend, permit_a_request_with_no_key, True, "a message ran twice"),
        (inputs.Postponed, repeat_a_postponed_request, True, "a message ran twice"),
        (Ended, take_any_import_error_for_a_false_start, False, "a message ran twice"),
        (inputs.AboutToAnswer, skip_the_last_check, False, "a command ran with no yes"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_it_notices_a_mistake_in_the_core(play, monkeypatch, kind, mistake, modern, breach):
    phases, handle = core.TABLE[kind]
    monkeypatch.setitem(core.TABLE, kind, (phases, partial(mistake, handle)))
    with pytest.raises(AssertionError, match=breach):
        for seed in range(modern, SEEDS * 4, 2):
            play(seed)
