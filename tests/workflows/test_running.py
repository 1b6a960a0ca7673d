"""Runs in a whole bridge: their steps, lanes, outputs and ends."""

import json
import subprocess
import sys

import pytest

from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import library
from chips_hermes.sandbox.waiting import until
from tests.workflows.designs import EXAMPLE_NAMES, agent, condition, example, gate, output

DAY = 24 * 3600


def says(name, words, after="start", **fields):
    return agent(name, after, f"[[say {words}]]", **fields)


async def test_a_chain_shows_its_plan_steps_cost_and_output_with_no_lane(flows, room, model):
    steps = (
        agent("a", prompt="On {{ out.start }}: [[run echo hi]] [[say First.]]"),
        says("b", "Second.", "a"),
    )
    skipped = condition("c", "b", "out.b is empty"), says("d", "Never.", "c")
    record = await flows.reaches(
        await flows.start(*steps, *skipped, output("o", "b"), input="eels"), "done"
    )
    assert record["outputs"] == {
        "start": "eels",
        "a": "First.",
        "b": "Second.",
        "c": False,
        "o": {"b": "Second."},
    }
    assert (record["skipped"], record["attempts"]) == (["d"], {"a": 1, "b": 1})
    assert record["tokens"] == 3 * 1234 == sum(step["tokens"] for step in record["steps"].values())
    shown = await (await room.next_run()).ended()
    assert (shown.state, shown.reply, shown.lanes) == ("done", "Second.", [])
    assert [(step.id, step.status) for step in shown.plan] == [(name, "done") for name in "abcdo"]
    assert any("echo hi" in step.title for step in shown.steps) and "3,702 tokens" in shown.summary
    second = await model.heard("[[say Second.]]")
    assert "> First." in second.text and "eels" not in second.text


async def test_branches_run_side_by_side_each_in_a_lane_while_the_room_chats(flows, room, model):
    hold = model.hold()
    branches = [agent(name, prompt=f"{hold} [[say From {name}.]]") for name in "abc"]
    merged = says("a2", "More.", "a"), says("all", "Merged.", "a2 b c"), output("o", "all")
    run = await flows.start(*branches, *merged)
    await hold.reached(3)
    shown = await room.next_run()
    assert (await room.turn("[[say Still here.]]")).reply == "Still here."
    hold.release()
    await flows.reaches(run, "done")
    await shown.ended()
    assert [(lane.label, lane.state) for lane in shown.lanes] == [(n, "completed") for n in "abc"]
    assert (shown.lanes[0].run.summary, shown.reply) == ("More.", "Merged.")


@pytest.mark.parametrize("what", ["the run", "a lane", "by command"])
async def test_a_stop_cancels_the_run_and_stops_its_steps(flows, room, model, hermes22, what):
    hold = model.hold()
    steps = agent("a", prompt=str(hold)), agent("b", prompt=str(hold)), output("o", "a b")
    run = await flows.start(*steps)
    await hold.reached(2)
    shown = await room.next_run()
    await flows.quiet()
    if what == "by command":
        await flows.call("cancel", run=run)
    else:
        (shown if what == "the run" else shown.lanes[0].run).stop()
    await flows.reaches(run, "cancelled")
    await until(lambda: len({each.path for each in hermes22.posted("/stop")}) == 2, "two stops")
    hold.release()
    await shown.ended()
    assert shown.reply == ""
    await flows.call("retry", run=run)
    await flows.reaches(run, "done")


async def test_a_pause_is_told_that_the_workflow_goes_on(flows, room, model):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=str(hold)), output("o", "a"))
    await hold.reached()
    await flows.quiet()
    shown = await room.next_run()
    shown.pause(unoffered=True)
    assert "cannot be paused" in (await room.next_reply()).text
    hold.release()
    await flows.reaches(run, "done")
    assert (await shown.ended()).state == "done"


async def test_a_stop_reaches_a_step_that_has_no_lane(flows, room, model, hermes22):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=str(hold)), output("o", "a"))
    await hold.reached()
    await flows.quiet()
    (await room.next_run()).stop()
    await flows.reaches(run, "cancelled")
    await until(lambda: hermes22.posted("/stop"), "a stop")


async def test_a_stop_that_crosses_the_way_to_a_gate_still_cancels(flows, room, model, chips):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=str(hold)), gate("g", "a"))
    await hold.reached()
    await flows.quiet()
    await chips.go_away()
    hold.release()
    await flows.reaches(run, "awaiting_approval")
    (await room.next_run()).stop()
    await chips.come_back()
    await flows.reaches(run, "cancelled")


async def test_a_step_that_ended_while_the_bridge_was_off_has_not_timed_out(
    flows, bridge, model, clock, hermes22
):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=str(hold), timeout=30))
    await hold.reached()
    await bridge.stop()
    hold.release()
    await until(lambda: hermes22.statuses() == ["completed"], "the step")
    clock.jump(60)
    await bridge.start()
    await flows.reaches(run, "done")


async def test_a_step_that_ended_while_workflows_were_off_is_not_lost(flows, bridge, model):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=f"{hold} [[say Kept.]]"))
    await hold.reached()
    bridge.configure({"disable": ["workflows"]})
    await bridge.restart()
    hold.release()
    await until(lambda: not flows.stored("SELECT 1 FROM queue"), "the turn to end")
    bridge.configure({})
    await bridge.restart()
    assert (await flows.reaches(run, "done"))["outputs"]["a"] == "Kept."


async def test_steps_leave_a_place_on_the_gateway_for_a_message(flows, bridge, room, model):
    bridge.configure({"agents": [{"runsAtOnce": 3}]})
    await bridge.restart()
    hold = model.hold()
    run = await flows.start(*(agent(name, prompt=str(hold)) for name in "abcd"))
    await hold.reached(2)
    await flows.quiet()
    assert (await room.turn("[[say Here.]]")).reply == "Here." and len(model.requests) == 3
    hold.release()
    await flows.reaches(run, "done")


async def test_a_restart_in_a_step_loses_and_repeats_nothing(flows, bridge, room, model):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=f"{hold} [[say Once.]]"), output("o", "a"))
    await hold.reached()
    await bridge.stop()
    hold.release()
    await bridge.start()
    await flows.reaches(run, "done")
    assert (await (await room.next_run()).ended()).reply == "Once." and len(model.requests) == 1


@pytest.mark.parametrize(("retries", "status"), [(0, "failed"), (1, "done")])
async def test_a_step_that_died_with_hermes_is_tried_again_only_with_retries(
    flows, model, hermes22, retries, status
):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=str(hold), retries=retries))
    await hold.reached()
    await hermes22.kill()
    hold.release()
    await hermes22.start()
    record = await flows.reaches(run, status)
    assert record["attempts"] == {"a": retries + 1}
    assert retries or record["error"]["kind"] == "connection problem"


async def test_a_retry_reuses_what_ended_well_and_from_takes_the_new_design(flows, room, model):
    model.queue("Flaky", "[[fail 400]]")
    steps = says("a", "Kept."), agent("b", "a", "Flaky"), output("o", "b")
    run = await flows.start(*steps)
    assert (await flows.reaches(run, "failed"))["error"]["node_id"] == "b"
    failed = await (await room.next_run()).ended()
    assert f"`!workflow retry {run}`" in failed.error and "message again" not in failed.error
    await flows.save(says("a", "Changed."), says("b", "New.", "a"), output("o", "b"))
    model.queue("Flaky", "[[say Mended.]]")
    await flows.call("retry", run=run)
    record = await flows.reaches(run, "done")
    assert (record["attempts"], record["outputs"]["o"]) == ({"a": 1, "b": 2}, {"b": "Mended."})
    with pytest.raises(BridgeError, match="--from"):
        await flows.call("retry", run=run)
    await flows.call("retry", run=run, node="b")
    record = await flows.reaches(run, "done")
    assert (record["outputs"]["a"], record["outputs"]["b"]) == ("Kept.", "New.")
    assert len(flows.stored("SELECT 1 FROM workflow_copies")) == 1


async def test_a_step_past_its_timeout_is_stopped(flows, model, clock, hermes22):
    hold = model.hold()
    run = await flows.start(agent("a", prompt=f"[[run true]] {hold}", timeout=30))
    await hold.reached()
    clock.advance(30)
    assert (await flows.reaches(run, "failed"))["error"]["kind"] == "timed out"
    await until(lambda: hermes22.posted("/stop"), "a stop")


async def test_a_budget_ends_the_run_before_the_next_step(flows, model):
    run = await flows.start(says("a", "One."), says("b", "Two.", "a"), budget_tokens=1000)
    assert (await flows.reaches(run, "failed"))["error"]["kind"] == "over budget"
    assert not model.find("Two.")


async def test_an_answer_that_misses_its_schema_is_corrected_in_the_same_session(flows, model):
    model.queue("does not fit the schema", '[[say {"n": 2}]]')
    run = await flows.start(says("a", "Two.", schema={"type": "object", "required": ["n"]}))
    assert (await flows.reaches(run, "done"))["outputs"]["a"] == {"n": 2}
    assert "[[say Two.]]" in (await model.heard("does not fit the schema")).text


async def test_a_steps_file_reaches_the_output_as_it_was_even_after_a_restart(
    flows, bridge, room, chips
):
    path = (
        bridge.parts.workplaces.folder(bridge.parts.directory.agents.by_id(chips.main.id)) / "n.txt"
    )
    made = agent("a", prompt=f"[[run echo first > {path}]] [[say The note.\\nMEDIA:{path}]]")
    run = await flows.start(made, gate("g", "a"), output("o", "g"))
    await flows.reaches(run, "awaiting_approval")
    asking = await (await room.next_run()).ended()
    path.write_text("second")
    await bridge.restart()
    asking.cards[0].approve()
    shown = await (await room.next_run()).ended()
    assert [(file.filename, file.read()) for file in shown.files] == [("n.txt", b"first\n")]
    assert (shown.reply, len(asking.files)) == ("The note.", 1)


async def test_a_steps_command_has_its_card_on_the_run(flows, room, tmp_path):
    (tmp_path / "old").mkdir()
    run = await flows.start(agent("a", prompt=f"[[run rm -rf {tmp_path}/old]] [[say Gone.]]"))
    card = await (await room.next_run()).next_card()
    assert (tmp_path / "old").exists()
    card.approve()
    await flows.reaches(run, "done")
    assert not (tmp_path / "old").exists()


async def test_a_step_runs_on_its_profile_and_an_unknown_one_starts_nothing(
    flows, bridge, hermes22, model
):
    with pytest.raises(BridgeError, match='the profile "research"'):
        await flows.start(says("a", "One."), says("b", "Two.", "a", profile="research"))
    assert not model.requests
    bridge.configure({"agents": [{"name": "Main"}, {"name": "Scout", "profile": "research"}]})
    await bridge.restart()
    await flows.reaches((await flows.call("run", workflow="test"))["run_id"], "done")
    assert [each.path for each in hermes22.posted("/v1/runs")] == [
        "/v1/runs",
        "/p/research/v1/runs",
    ]


async def test_a_channel_gets_a_models_text_as_text_and_a_failure_is_told(flows, room, channel):
    outputs = output("o", "start", send_to="slack:#news"), output("p", "start", send_to="broken")
    record = await flows.reaches(await flows.start(*outputs, input="See media:/x.png"), "done")
    assert "--to=slack:#news\nSee media\u2060:/x.png\n" in channel()
    assert record["deliveries"] == [
        {"node_id": "o", "target": "slack:#news", "ok": True, "detail": "sent"},
        {"node_id": "p", "target": "broken", "ok": False, "detail": "No such chat."},
    ]
    assert "did not reach `broken`. No such chat." in (await room.next_reply()).text


async def test_a_send_that_a_restart_cut_off_is_not_repeated(flows, bridge, room, channel):
    run = await flows.start(output("o", "start", send_to="slow"), input="Hello")
    await until(lambda: "Hello" in channel(), "the send")
    await bridge.restart()
    assert (await flows.reaches(run, "done"))["deliveries"][0]["ok"] is None
    assert (
        "may not have reached" in (await room.next_reply()).text and channel().count("Hello") == 1
    )


async def test_a_finished_run_is_pruned_after_90_days_with_its_session(flows, clock, bridge):
    run = await flows.start(says("a", "One."))
    await flows.reaches(run, "done")
    await flows.quiet()
    clock.jump(89 * DAY)
    await bridge.restart()
    await flows.reaches(run, "done")
    clock.jump(DAY)
    clock.advance(5)
    await until(lambda: len(flows.stored("SELECT 1 FROM conversations")) == 1, "the side to go")
    for table in ("runs", "steps", "copies", "turns", "shown"):
        assert flows.stored(f"SELECT 1 FROM workflow_{table}") == []


async def test_runs_are_cancelled_and_erased_with_their_room(flows, bridge, chips):
    other = await chips.room_with_agent("Other")
    await other.turn("Hello")
    await flows.save(says("a", "Unique-words."), gate("g", "a", timeout_minutes=5))
    run = (await flows.call("run", workflow="test", room=other.id))["run_id"]
    await flows.reaches(run, "awaiting_approval")
    await flows.quiet()
    other.archive()
    await flows.reaches(run, "cancelled")
    other.erase()
    files = [bridge.paths.database, bridge.paths.state / "state.db-wal"]
    await until(lambda: all(b"Unique-words" not in file.read_bytes() for file in files), "erasing")
    assert (await flows.call("runs"))["runs"] == []


ANSWERS = {
    "Sum the report up": '[[say {"urgent": false, "summary": "A typo."}]]',
    "Check whether any disk": '[[say {"problems": ["/ is full."] }]]',
    "Draft a release note": "[[repeat 25 word ]]",
}


@pytest.mark.parametrize("name", [*library.templates(), *EXAMPLE_NAMES])
async def test_each_template_and_public_example_runs_to_its_output(flows, room, model, name):
    for phrase, answer in ANSWERS.items():
        model.queue(phrase, answer)
    if name in EXAMPLE_NAMES:
        await flows.call("save", text=example(name).read_text())
    else:
        assert (await flows.call("new", workflow=name, template=name))["warnings"] == []
    record = await flows.call("run", workflow=name, input="A plan.")
    if '"approval"' in json.dumps(record["design"]):
        (await (await room.next_run()).next_card()).approve()
    record = await flows.reaches(record["run_id"], "done")
    assert [each["ok"] for each in record["deliveries"]] == [True]
    assert (await room.next_reply()).text.startswith(("Noted.", "word"))


def test_there_are_five_templates():
    assert len(library.templates()) == 5


def test_a_bridge_that_only_chats_imports_neither_the_engine_nor_its_libraries():
    code = "import sys, chips_hermes.features.workflows; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "jsonschema",
        "cronsim",
        "tzlocal",
        "chips_hermes.features.workflows.engine",
    }
