"""Tracked processes, from the model's call in the real Hermes to the command `ps`."""

import json

import httpx
import pytest

from chips_hermes.features.processes.wording import INSTRUCTIONS
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from tests.processes.helping import after, free_port, pid_in, runs, server, stop_all


@pytest.fixture
async def start(plugged_hermes, start_bridge):
    started = []

    async def start(hermes=plugged_hermes, config=None, **options):
        started.append(await start_bridge(hermes, config, **options))
        return started[-1]

    yield start
    for bridge in started:
        await stop_all(bridge.paths.state)


async def call(room, name, **arguments):
    run = await room.turn(f"{tool(f'process_{name}', **arguments)} [[result]]")
    return json.loads(run.reply)


async def listed(bridge):
    return json.loads((await bridge.run("ps", "--json")).output)["processes"]


async def test_a_server_outlives_a_killed_bridge_and_its_crash_is_posted(chips, start):
    bridge, room, port = await start(capabilities=ALL_BUT_THE_DIAL), chips.home, free_port()
    command = f"env; {server(port)} & " + after("go", "echo boom; exit 9")
    (bridge.folder() / "serve").parent.mkdir(parents=True, exist_ok=True)
    (bridge.folder() / "serve").write_text(command)
    started = await call(room, "start", command=". ./serve", id="web", port=port)
    assert (started["ok"], started["status"], started["reclaimed"]) == (True, "running", [])
    assert room.runs[-1].steps[0].title == "Start · . ./serve"
    variables = (await call(room, "logs", id="web", lines=500))["output"]
    assert "PATH=" in variables
    assert "API_SERVER_KEY" not in variables
    await bridge.kill()
    assert [(row["status"], row["pid"]) for row in await listed(bridge)] == [
        ("running", started["pid"])
    ]
    (bridge.folder() / "go").touch()
    assert "boom\n" in (await bridge.run("ps", "logs", "-f", "web")).output
    await bridge.start()
    await room.until(lambda: "`web` crashed with exit code 9" in room.replies[-1].text)
    assert (await call(room, "list"))["processes"][0]["exit_code"] == 9


async def test_the_tools_are_offered_in_a_room_and_nowhere_else(
    chips, start, plugged_hermes, model
):
    await start(capabilities=ALL_BUT_THE_DIAL)
    assert (await call(chips.home, "ping"))["ok"]
    ours = (await model.heard("process_ping")).body
    assert "process_start" in json.dumps(ours["tools"])
    assert INSTRUCTIONS in json.dumps(ours["messages"])
    async with httpx.AsyncClient(headers=plugged_hermes.headers, trust_env=False) as http:
        body = {"input": "outsider", "session_id": "not-a-rooms"}
        await http.post(f"{plugged_hermes.url}/v1/runs", json=body)
    assert "process_start" not in json.dumps((await model.heard("outsider")).body)


async def test_with_the_feature_off_they_are_not_offered(chips, start, model):
    await start(config={"disable": ["processes"]})
    await chips.home.turn("anything")
    assert "process_start" not in json.dumps((await model.heard("anything")).body)


@pytest.mark.parametrize("is_allowed", [True, False])
@pytest.mark.parametrize("has_dial", [True, False])
async def test_a_dangerous_command_is_one_card(chips, start, has_dial, is_allowed):
    bridge = await start(**({} if has_dial else {"capabilities": ALL_BUT_THE_DIAL}))
    if has_dial:
        chips.set_autonomy(1)
    drafts = bridge.folder() / "drafts"
    drafts.mkdir(parents=True)
    command = "rm -rf drafts; echo cleared; sleep 600"
    chips.home.say(f"{tool('process_start', command=command, ready_log='cleared')} [[result]]")
    run = await chips.home.next_run()
    card = await run.next_card()
    assert command in card.text
    assert drafts.exists()
    card.approve() if is_allowed else card.deny()
    await run.ended()
    assert (len(run.cards), drafts.exists()) == (1, not is_allowed)
    assert len(await listed(bridge)) == int(is_allowed)


async def test_a_command_that_would_stop_the_gateway_is_judged_as_the_terminal_judges_it(
    chips, start
):
    await start(capabilities=ALL_BUT_THE_DIAL)
    command, outcomes = "false && hermes gateway restart", []
    for name in ("terminal", "process_start"):
        chips.home.say(f"{tool(name, command=command)} [[result]]")
        run = await chips.home.next_run()
        await chips.home.until(lambda run=run: run.cards or run.reply)
        for card in run.cards:
            card.deny()
        await run.ended()
        outcomes.append((len(run.cards), "blocked" in run.reply.lower()))
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1]


async def test_a_start_goes_on_through_a_killed_bridge_and_a_stop_leaves_it_running(chips, start):
    bridge, room = await start(capabilities=ALL_BUT_THE_DIAL), chips.home
    command = "echo $$ >> pids; " + after("go", "echo up; sleep 600")
    room.say(f"{tool('process_start', command=command, ready_log='up', timeout=200)} [[result]]")
    run = await room.next_run()
    pid = await pid_in(bridge.folder() / "pids")
    await bridge.kill()
    await bridge.start()
    (bridge.folder() / "go").touch()
    assert json.loads((await run.ended()).reply)["pid"] == pid
    assert await pid_in(bridge.folder() / "pids") == pid

    room.say(tool("process_start", command="echo $$ > pid; sleep 600", ready_log="up", timeout=200))
    run = await room.next_run()
    second = await pid_in(bridge.folder() / "pid")
    run.stop()
    await run.ended()
    assert [row["pid"] for row in await listed(bridge)] == [pid, second]
    assert runs(second)


async def test_a_command_that_finishes_gives_its_agent_a_turn(chips, start):
    bridge, room = await start(capabilities=ALL_BUT_THE_DIAL), chips.home
    await call(room, "start", command=after("go", "echo 12 passed"), id="tests")
    (bridge.folder() / "go").touch()
    run = await (await room.next_run()).ended()
    assert (run.goal, run.reply) == ("Process tests has finished", "Noted.")


async def test_it_outlives_a_killed_gateway_and_none_starts_outside_a_backend(
    chips, start, make_hermes
):
    hermes = await make_hermes(start=False)
    hermes.install_plugin()
    await hermes.start()
    bridge = await start(hermes, capabilities=ALL_BUT_THE_DIAL)
    started = await call(chips.home, "start", command="sleep 600")
    await hermes.kill()
    with (hermes.home / "config.yaml").open("a") as config:
        config.write("\nterminal:\n  backend: docker\n")
    await hermes.start()
    refused = await call(chips.home, "start", command="sleep 600")
    assert "terminal backend is docker" in refused["error"]
    assert [(row["pid"], row["status"]) for row in await listed(bridge)] == [
        (started["pid"], "running")
    ]


async def test_at_level_1_a_plain_start_is_asked_about_and_a_list_is_not(chips, start):
    bridge = await start()
    chips.set_autonomy(1)
    assert (await call(chips.home, "list"))["processes"] == []
    chips.home.say(tool("process_start", command="sleep 600"))
    run = await chips.home.next_run()
    card = await run.next_card()
    assert "sleep 600" in card.text
    card.deny()
    await run.ended()
    assert await listed(bridge) == []
