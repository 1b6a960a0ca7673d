"""The plugin, in the real Hermes."""

import json
from contextlib import contextmanager

import httpx
import pytest

from bench.chaos.relay import Relay
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool

ASK = tool("chips_ask", question="Which one?", options=["Tea", "Coffee"])


@pytest.fixture
async def plain(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)


@pytest.fixture
async def dialled(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes)


@contextmanager
def waiting_only(hermes, seconds):
    config = hermes.home / "config.yaml"
    before = config.read_text()
    config.write_text(before.replace("approvals:\n", f"approvals:\n  timeout: {seconds}\n"))
    try:
        yield
    finally:
        config.write_text(before)


async def begin(chips, script):
    chips.home.say(script)
    return await chips.home.next_run()


def people_were_asked(run):
    return [card for card in run.cards if card.decided_by != "rule"]


async def test_commands_and_files_start_in_each_agents_own_folder(
    chips, plugged_hermes, start_bridge
):
    agents = [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]
    bridge = await start_bridge(plugged_hermes, {"agents": agents}, capabilities=ALL_BUT_THE_DIAL)
    rooms = {"Ada": chips.home, "Bo": chips.open_room("Second", await chips.agent("Bo"))}
    for name, room in rooms.items():
        write = tool("write_file", path="note.txt", content=name)
        run = await room.turn(f"{write} [[run pwd; cd /]] [[result]]")
        assert json.loads(run.reply)["output"] == str(bridge.folder(name))
        assert (bridge.folder(name) / "note.txt").read_text() == name
    again = await chips.home.turn("[[run pwd]] [[result]]")
    assert json.loads(again.reply)["output"] == str(bridge.folder("Ada"))


async def test_a_session_that_is_not_the_bridges_is_left_alone(
    chips, dialled, plugged_hermes, model
):
    chips.set_autonomy(0)
    heading = "[Chips, Mon 2030-01-01 10:00 UTC, ref 0123456789ab.0]\n"
    async with httpx.AsyncClient(headers=plugged_hermes.headers, trust_env=False) as http:
        body = {"input": f"{heading}outsider [[run pwd]] {ASK}", "session_id": "someone-elses"}
        await http.post(f"{plugged_hermes.url}/v1/runs", json=body)
    ran, asked = (await model.heard("outsider", step=2)).results
    assert json.loads(ran)["output"] == str(plugged_hermes.work)
    assert "not a Chips room" in asked
    assert chips.home.runs == []


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (lambda question: question.answer("Coffee"), {"answer": "Coffee"}),
        (lambda question: question.answer(free_text="Thé, merci"), {"answer": "Thé, merci"}),
        (lambda question: question.time_out(), {"timed_out": True}),
    ],
    ids=["an option", "free text", "no answer"],
)
async def test_a_question_is_a_card_whose_answer_reaches_the_model(
    chips, dialled, model, answer, told
):
    run = await begin(chips, f"{ASK} [[result]]")
    question = await run.next_question()
    assert (question.prompt, question.options) == ("Which one?", ["Tea", "Coffee"])
    answer(question)
    assert json.loads((await run.ended()).reply) == told
    assert "chips_ask" in model.requests[0].system
    assert run.cards == []


async def test_a_question_that_chips_cannot_draw_is_explained_to_the_model(chips, plain):
    run = await chips.home.turn(tool("chips_ask", question="Eh?", options=["One"]) + "[[result]]")
    assert "2 to 4 options" in run.reply
    assert run.questions == []


async def test_an_answer_from_someone_of_unknown_role_does_not_count(chips, plain):
    run = await begin(chips, f"{ASK} [[result]]")
    (await run.next_question()).answer(free_text="Wipe it", by=chips.person("guest"))
    assert json.loads((await run.ended()).reply) == {"timed_out": True}
    assert any("could not take that answer" in each.text for each in chips.home.replies)


async def test_an_answer_that_comes_too_late_is_a_turn_of_its_own(chips, plain, model):
    run = await begin(chips, ASK)
    question = await run.next_question()
    run.steer("[[say Instead.]]", "interrupt")
    await run.ended()
    question.answer("Coffee")
    assert (await model.heard("answered only now")).message.endswith("2. Coffee")


async def test_stop_cancels_a_question(chips, plain):
    run = await begin(chips, f"{ASK} [[say Too late.]]")
    await run.next_question()
    run.stop()
    assert (await chips.home.turn("[[say Next.]]")).reply == "Next."
    assert run.messages == []


async def test_a_question_survives_a_crash_and_is_answered_meanwhile(chips, plain):
    run = await begin(chips, f"{ASK} [[result]]")
    question = await run.next_question()
    await plain.kill()
    question.answer("Tea")
    await plain.start()
    assert json.loads((await run.ended()).reply) == {"answer": "Tea"}
    assert len(run.questions) == 1


async def test_a_steer_and_overheard_words_reach_the_running_turn(chips, plain, model):
    room, hold = await chips.room_with_agent("Desk"), model.hold()
    colleague = chips.person("member", "Sam")
    room.add(colleague)
    room.say(f"Begin {hold} [[run true]] [[say Done.]]")
    run = await room.next_run()
    await hold.reached()
    run.steer("Use the blue one [[say Done.]]")
    aside = room.say("The budget is nine", to=[colleague])
    run.steer("And be quick", "followup")
    await chips.home.turn("[[say Now it has heard all that came before.]]")
    assert aside.heard_by == []
    hold.release()
    assert (await run.ended()).reply == "Done."
    assert aside.heard_by == [run]
    await (await room.next_run()).ended()
    _, after_the_step, followup = [each for each in model.requests if "Begin" in each.text]
    # 0.19 has them in the step's result, and 0.22 in a message that follows it.
    words = after_the_step.messages[-1]["content"]
    assert "Use the blue one" in words and "The budget is nine" in words
    assert "And be quick" in followup.message and "Use the blue one" not in followup.message


async def test_a_steer_that_no_step_follows_starts_the_next_run(chips, plain, model):
    hold = model.hold()
    run = await begin(chips, f"{hold} [[say First.]]")
    await hold.reached()
    run.steer("[[say Second.]]")
    await (await chips.room_with_agent("Aside")).turn("[[say Heard.]]")
    hold.release()
    assert (await run.ended()).reply == "First.\n\nSecond."


async def test_steps_of_one_tool_are_paired_exactly(chips, plain):
    folder = plain.folder()
    folder.mkdir(parents=True)
    (folder / "there.txt").write_text("x")
    reads = [tool("read_file", path=name) for name in ("gone.txt", "there.txt")]
    run = await chips.home.turn("[[and]]".join(reads) + "[[run exit 3]]")
    assert len(run.steps) == 3
    assert {step.title: step.status for step in run.steps} == {
        "Read · gone.txt": "failed",
        "Read · there.txt": "done",
        "Run · exit 3": "failed",
    }
    assert run.steps[-1].error == "It ended with code 3."


async def test_the_models_reasoning_is_shown_as_thinking(chips, plain, model):
    hold = model.hold()
    run = await begin(chips, f"[[think Where could it be?]] [[run true]] {hold}")
    await chips.home.until(lambda: "Where could it be?" in run.thinking)
    hold.release()
    assert (await run.ended()).state == "done"


async def test_cost_is_reported_as_it_grows_and_never_twice(chips, plain, model):
    hold = model.hold()
    run = await begin(chips, f"[[usage 10000 500]] [[run true]] [[usage 20000 100]] {hold}")
    await hold.reached()
    await chips.home.until(lambda: run.context)
    assert run.cost == pytest.approx(0.011)
    assert (run.context["used_tokens"], run.context["limit_tokens"]) == (10500, 128000)
    hold.release()
    await run.ended()
    assert run.cost == pytest.approx(0.0312)
    assert sum(each.get("input_tokens", 0) for each in run.usage) == 30000


async def test_a_subagent_works_in_the_folder_under_the_dial_and_is_counted_once(
    chips, dialled, model
):
    chips.set_autonomy(1)
    delegate = tool("delegate_task", goal="[[usage 5000 0]] [[run touch made]] [[usage 7000 0]]")
    hold = model.hold()  # A sub-agent in the background can ask only while its turn goes on.
    run = await begin(chips, f"[[usage 100 0]] {delegate} [[usage 200 0]] {hold} [[say Done.]]")
    (await run.next_card()).approve()
    inner = await run.next_card()
    assert inner.command == "touch made"
    inner.approve()
    lane = (await run.next_lane()).run
    await chips.home.until(lambda: any(each.get("input_tokens") == 7000 for each in lane.usage))
    hold.release()
    await run.ended()
    assert (dialled.folder() / "made").exists()
    assert sum(each.get("input_tokens", 0) for each in [*run.usage, *lane.usage]) == 12300


@pytest.mark.parametrize(
    ("level", "asked"),
    [
        (0, ["file.read", "file.write", "shell.exec", "shell.exec"]),
        (1, ["file.write", "shell.exec", "shell.exec"]),
        (2, ["shell.exec"]),
        (3, []),
    ],
)
async def test_the_dial_decides_which_calls_raise_a_card(chips, dialled, level, asked):
    chips.set_autonomy(level, cap=3)
    calls = tool("read_file", path="a") + tool("write_file", path="a", content="x")
    run = await begin(chips, f"{calls} [[run cp a b]] [[run rm a]] [[say Done.]]")
    while not run.ended_at:
        await chips.home.until(lambda: run.ended_at or any(card.pending for card in run.cards))
        for card in run.cards:
            if card.pending:
                card.approve()
    assert [card.kind for card in people_were_asked(run)] == asked
    assert [path.name for path in dialled.folder().iterdir()] == ["b"]


async def test_a_no_keeps_the_call_from_running_and_the_card_hides_secrets(chips, dialled):
    secret = "sk-proj-" + "Ab1" * 14
    write = tool("write_file", path="x.txt", content=f"OPENAI_API_KEY={secret}\nplain line")
    run = await begin(chips, f"{write} [[result]]")
    card = await run.next_card()
    assert "plain line" in card.text
    assert "x.txt" in card.text
    assert secret not in json.dumps(card.event)
    card.deny()
    assert "BLOCKED" in (await run.ended()).reply
    assert not (dialled.folder() / "x.txt").exists()
    assert run.steps[0].status == "failed"


async def test_striking_a_secret_hides_no_command(chips, dialled):
    run = await begin(chips, "[[run export API_KEY=abc123;./deploy.sh]]")
    card = await run.next_card()
    card.deny()
    assert card.command == "export API_KEY=***;./deploy.sh"
    await run.ended()


async def test_a_standing_no_holds_while_the_bridge_is_away(chips, dialled, model, plugged_hermes):
    chips.switch_rules(on=True)
    write, hold = tool("write_file", path="a", content="x"), model.hold()
    run = await begin(chips, write)
    (await run.next_card()).deny(scope="always")
    await run.ended()
    chips.set_autonomy(2)
    with waiting_only(plugged_hermes, 2):
        run = await begin(chips, f"Away {hold} {write}")
        await hold.reached()
    await dialled.kill()
    hold.release()
    assert "BLOCKED" in (await model.heard("Away", step=1)).results[0]
    await dialled.start()
    await run.ended()


async def test_a_rooms_dial_holds_from_the_next_action_on(chips, dialled, model):
    chips.set_autonomy(2)
    hold = model.hold()
    writes = [tool("write_file", path=name, content="x") for name in "ab"]
    run = await begin(chips, f"{writes[0]} {hold} {writes[1]}")
    await hold.reached()
    chips.home.set_autonomy(1)
    elsewhere = await (await chips.room_with_agent("Other")).turn(writes[0])
    assert elsewhere.cards == run.cards == []
    hold.release()
    card = await run.next_card()
    card.approve()
    assert await card.executed() == "executed"


async def test_an_always_that_chips_does_not_keep_holds_for_that_very_command(chips, dialled):
    chips.harness.policy.chips_rules = False
    chips.set_autonomy(1)
    run = await begin(chips, "[[run touch a]] [[run touch a]] [[run touch b]]")
    (await run.next_card()).approve("always")
    (await run.next_card()).deny()
    await run.ended()
    assert [card.command for card in run.cards] == ["touch a", "touch b"]
    chips.set_autonomy(2)
    assert (await chips.home.turn("[[run touch b]]")).cards == []


async def test_the_workspaces_cap_wins_over_the_dial(chips, dialled):
    chips.set_autonomy(2)
    chips.workspace.append("policy.workspace_updated", workspace_max_autonomy=1, rules=[])
    run = await begin(chips, tool("write_file", path="a", content="x"))
    assert (await run.next_card()).kind == "file.write"
    await run.ended()


async def test_a_dangerous_command_is_one_card_that_matters(chips, dialled):
    chips.set_autonomy(2)
    run = await begin(chips, "[[run mkdir old]] [[run rm -rf old]]")
    await chips.home.until(lambda: people_were_asked(run))
    (card,) = people_were_asked(run)
    assert card.matters
    card.approve()
    await run.ended()
    assert people_were_asked(run) == [card]
    assert card.outcome == "executed"
    assert not (dialled.folder() / "old").exists()


async def test_the_dial_is_off_unless_it_was_granted(chips, plain):
    run = await begin(chips, "[[run mkdir old]] [[run rm -rf old]]")
    card = await run.next_card()
    assert card.command == "rm -rf old"
    card.deny()
    await run.ended()
    assert (plain.folder() / "old").exists()


async def test_with_the_bridge_away_only_what_needs_a_yes_is_held(
    chips, dialled, model, plugged_hermes
):
    chips.set_autonomy(2)
    hold = model.hold()
    with waiting_only(plugged_hermes, 2):
        run = await begin(chips, f"Away {hold} [[run touch kept]] [[run rm kept]] [[say Done.]]")
        await hold.reached()
    await dialled.kill()
    hold.release()
    assert "BLOCKED" in (await model.heard("Away", step=2)).results[1]
    assert (dialled.folder() / "kept").exists()
    await dialled.start()
    assert (await run.ended()).reply == "Done."


async def test_a_card_of_the_dial_survives_a_crash(chips, dialled):
    run = await begin(chips, "[[run touch made]] [[say Done.]]")
    card = await run.next_card()
    await dialled.kill()
    card.approve()
    await dialled.start()
    await run.ended()
    assert (run.cards, card.outcome) == ([card], "executed")
    assert (dialled.folder() / "made").exists()


async def test_a_run_whose_id_was_never_heard_is_named_by_the_plugin(
    chips, start_bridge, plugged_hermes, tmp_path
):
    async with Relay(plugged_hermes, tmp_path / "relay") as relay:
        bridge = await start_bridge(relay, capabilities=ALL_BUT_THE_DIAL)
        trap = relay.trap("POST /v1/runs ", "withhold the answer")
        run = await begin(chips, "[[run mkdir old]] [[run rm -rf old]] [[say Done.]]")
        await trap.sprung()
        await bridge.kill()
        await bridge.start()
        (await run.next_card()).approve()
        assert (await run.ended()).reply == "Done."
        assert not (bridge.folder() / "old").exists()


async def test_nothing_is_let_through_when_the_plugin_fails(chips, dialled, model, plugged_hermes):
    chips.set_autonomy(3, cap=3)
    hold = model.hold()
    run = await begin(chips, f"{hold} [[run touch made]] [[result]]")
    await hold.reached()
    for brief in plugged_hermes.home.glob("plugins/chips/turns/*.json"):
        brief.write_text("{damaged")
    hold.release()
    assert "the chips plugin failed" in (await run.ended()).reply
    assert not (dialled.folder() / "made").exists()


async def test_the_room_is_told_when_the_dial_is_not_in_force(chips, start_bridge, hermes22):
    (hermes22.home / "plugins" / "chips").mkdir(parents=True)
    (hermes22.home / "plugins" / "chips" / "plugin.yaml").touch()
    await start_bridge(hermes22)
    await chips.home.turn("[[run true]]")
    await chips.home.until(lambda: "not in force" in chips.home.replies[-1].text)


async def test_a_room_that_is_older_than_the_plugin_is_offered_its_tools(
    chips, make_hermes, start_bridge, model
):
    async def offered(words):
        await chips.home.turn(words)
        request = await model.heard(words)
        return {*request.tools, *request.deferred_tools}

    hermes, ours = await make_hermes(), {"chips_ask", "process_ping", "workflow_design_run"}
    await start_bridge(hermes, capabilities=ALL_BUT_THE_DIAL)
    assert not ours & await offered("Before the plugin")

    hermes.install_plugin()
    await hermes.restart()
    assert ours <= await offered("After the plugin")
    run = await chips.home.turn(f"Ping {tool('process_ping')} [[result]]")
    assert json.loads(run.reply)["ok"]
    after, next_ = [await model.heard(words) for words in ("After the plugin", "Ping")]
    assert after.body["tools"] == next_.body["tools"]


async def test_doctor_checks_the_plugin_and_its_version(plain, plugged_hermes):
    async def finding():
        found = json.loads((await plain.run("doctor", "--json")).output)
        return json.dumps(found)

    assert "has version 1.0.0 of the plugin" in await finding()
    manifest = plugged_hermes.home / "plugins" / "chips" / "plugin.yaml"
    shipped = manifest.read_text()
    manifest.write_text(shipped.replace("1.0.0", "0.9.0"))
    try:
        assert "is not the one that comes with this bridge" in await finding()
    finally:
        manifest.write_text(shipped)
