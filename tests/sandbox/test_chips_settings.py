"""The stand-in Chips: the settings' copies and changes, and the conformance kit."""

import asyncio

import pytest

from chips_hermes.sandbox.chips import CAPABILITIES, Refused
from chips_hermes.sandbox.chips.wire import new_id

NOON = "2026-01-01T12:00:00Z"
FILE = {"name": "SOUL.md", "title": "Soul", "text": "Be kind.", "hash": "h1", "editable": True}
CHOICE = {"id": "m", "label": "M", "efforts": [{"id": "low", "label": "Low"}]}
LIMIT = {"at": 50, "choices": [50, 80], "may_turn_off": False}
JOB = {"job_id": "j", "name": "J", "about": "Tidies.", "kind": "other", "on": True, "every": 60}
JOB |= {"editable": True}
COPIES = {
    "context": {"files": [FILE]},
    "model": {"model": "m", "own": True, "choices": [CHOICE], "editable": True},
    "heartbeat": {"on": False, "every": 30, "choices": [30, 60], "editable": True},
    "context-window": {"used": 9, "window": 99, "as_of": NOON, "limit": LIMIT}
    | {"compacts": True, "editable": True},
    "jobs": {"jobs": [JOB]},
}
CHANGES = {
    "context": lambda setting: setting.edit("SOUL.md", "Be brief."),
    "model": lambda setting: setting.change("m", "low"),
    "heartbeat": lambda setting: setting.change(True, 60),
    "context-window": lambda setting: setting.change(80),
    "jobs": lambda setting: setting.change("j", False),
}
FRAMES = {
    "context.edit": "context",
    "model.change": "model",
    "heartbeat.change": "heartbeat",
    "context_window.change": "context-window",
    "job.change": "jobs",
}


def setting_of(chips, kind):
    return (chips.harness if kind == "jobs" else chips.main).settings[kind]


async def put(bare, kind, **fields):
    path = kind if kind == "jobs" else f"/v1/agents/{bare.chips.main.id}/{kind}"
    return (await bare.call("PUT", path, COPIES[kind] | fields))[0]


@pytest.mark.parametrize(("name", "kind"), FRAMES.items())
async def test_a_change_is_a_frame_that_the_next_copy_answers_or_refuses(chips, bare, name, kind):
    setting = setting_of(chips, kind)
    assert await put(bare, kind) == 200
    saved = CHANGES[kind](setting)
    assert (await bare.frame(name))[setting.id_field] == saved.id
    await put(bare, kind, answers=saved.id)
    assert (await saved.answered(), await setting.sent()) == ("saved", COPIES[kind])

    refused = CHANGES[kind](setting)
    reason = {"reason": "failed"} if kind == "context" else {}
    await put(bare, kind, refuses={setting.id_field: refused.id, "message": "No."} | reason)
    assert (refused.state, refused.message, chips.faults) == ("failed", "No.", [])
    assert await put(bare, kind, answers=new_id(setting.id_prefix)) == 422


@pytest.mark.parametrize("kind", COPIES)
async def test_a_copy_is_taken_without_a_grant_and_is_not_shown(chips, bare, kind):
    chips.grant([])
    assert await put(bare, kind) == 200
    with pytest.raises(Refused, match="not granted"):
        CHANGES[kind](setting_of(chips, kind))


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("context", {"files": [FILE, FILE]}),
        ("context", {"files": [FILE | {"name": "memories/USER.md"}]}),
        ("context", {"files": [FILE | {"text": "é" * 32_769}]}),
        ("model", {"model": "other"}),
        ("model", {"effort": "high"}),
        ("model", {"effort": None}),
        ("model", {"default": {"label": "Default", "model": "other"}}),
        ("heartbeat", {"every": 45}),
        ("heartbeat", {"choices": [60, 30]}),
        ("heartbeat", {"why_read_only": "It is editable."}),
        ("context-window", {"limit": LIMIT | {"at": None}}),
        ("context-window", {"limit": LIMIT | {"at": 60}}),
        ("context-window", {"why_not": "It compacts."}),
        ("context-window", {"as_of": "2026-01-01T12:00:00"}),
        ("jobs", {"jobs": [JOB | {"name": "x" * 41}]}),
        ("jobs", {"jobs": [JOB | {"choices": [30]}]}),
    ],
)
async def test_a_copy_that_breaks_a_rule_is_refused_and_is_a_fault(chips, bare, kind, fields):
    assert await put(bare, kind, **fields) == 422
    assert (setting_of(chips, kind).copy, len(chips.faults)) == ({}, 1)


async def test_a_person_is_refused_what_the_copy_does_not_offer(chips, bare):
    main = chips.main
    for kind in ("context", "model", "context-window"):
        await put(bare, kind)
    await put(bare, "heartbeat", editable=False, why_read_only="Elsewhere.")
    for act, why in [
        (lambda: main.context_files.edit("SOUL.md", "", "h0"), "not the version"),
        (lambda: main.context_files.edit(".env", ""), "not one of"),
        (lambda: main.context_files.make_own("SOUL.md", ""), "does not offer"),
        (lambda: main.model.change(None), "does not offer"),
        (lambda: main.context_window.change(None), "does not offer"),
        (lambda: main.heartbeat.change(True), "Elsewhere"),
    ]:
        with pytest.raises(Refused, match=why):
            act()
    assert await bare.caught_up() == []


async def test_a_change_is_sent_now_or_never_and_waits_for_the_last(chips, bare):
    await put(bare, "heartbeat")
    chips.limits.change_answer = 0
    assert chips.main.heartbeat.change(True).state == "missed"
    chips.limits.change_answer = 60
    waiting = chips.main.heartbeat.change(True)
    with pytest.raises(Refused, match="waits"):
        chips.main.heartbeat.change(False)
    await put(bare, "heartbeat", answers=waiting.id)
    chips.trouble.cut_sockets()
    await bare.connect(since=0, accepts=[])
    with pytest.raises(Refused, match="No socket"):
        chips.main.heartbeat.change(False)
    assert "heartbeat.change" not in await bare.caught_up()


async def test_compact_now_is_taken_then_done_with_one_line_in_the_room(chips, bare):
    await put(bare, "context-window")
    asked = chips.main.context_window.compact()
    await put(bare, "context-window", answers=asked.id, compacting="running")
    assert asked.state == "taken"
    for _ in range(2):
        await put(bare, "context-window", last={"at": NOON, "from": 9, "to": 3, "by": "asked"})
    assert asked.state == "done"
    assert await bare.caught_up() == ["context_window.compact", "context.compacted"]


async def test_a_job_s_runs_need_its_copy_and_go_with_it(chips, bare):
    run = {"job_id": "j", "run_id": "r", "started_at": NOON, "ended_at": NOON, "outcome": "done"}
    assert (await bare.call("POST", "jobs/runs", {"runs": [run]}))[0] == 422
    await put(bare, "jobs")
    await bare.call("POST", "jobs/runs", {"runs": [run | {"cost_usd": 0.5}, run]})
    assert chips.harness.jobs.runs == {"j": {"r": run | {"cost_usd": 0.5}}}
    await put(bare, "jobs", jobs=[])
    assert chips.harness.jobs.runs == {}


async def golden_run(bare):
    await bare.hear("message.new")
    run = await bare.start()
    card = await bare.ask(run)
    await bare.hear("approval.resolved")
    await bare.send("approval.executed", run_id=run.id, approval_id=card.id, outcome="executed")
    await bare.send("step.log", run_id=run.id, step_id="1", status="done")
    await bare.send("usage", run_id=run.id, scope="run", model="m")
    await bare.send("message.post", run_id=run.id, text="Done")
    await bare.send("run.completed", run_id=run.id, summary="Done")


async def every_capability(bare):
    await golden_run(bare)
    room = (await bare.hear("space.created"))["space_id"]
    await bare.call("POST", "spaces", {"key": "k", "title": "Photos", "space_id": room})
    await bare.send("message.post", space_id=room, text="Sorted")
    fork = await bare.hear("agent.fork")
    await bare.register("copy", forked_from=fork["agent_id"], space_id=fork["space_id"])
    asked = await bare.hear("agent.asked")
    await bare.register("new", made_for=asked["id"], space_id=asked["space_id"])
    for name, kind in FRAMES.items():
        await put(bare, kind)
        frame = await bare.frame(name)
        await put(bare, kind, answers=frame.get("edit_id") or frame["change_id"])
    await bare.frame("restart")
    await bare.call("PUT", "status", {"state": "ok"})


@pytest.mark.parametrize("lead", [False, True])
async def test_the_kit_passes_a_harness_that_does_everything(chips, bare, lead):
    await bare.register(bare.id, name="Hermes", lead=lead)
    report, _ = await asyncio.gather(chips.conformance("Work"), every_capability(bare))
    assert report.passed, report
    assert report.levels == {"Lives in Chips": 6, "Managed from Chips": 6}
    assert len(report.warnings) == lead


async def test_the_kit_fails_each_capability_that_it_can_see_is_missing(chips, bare):
    await put(bare, "model")
    report = await chips.conformance("Work", beat=0.05)
    unseen = {"agents", "follows_rooms", "autonomy"}
    assert report.outcomes == {n: "declared" if n in unseen else "failed" for n in CAPABILITIES}
    assert not report.passed
    assert not any(report.rows.values())


async def test_the_kit_asks_only_what_was_granted_and_fails_a_restart_in_trouble(chips, bare):
    async def harness():
        await golden_run(bare)
        await bare.frame("restart")
        await bare.call("PUT", "status", {"state": "trouble", "reason": "Still down"})

    chips.grant(["restarts"])
    report, _ = await asyncio.gather(chips.conformance("Work"), harness())
    assert report.outcomes == {"restarts": "failed"}
    assert report.errors == ["restarts: It came back in trouble: Still down"]
