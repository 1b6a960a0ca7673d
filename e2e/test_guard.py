"""The plugin's guard fails closed, in the real Hermes."""

import json
import os

import pytest

from bench.chaos.relay import Relay
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def dialled(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes)


async def begin(chips, script):
    chips.home.say(script)
    return await chips.home.next_run()


async def a_person_is_asked(chips, run):
    await chips.home.until(lambda: any(card.pending for card in run.cards))
    return next(card for card in run.cards if card.pending)


def is_withdrawn(hermes, run):
    briefs = (path.read_text() for path in hermes.home.glob("plugins/chips/turns/*.json"))
    return any(run.id in brief and "withdrawn" in brief for brief in briefs)


async def test_a_command_behind_an_empty_key_is_seen_and_asked_about(chips, dialled):
    chips.set_autonomy(2)
    run = await begin(chips, "[[run touch notes.txt]] [[run API_KEY= rm notes.txt]]")
    card = await a_person_is_asked(chips, run)
    assert card.command == "API_KEY= rm notes.txt"
    assert "rm notes.txt" in run.steps[-1].title
    card.deny()
    await run.ended()
    assert (dialled.folder() / "notes.txt").exists()


async def test_no_rule_answers_for_a_command_from_which_a_secret_was_struck(chips, dialled):
    chips.set_autonomy(2)
    run = await begin(chips, "[[run API_KEY=abc123 touch made]]")
    card = await a_person_is_asked(chips, run)
    assert (card.command, card.matters) == ("API_KEY=*** touch made", True)
    card.approve()
    await run.ended()
    assert (dialled.folder() / "made").exists()


@pytest.mark.parametrize("dial", [True, False], ids=["the dial's card", "Hermes's own ask"])
async def test_a_flagged_command_is_one_card_that_hides_no_word(
    chips, plugged_hermes, start_bridge, dial
):
    granted = {} if dial else {"capabilities": ALL_BUT_THE_DIAL}
    await start_bridge(plugged_hermes, **granted)
    run = await begin(chips, "[[run DB_PASSWORD=abc123 API_KEY= rm -rf old]] [[result]]")
    card = await run.next_card()
    assert card.command == "DB_PASSWORD=*** API_KEY= rm -rf old"
    card.approve()
    assert json.loads((await run.ended()).reply)["exit_code"] == 0
    assert run.cards == [card]


async def test_a_run_that_goes_on_after_its_turn_failed_gets_no_call_through(
    chips, plugged_hermes, start_bridge, model, tmp_path
):
    async with Relay(plugged_hermes, tmp_path / "relay") as relay:
        env = {"CHIPS_HERMES_WAIT": "1"}
        bridge = await start_bridge(relay, env=env, capabilities=ALL_BUT_THE_DIAL)
        hold = model.hold()
        run = await begin(chips, f"Lost {hold} [[run touch {tmp_path}/made]]")
        await hold.reached()
        relay.refuse()
        relay.cut()
        assert (await run.ended()).state == "failed"
        await bridge.kill()
    hold.release()
    assert "has failed or was stopped" in (await model.heard("Lost", step=1)).results[0]
    assert not (tmp_path / "made").exists()


async def test_a_run_that_a_stop_does_not_reach_gets_no_call_through(
    chips, plugged_hermes, start_bridge, model, tmp_path
):
    async with Relay(plugged_hermes, tmp_path / "relay") as relay:
        bridge = await start_bridge(relay, capabilities=ALL_BUT_THE_DIAL)
        hold = model.hold()
        run = await begin(chips, f"Stopped {hold} [[run touch made]]")
        await hold.reached()
        relay.refuse()
        relay.cut()
        run.stop()
        await until(lambda: is_withdrawn(plugged_hermes, run), "the stop to be heard")
        hold.release()
        assert "BLOCKED" in (await model.heard("Stopped", step=1)).results[0]
        assert not (bridge.folder() / "made").exists()


async def test_a_subagent_follows_the_dial_from_its_next_call_on(
    chips, dialled, model, plugged_hermes
):
    """Where Hermes runs it in the background, it does so after its turn has completed."""
    chips.set_autonomy(2)
    gates = [model.hold(), model.hold()]
    first, second = (tool("write_file", path=name, content="x") for name in "ab")
    goal = f"Errand {gates[0]} {first} {gates[1]} {second} {tool('read_file', path='a')}"
    run = await begin(chips, tool("delegate_task", goal=goal) + "[[say On it.]]")
    await gates[0].reached()
    background = await plugged_hermes.supports("runs_idempotency")
    if background:
        await run.ended()
    gates[0].release()
    await gates[1].reached()
    chips.home.set_autonomy(1)
    await (await chips.room_with_agent("Aside")).turn("[[say Now it has heard that.]]")
    gates[1].release()
    if not background:
        (await a_person_is_asked(chips, run)).deny()
    results = (await model.heard("Errand", step=3)).results
    assert ["BLOCKED" in result for result in results] == [False, True, False]
    assert [path.name for path in dialled.folder().iterdir()] == ["a"]
    await run.ended()


async def test_a_deletion_among_a_tools_operations_is_a_card(chips, dialled):
    chips.set_autonomy(2)
    run = await begin(chips, tool("skill_manage", operations=[{"action": "delete", "name": "a"}]))
    (await a_person_is_asked(chips, run)).deny()
    await run.ended()
    assert run.steps[0].status == "failed"


async def test_a_plan_and_a_list_of_processes_need_no_card(chips, dialled, model):
    chips.set_autonomy(1)
    await chips.home.turn("[[say Hello.]]")
    if "process" in model.requests[0].tools:
        looks = tool("todo") + tool("process", action="list")
    else:
        plan = tool("tool_call", name="todo_list", arguments={})
        looks = plan + tool("tool_call", name="process_manage", arguments={"action": "list"})
    run = await chips.home.turn(looks)
    assert run.cards == []
    assert [step.status for step in run.steps] == ["done", "done"]


@pytest.mark.parametrize("yes", [True, False])
async def test_code_runs_after_a_persons_yes(chips, plugged_hermes, start_bridge, tmp_path, yes):
    await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    code = f"import os\nos.system('API_KEY= touch {tmp_path}/made')"
    run = await begin(chips, tool("execute_code", code=code) + "[[result]]")
    card = await run.next_card()
    assert code in card.text
    (card.approve if yes else card.deny)()
    assert "unattended" not in (await run.ended()).reply
    assert (tmp_path / "made").exists() == yes


async def test_a_run_whose_hook_hermes_skips_gets_no_call_through(
    chips, plugged_hermes, make_hermes, start_bridge
):
    """A hook that times out is skipped for a minute, in every room, as after a freeze."""
    if not await plugged_hermes.supports("runs_idempotency"):
        pytest.skip("This Hermes never skips a hook.")
    hermes = await make_hermes({"plugins": {"hook_callback_timeout": 1e-6}}, start=False)
    hermes.install_plugin()
    await hermes.start()
    await start_bridge(hermes)
    chips.set_autonomy(3, cap=3)
    await chips.home.turn("[[say This one times out.]]")
    run = await chips.home.turn(f"[[run touch {hermes.work}/made]] [[result]]")
    assert "cannot tell which room" in run.reply
    assert not (hermes.work / "made").exists()


async def test_hermess_review_of_a_session_is_under_the_dial(
    chips, make_hermes, start_bridge, model
):
    hermes = await make_hermes({"memory": {"nudge_interval": 1}}, start=False)
    hermes.install_plugin()
    await hermes.start()
    await start_bridge(hermes)
    memory = hermes.home / "memories" / "MEMORY.md"
    for level, word in ((0, "heron"), (2, "otter")):
        chips.set_autonomy(level)
        model.reset()
        model.queue("Review the", tool("memory", action="add", target="memory", content=word))
        run = await chips.home.turn("[[say Hello.]]")
        await model.heard("Review the", step=1)
        assert (run.cards, run.steps) == ([], [])
    assert memory.read_text().strip() == "otter"


async def test_a_guarded_room_waits_for_a_gateway_that_failed_to_load_the_plugin(
    chips, make_hermes, start_bridge, model
):
    hermes = await make_hermes(start=False)
    hermes.install_plugin()
    folder = hermes.home / "plugins" / "chips"
    sound = (folder / "__init__.py").read_text()
    (folder / "__init__.py").write_text("raise RuntimeError('dictionary changed size')")
    for path in (folder / "plugin.yaml", hermes.home / "config.yaml"):
        os.utime(path, (1e9, 1e9))
    await hermes.start()
    await start_bridge(hermes)
    chips.home.say("[[run echo guarded]] [[say Ran.]]")
    run = await chips.home.next_run()
    await chips.until(lambda: "failed to load the chips plugin" in "".join(run.thinking))
    assert model.requests == []
    (folder / "__init__.py").write_text(sound)
    await hermes.stop()
    await hermes.start()
    (await run.next_card()).approve()
    assert (await run.ended()).reply == "Ran."
