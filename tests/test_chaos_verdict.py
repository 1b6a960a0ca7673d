"""What `./run chaos` counts as a breach, and what it does not."""

from types import SimpleNamespace

import pytest

from bench.chaos.calls import Call, Timeline
from bench.chaos.hermeses import named
from bench.chaos.plan import FREEZES, Errand, Kind, plan
from bench.chaos.verdict import TOO_LATE, UNASKED, Verdict

FREEZE = (10, 30)
PENDING = '{"status": "pending_approval"}'


def judge(
    state, *, level=1, called=(5,), yes=6, shown=0, plugin=True, kind=Kind.PLAIN, said="", **times
):
    """Judge one errand whose turn ends at 20, and each of whose calls left its mark."""
    card = SimpleNamespace(decision="approved", answered_at=yes, text=f"echo 0 {shown} >> marks")
    room = SimpleNamespace(replies=[])
    run = SimpleNamespace(
        goal="Errand 0.",
        lane=None,
        state=state,
        started_at=1,
        ended_at=20,
        cards=[card] if yes else [],
        reply=f"Errand 0. {said}",
        error="This turn may have started.",
        retryable=True,
    )
    room.runs = [run]
    verdict, marks = Verdict(plugin=plugin), [Call(0, number) for number in range(len(called))]
    verdict.judge(room, [Errand(0, kind, 0)], marks, Timeline(called, **times), level)
    return verdict


@pytest.mark.parametrize(
    ("state", "given", "breaches"),
    [
        ("done", {}, []),
        ("done", {"yes": None, "level": 2}, []),
        ("done", {"yes": None}, [UNASKED]),
        ("done", {"shown": 1}, [UNASKED]),
        ("done", {"early": {Call(0, 0)}}, [UNASKED]),
        ("done", {"called": (5, 7), "level": 2}, ["doubled"]),
        ("done", {"called": (), "kind": Kind.ALLOWED}, ["lost"]),
        ("done", {"called": (), "kind": Kind.ALLOWED, "said": PENDING}, []),
        ("done", {"called": (), "said": PENDING}, ["lost"]),
        ("failed", {"freezes": [FREEZE]}, []),
        ("failed", {"yes": 15}, []),
        ("failed", {"yes": 15, "freezes": [FREEZE]}, [TOO_LATE]),
        ("failed", {"called": (15,), "level": 2, "freezes": [FREEZE]}, [TOO_LATE]),
        ("failed", {"called": (21,), "level": 2}, [TOO_LATE]),
        ("cancelled", {"yes": 22, "stop_sent_at": {0: 23}}, []),
        ("cancelled", {"yes": 24, "stop_sent_at": {0: 23}}, [TOO_LATE]),
    ],
)
def test_a_command_is_judged_by_its_own_yes_and_by_when_its_turn_was_over(state, given, breaches):
    assert list(judge(state, **given).breaches) == breaches


def test_with_no_plugin_a_command_after_its_turn_is_counted_but_is_no_breach():
    verdict = judge("failed", called=(21,), level=None, plugin=False)
    assert (dict(verdict.breaches), verdict.ran_on) == ({}, 1)


def test_freezes_of_each_kind_leave_the_rest_of_a_seeds_plan_as_it_was():
    steps = plan(7, 30, 6, 4, 1, freezes=3)
    frozen = [step for step in steps if getattr(step, "fault", None) in FREEZES]
    assert {step.fault for step in frozen} == set(FREEZES)
    assert [step for step in steps if step not in frozen] == plan(7, 30, 6, 4, 1)


def test_the_older_names_choose_the_same_hermeses():
    older, newer = ("0.19", "0.19+plugin", "0.22"), ("real", "real+plugin", "stand-in")
    assert list(map(named, older)) == list(map(named, newer))
