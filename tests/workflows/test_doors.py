"""The three doors: the command line, `!workflow`, and the model's tools."""

import asyncio
import json

import pytest

from chips_hermes import cli
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.plugin_host.tools import Relayed
from chips_hermes.cli.checks import workflows as checks
from chips_hermes.cli.checks.finding import Scene
from chips_hermes.features.workflows.library import Library
from chips_hermes.hermes_plugin import workflow_tools
from chips_hermes.turn.state import Turn
from tests.workflows.designs import agent, document, gate, output

HELLO = document(agent("a", prompt="[[say Hello {{ out.start }}.]]"), output("o", "a"), name="hi")


@pytest.fixture
def command(capsys):
    """Run `chips-hermes workflow …`, and give its exit code and both streams."""

    async def run(*words):
        def main():
            with pytest.raises(SystemExit) as ending:
                cli.main(["workflow", *map(str, words)])
            return ending.value.code

        capsys.readouterr()
        return await asyncio.to_thread(main), *capsys.readouterr()

    return run


@pytest.fixture
def tool(bridge, room):
    """Call a tool as the plugin would, in a room's turn."""

    async def call(name, call="call", where=None, /, **arguments):
        relayed = Relayed(call=call, tool=f"workflow_{name}", arguments=arguments)
        conversation = where or bridge.conversation(room)
        return await bridge.parts.tools.run(conversation, Turn(id="run", entry=0), relayed)

    return call


async def ask(room, words, **more):
    room.say(words, **more)
    return (await room.next_reply()).text


async def test_designs_are_checked_and_saved_with_no_bridge(command, home):
    file = home / "Mine.json"
    nameless = {"nodes": HELLO["nodes"]}
    file.write_bytes(json.dumps(nameless, indent=1).replace("\n", "\r\n").encode("utf-16"))
    code, out, _ = await command("validate", file, "--json")
    assert (code, json.loads(out)) == (0, {"valid": True, "defects": [], "warnings": []})
    assert (await command("save", file))[0] == (await command("new", "second"))[0] == 0
    assert "already" in (await command("new", "second"))[2]
    listed = json.loads((await command("list", "--json"))[1])
    assert [each["name"] for each in listed["workflows"]] == ["mine", "second"]
    assert (home / ".chips-hermes" / "workflows" / "mine.json").exists()
    assert await command("run", "mine") == (
        *(1, ""),
        "No bridge is listening. Start it: chips-hermes keep\n",
    )


async def test_a_broken_design_is_told_by_node_and_field_and_not_saved(command, home):
    file = home / "bad.json"
    file.write_text(json.dumps(document(agent("a\x1b[2J", retries=9))))
    code, out, _ = await command("save", file)
    assert code == 1 and 'node "a?[2J", field "retries": It must be' in out
    assert not (home / ".chips-hermes" / "workflows").exists()
    assert "not a workflow's name" in (await command("show", "../config"))[2]


async def test_wait_shows_progress_and_exits_0_only_for_done(command, flows, room):
    await flows.call("save", text=json.dumps(HELLO))
    code, out, progress = await command("run", "hi", "--input", "you", "--wait", "--json")
    assert (code, json.loads(out)["outputs"]["a"]) == (0, "Hello you.") and not progress
    await flows.save(gate("g"))
    waiting = asyncio.create_task(command("run", "test", "--wait"))
    await room.next_run()
    (await (await room.next_run()).next_card()).deny()
    code, out, progress = await waiting
    assert code == 1 and "rejected" in out and "g: done" in progress


async def test_a_run_from_an_agents_terminal_is_a_models(command, flows, monkeypatch):
    await flows.save(output("o", "start", send_to="slack"))
    monkeypatch.setenv("HERMES_SESSION_PLATFORM", "api_server")
    assert "It sends what its agents write to slack." in (await command("run", "test"))[1]


async def test_a_room_saves_an_attachment_and_runs_it(flows, room):
    saved = await ask(room, "!workflow save", files={"x.json": json.dumps(HELLO).encode("utf-16")})
    assert "`!workflow run hi`" in saved
    assert await ask(room, "!workflow run hi —input it's me") == "Hello it's me."
    (run,) = (await flows.call("runs"))["runs"]
    assert run["run_id"] in await ask(room, "!workflow runs")
    assert "Hello it's me." in await ask(room, f"!workflow status {run['run_id']}")
    assert '"valid": true' in await ask(room, f"!workflow validate --json {json.dumps(HELLO)}")


async def test_a_code_block_addresses_nobody_and_its_json_is_the_same(flows, room):
    steps = gate("ok", context="````\n@all look"), output("out", "ok")
    run = await flows.start(*steps)
    await flows.reaches(run, "awaiting_approval")
    status = await ask(room, f"!workflow status {run}")
    assert "`````\n````\n＠all look\n`````" in status and "@" not in status
    for words in ("show test", "show test --json"):
        shown = await ask(room, f"!workflow {words}")
        copied = json.loads(shown.split("`````")[1])
        assert "@" not in shown and copied.get("design", copied) == document(*steps)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("", "`!workflow approve RUN GATE ANSWER"),
        ("import", "only on the bridge's own machine"),
        ("run hi --room spc_1", "runs in the room that asks"),
        ("run", "Write it as `!workflow run NAME"),
        ("schedule hi maybe", "Write it as"),
        ("save", "needs one file"),
        ("run *@all*", '"\\*＠all\\*" is not a workflow'),
        ("status nothing", "no run"),
    ],
)
async def test_a_misused_room_command_says_what_to_do(room, words, says):
    assert says in await ask(room, f"!workflow {words}")


async def test_only_an_approver_schedules_or_deletes(flows, room, chips):
    await flows.save(agent("a"), trigger={"trigger_mode": "schedule", "schedule": "0 9 * * *"})
    for words in ("schedule test on", "delete test"):
        assert "Only my owner" in await ask(room, f"!workflow {words}", by=chips.person("member"))
    assert "Its next times" in await ask(room, "!workflow schedule test on")
    assert "turned its schedule off" in await ask(room, "!workflow delete test")
    assert (await flows.call("list"))["workflows"] == []


async def test_a_room_and_its_tools_see_only_its_own_runs(flows, bridge, chips, tool):
    run = await flows.start(gate("g"))
    other = await chips.room_with_agent("Other")
    for words in (f"status {run}", f"approve {run} g yes", f"cancel {run}"):
        assert "in this room" in await ask(other, f"!workflow {words}")
    assert await ask(other, "!workflow runs") == "There is no run yet."
    there = bridge.conversation(other)
    assert (await tool("status", "1", there))["runs"] == []
    assert not (await tool("status", "2", there, run_id=run))["ok"]
    assert (await tool("status", run_id=run))["status"] == "awaiting_approval"


async def test_the_tools_teach_the_form_and_a_repeated_call_is_one_run(flows, bridge, tool):
    listed = await tool("design_load")
    assert "trigger_mode" in listed["form"]
    assert (await tool("design_validate", design=listed["example"]))["valid"]
    wrong = await tool("design_save", design='{"name": "x", "nodes": []}')
    assert not wrong["ok"] and wrong["defects"] and wrong["form"]
    saved = await tool("design_save", design=listed["example"])
    assert "!workflow schedule" in saved["note"] and not saved["schedule"]["on"]
    await tool("design_save", design=json.dumps(HELLO))
    assert Library(bridge.paths).names() == ["hi", "research-and-post"]
    first, again = [await tool("design_run", name="hi", input="you") for _ in range(2)]
    assert (first["run_id"], first["status"]) == (again["run_id"], "running")
    await flows.reaches(first["run_id"], "done")
    assert {each.name for each in workflow_tools.TOOLS} <= set(bridge.parts.tools.names())


async def test_a_models_run_that_would_send_asks_a_person_first(flows, room, tool, channel, model):
    await flows.save(agent("a", ""), output("o", "a", deliver="channel", target="slack:#news"))
    run = (await tool("design_run", name="test"))["run_id"]
    card = await (await room.next_run()).next_card()
    assert "slack:#news" in card.text
    card.deny()
    assert "did not allow it" in (await (await room.next_run()).ended()).summary
    await tool("design_run", "again", retry=run)
    card = await (await room.next_run()).next_card()
    assert not model.requests
    card.approve()
    await flows.reaches(run, "done")
    assert "Noted." in channel()


async def test_a_models_run_on_another_profile_asks_and_on_its_own_does_not(flows, bridge, tool):
    bridge.configure({"agents": [{"name": "Main"}, {"name": "Scout", "profile": "research"}]})
    await bridge.restart()
    await flows.save(agent("a", profile="research"))
    (asked,) = (await tool("design_run", name="test"))["pending"]
    assert "the profile research" in asked["context"]
    await flows.save(agent("a", profile="default"))
    await flows.reaches((await tool("design_run", "own", name="test"))["run_id"], "done")


async def test_a_step_cannot_start_a_workflow(flows, bridge, room, tool):
    await flows.reaches(await flows.start(agent("a")), "done")
    (side,) = bridge.parts.directory.conversations.sides_of(bridge.conversation(room))
    assert "cannot start" in (await tool("design_run", "1", side.id, name="test"))["error"]


async def test_import_replaces_nothing_and_tells_what_the_plugin_has_going(
    command, home, monkeypatch
):
    hermes = home / "hermes"
    monkeypatch.setenv("HERMES_HOME", str(hermes))
    for folder in ("workflow-designs", "cron"):
        (hermes / folder).mkdir(parents=True)
    for name, design in (("theirs", HELLO), ("taken", HELLO), ("broken", {"nodes": []})):
        (hermes / "workflow-designs" / f"{name}.json").write_text(json.dumps(design))
    (hermes / "config.yaml").write_text("plugins:\n  enabled: [visual-workflow]\n")
    jobs = [{"id": "j1", "name": "workflow:theirs", "schedule_display": "0 9 * * *"}, {"name": "x"}]
    (hermes / "cron" / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    await command("new", "taken")
    code, out, _ = await command("import")
    assert code == 1 and "Imported theirs." in out and "Another workflow is named taken" in out
    assert "hermes plugins disable visual-workflow" in out and "hermes cron remove j1" in out
    again = json.loads((await command("import", "--json"))[1])
    assert (again["imported"], again["unchanged"], len(again["skipped"])) == ([], ["theirs"], 2)
    found = [each.says async for each in checks.designs(Scene(Paths.of(None)))]
    assert found == [notice["says"] for notice in again["notices"]] and len(found) == 2
