"""What `./run chaos` counts as a breach, and what it does not."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from bench.chaos import lanes, pauses, processes, projects, workflows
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


def test_a_choice_of_work_leaves_the_rest_of_a_seeds_plan_as_it_was():
    steps = plan(7, 30, 6, 4, 1, works=["lanes", "pauses"])
    assert {step.work for step in steps if isinstance(step, Errand)} == {"lanes", "pauses"}
    as_chat = [replace(step, work="chat") if isinstance(step, Errand) else step for step in steps]
    assert as_chat == plan(7, 30, 6, 4, 1)


def errand_with(choice, wanted, kind=Kind.PLAIN):
    errands = (Errand(0, kind, number / 100) for number in range(100))
    return next(errand for errand in errands if choice(errand) == wanted)


def breaches_of(check, *facts, **more):
    check(verdict := Verdict(plugin=True), *facts, **more)
    return list(verdict.breaches)


@pytest.mark.parametrize(
    ("files", "marked", "breaches"),
    [
        ({"0.txt": "0\n"}, {0}, []),
        ({}, set(), []),
        ({}, {0}, [projects.UNPUSHED]),
        ({"0.txt": "0\n0\n"}, {0}, [projects.TWICE]),
        ({"0.txt": "0\n", "9.txt": "9\n"}, {0}, [projects.STRAY]),
        ({"0.txt": "0\n", "shared.txt": "=======\n"}, {0}, [projects.STRAY]),
    ],
)
def test_a_project_has_each_change_of_its_room_once_and_nothing_else(files, marked, breaches):
    errand = errand_with(projects.file_of, "0.txt")
    assert breaches_of(projects.judge_files, [errand], marked, files) == breaches


@pytest.mark.parametrize(
    ("pushes", "change", "reply", "breaches"),
    [
        ([["0.txt"]], "abc", "", []),
        ([["0.txt"], ["shared.txt"]], "abc", "", []),
        ([["0.txt"], []], "abc", "", [projects.TWICE]),
        ([["0.txt"]], None, "", [projects.UNSHOWN]),
        ([], None, "My changes are not in the project yet.", []),
    ],
)
def test_a_turn_makes_one_commit_and_shows_it_or_says_why_not(pushes, change, reply, breaches):
    push = {"message": "Errand 0.", "after": "abc", "commits": 1}
    changes = [push | {"files": [{"path": path} for path in paths]} for paths in pushes]
    run = SimpleNamespace(state="done", reply=reply, messages=[SimpleNamespace(change=change)])
    errand = Errand(0, Kind.PLAIN, 0)
    assert breaches_of(projects.judge_commits, errand, [run], changes) == breaches


@pytest.mark.parametrize(
    ("states", "given", "breaches"),
    [
        (["done"], {}, []),
        (["done", "done"], {}, [lanes.DOUBLED]),
        (["done"], {"marked": 2}, [lanes.DOUBLED]),
        (["done"], {"marked": 0}, [lanes.LOST]),
        (["done"], {"marked": 0, "result": PENDING}, [lanes.LOST]),
        (["done"], {"returned": "Something else."}, [lanes.UNRETURNED]),
        (["failed"], {}, [lanes.LOST]),
        (["running"], {}, ["hanging"]),
        ([], {}, [lanes.LOST]),
        ([], {"marked": 0, "returned": "Hermes has no run free for Helper."}, []),
    ],
)
def test_a_part_has_one_lane_whose_result_reaches_its_caller(states, given, breaches):
    errand = errand_with(lanes.way_of, lanes.Way.OURS, Kind.ALLOWED)
    found = [SimpleNamespace(run=SimpleNamespace(state=state, error="Oops.")) for state in states]
    facts = {"marked": 1, "result": "", "returned": "Part 0.", "lead": "done"} | given
    assert breaches_of(lanes.judge_part, errand, found, **facts) == breaches


@pytest.mark.parametrize(
    ("called_at", "carried_on_at", "breaches"),
    [(5, 21, []), (22, 21, []), (15, 21, [pauses.WENT_ON]), (22, 19, [pauses.WENT_ON])],
)
def test_a_turn_begins_nothing_between_its_hold_and_resume(called_at, carried_on_at, breaches):
    pause, timeline = pauses.Pause(20, carried_on_at), Timeline([called_at], stop_sent_at={0: 10})
    errand = Errand(0, Kind.PLAIN, 0)
    assert breaches_of(pauses.judge_pause, errand, pause, [Call(0, 0)], timeline) == breaches


@pytest.mark.parametrize(
    ("life", "breaches"),
    [
        ({"is_alive": True, "listed": 7}, []),
        ({"is_alive": True}, [processes.LOST]),
        ({"is_alive": True, "listed": 8}, [processes.LOST]),
        ({"has_ended": True, "told": 1, "listed": 7}, [processes.LOST]),
        ({"pids": []}, [processes.LOST]),
        ({"pids": [7, 8], "is_alive": True, "listed": 8}, [processes.DOUBLED]),
        ({"has_ended": True, "told": 1}, []),
        ({"has_ended": True}, [processes.LOST]),
        ({"has_ended": True, "told": 2}, [processes.DOUBLED]),
        ({"signalled_at": 6, "doomed_at": 5}, []),
        ({"signalled_at": 4, "doomed_at": 5}, [processes.SIGNALLED]),
        ({"signalled_at": 6}, [processes.SIGNALLED]),
        ({}, [processes.SIGNALLED]),
    ],
)
def test_a_process_is_started_once_and_is_listed_stopped_as_asked_or_told_of(life, breaches):
    errand, life = Errand(0, Kind.PLAIN, 0), processes.Life(**{"pids": [7]} | life)
    assert breaches_of(processes.judge_process, errand, life, '{"ok": true}') == breaches


@pytest.mark.parametrize(
    ("steps", "given", "breaches"),
    [
        ({}, {}, []),
        ({"Left": [1, 2]}, {}, [workflows.DOUBLED]),
        ({}, {"statuses": ["done", "done"]}, [workflows.DOUBLED]),
        ({"Right": []}, {}, [workflows.LOST]),
        ({}, {"statuses": []}, [workflows.LOST]),
        ({}, {"posts": 0}, [workflows.LOST]),
        ({}, {"sends": 0}, [workflows.LOST]),
        ({}, {"sends": 0, "is_send_doubted": True}, []),
        ({}, {"posts": 2}, [workflows.SENT_TWICE]),
        ({}, {"sends": 2}, [workflows.SENT_TWICE]),
        ({"Last": [4]}, {}, [workflows.UNGATED]),
        ({}, {"yes_at": float("inf")}, [workflows.UNGATED]),
        ({}, {"statuses": ["awaiting_approval"]}, ["hanging"]),
        ({}, {"statuses": ["rejected"]}, [workflows.LOST]),
        ({}, {"statuses": ["cancelled"]}, [workflows.LOST]),
        ({}, {"statuses": ["failed"], "error": "Oops."}, [workflows.LOST]),
        ({}, {"statuses": ["failed"], "error": "Hermes went down."}, []),
    ],
)
def test_a_workflow_runs_each_step_once_and_passes_its_gate_after_a_yes(steps, given, breaches):
    course = workflows.Course(
        statuses=["done"],
        error="",
        called_at={"Left": [1], "Right": [1], "Last": [6]} | steps,
        results=dict.fromkeys(workflows.STEPS, ""),
        posts=1,
        sends=1,
        is_send_doubted=False,
        yes_at=5,
    )
    errand = errand_with(workflows.has_channel, True)
    assert breaches_of(workflows.judge_course, errand, replace(course, **given)) == breaches
