"""Every message gets one ending, in order, and no command runs twice or without its yes."""

import time
from contextlib import closing

import pytest

from chips_hermes.turn import asks, core, effects, happenings
from chips_hermes.turn.state import Phase
from tests.turn.world import ROOM, World

SEEDS = 100


@pytest.fixture
def play(tmp_path, monkeypatch):
    def play(seed):
        world = World(seed, tmp_path / f"{seed}.db")
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: world.now)
            world.play(700)
        with closing(world.bridge.store) as store:
            check(world, store.rooms[ROOM].notes)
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
    assert sum(len(world.hermes.executed) for world in worlds) > 20


def test_it_notices_a_recovery_that_asks_hermes_again(play, monkeypatch):
    def blindly(move, happening):
        if move.turn.phase is Phase.ASKING:
            move.turn.phase = Phase.PREPARING
        resumed(move, happening)

    phases, resumed = core._TABLE[happenings.Resumed]
    monkeypatch.setitem(core._TABLE, happenings.Resumed, (phases, blindly))
    with pytest.raises(AssertionError, match="a message ran twice"):
        for seed in range(0, SEEDS * 4, 2):
            play(seed)


def test_it_notices_a_yes_that_is_sent_unguarded(play, monkeypatch):
    def unguarded(**fields):
        return effects.Answer(**fields | {"strict": False, "newest": float("inf")})

    monkeypatch.setattr(asks, "Answer", unguarded)
    with pytest.raises(AssertionError, match="a command ran with no yes"):
        for seed in range(0, SEEDS * 4, 2):
            play(seed)
