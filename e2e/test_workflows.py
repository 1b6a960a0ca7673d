"""Workflows on the real Hermes: its turns, its tools and its `hermes send`."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from tests.workflows.designs import agent, document, gate, output


async def workflow(bridge, *words):
    done = await bridge.run("workflow", *words, "--json")
    return json.loads(done.output)


def save(bridge, *steps, **fields):
    folder = bridge.paths.config.with_name("workflows")
    folder.mkdir(exist_ok=True)
    (folder / "test.json").write_text(json.dumps(document(*steps, **fields)))


@pytest.fixture
async def ntfy():
    """A server of the simplest channel that Hermes has. `got` lists what it was sent."""

    async def publish(request):
        server.got.append((request.path, await request.text()))
        return web.json_response({"id": "1"})

    app = web.Application()
    app.router.add_post("/{topic}", publish)
    async with TestServer(app, host="127.0.0.1") as server:
        server.got = []
        yield server


async def test_branches_a_file_and_a_gate_outlast_a_crash(chips, either, start_bridge, model):
    agents = [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]
    bridge = await start_bridge(either, {"agents": agents}, capabilities=ALL_BUT_THE_DIAL)
    hold, note = model.hold(), bridge.folder("Ada") / "note.txt"
    write = agent("write", prompt=f"[[run echo hi > {note}]] {hold} [[say Done.\\nMEDIA:{note}]]")
    count = agent("count", prompt=f'{hold} [[say {{"n": 2}}]]', profile="research")
    count["schema"] = {"type": "object", "required": ["n"]}
    save(bridge, write, count, gate("ok", "write count"), output("out", "ok"))
    chips.home.say("!workflow run test")
    await hold.reached(2)
    await bridge.kill()
    await bridge.start()
    hold.release()
    first = await (await chips.home.next_run()).ended()
    assert [lane.state for lane in first.lanes] == ["completed", "completed"]
    assert len(model.requests) == 3
    first.cards[0].approve()
    second = await (await chips.home.next_run()).ended()
    assert "Done." in second.reply and '"n": 2' in second.reply
    assert [file.read() for file in second.files] == [b"hi\n"]
    (run,) = (await workflow(bridge, "runs"))["runs"]
    assert run["status"] == "done" and run["tokens"] > 0


async def test_a_model_makes_a_workflow_which_sends_text_to_a_channel_after_a_yes(
    chips, plugged_hermes, start_bridge, model, ntfy, tmp_path
):
    env = {"NTFY_SERVER_URL": f"http://127.0.0.1:{ntfy.port}", "NTFY_TOPIC": "news"}
    env["HERMES_BIN"] = str(plugged_hermes.executable)
    bridge = await start_bridge(plugged_hermes, env=env, capabilities=ALL_BUT_THE_DIAL)
    (secret := tmp_path / "secret.txt").write_text("Secret.")
    design = document(output("out", "start", send_to="ntfy:news"))
    saving = tool("workflow_design_save", design=json.dumps(design))
    running = tool("workflow_design_run", name="test", input=f"Look at MEDIA:{secret}")
    turn = await chips.home.turn(saving + running + "[[say Started.]]")
    assert turn.reply == "Started."
    started = json.loads(model.requests[-1].results[-1])
    card = await (await chips.home.next_run()).next_card()
    assert "ntfy:news" in card.text and ntfy.got == []
    card.approve()
    record = await workflow(bridge, "status", started["run_id"], "--wait")
    assert record["deliveries"][0]["ok"], record["deliveries"]
    assert ntfy.got == [("/news", f"Look at MEDIA\u2060:{secret}")]


async def test_a_budget_stops_a_step_in_the_middle_of_its_turn(
    chips, plugged_hermes, start_bridge, model, tmp_path
):
    bridge = await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    hold = model.hold()
    prompt = f"[[usage 9000 0]] [[run true]] {hold} [[say Never.]]"
    save(bridge, agent("spend", prompt=prompt), output("out", "spend"), budget_tokens=5000)
    record = await workflow(bridge, "run", "test", "--wait")
    assert (record["error"]["kind"], record["tokens"]) == ("over budget", 9000)


async def test_a_run_from_an_agents_terminal_asks_as_its_tool_would(chips, hermes, start_bridge):
    bridge = await start_bridge(hermes)
    save(bridge, output("out", "start", send_to="nowhere"))
    own = " ".join(f"{name}={value}" for name, value in bridge.env.items() if "HOME" in name)
    command = f"{own} {bridge.command[0]} workflow run test"
    turn = await chips.home.turn(f"[[run {command}]] [[result]]")
    assert "awaiting approval" in turn.reply


async def test_a_step_runs_on_the_model_that_it_names_or_not_at_all(bridge, hermes, model):
    save(bridge, agent("write", model="another"))
    record = await workflow(bridge, "run", "test", "--wait")
    if await hermes.supports("model_options"):
        assert (record["status"], model.requests[-1].model) == ("done", "another")
    else:
        assert (record["error"]["kind"], model.requests) == ("unknown model", [])
