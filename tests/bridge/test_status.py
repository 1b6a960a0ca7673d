"""What `status` and the commands that restart something say of agents and turns."""

import asyncio
import json

import pytest

from chips_hermes.cli import status, turns
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import running_bridge

TWO = {"agents": [{}, {"name": "Ada", "profile": "research"}]}


@pytest.fixture
def printed(capsys):
    async def run(function, *arguments, **options):
        capsys.readouterr()
        outcome = await asyncio.to_thread(function, *arguments, **options)
        return outcome, capsys.readouterr().out

    return run


async def busy(room, model, words):
    hold = model.hold()
    room.say(f"{words} {hold}")
    await hold.reached()
    return hold


async def test_status_lists_agents_made_in_chips_and_forks_with_or_without_a_bridge(
    chips, make_bridge, hermes22, printed
):
    bridge = make_bridge(TWO)
    await bridge.start()
    ada = await chips.agent("Ada")
    await chips.open_room("Papers", ada).turn("hello")
    kitchen, copy = chips.open_room("Kitchen"), chips.open_room("Copy")
    await kitchen.ask_for_agent("Cook").joined()
    await copy.ask_for_fork(ada).joined()
    await until(lambda: len(bridge.parts.directory.agents.values_of("id")) == 4, "four agents")

    agents = json.loads((await printed(status.run, None, json=True))[1])["agents"]
    assert [agent["id"] for agent in agents] == [
        agent.id for agent in (chips.main, ada, kitchen.agent, copy.agent)
    ]
    assert [(agent["kind"], agent["profile"]) for agent in agents] == [
        ("configured", "default"),
        ("configured", "research"),
        ("made", "default"),
        ("fork", "research"),
    ]
    code, said = await printed(status.run, None, json=False)
    assert code == 0
    assert f"Agent    Cook (default, {hermes22.url}, made in Chips): ok\n" in said

    await bridge.stop()
    stopped = running_bridge.report(bridge.paths)["agents"]
    assert {agent["id"] for agent in stopped} == {agent.id for agent in chips.agents}
    assert {agent["state"] for agent in stopped} == {"stopped"}


async def test_an_agent_that_left_the_config_is_listed_and_is_no_trouble(
    chips, make_bridge, printed
):
    bridge = make_bridge(TWO)
    await bridge.start()
    await chips.agent("Ada")
    await until(lambda: len(bridge.parts.directory.agents.values_of("id")) == 2, "both agents")
    bridge.configure({})
    await bridge.restart()
    code, said = await printed(status.run, None, json=False)
    assert (code, "Ada is no longer in the bridge's config" in said) == (0, True)


async def test_a_restart_names_only_the_turns_on_its_gateway(
    bridge, room, model, hermes22, printed
):
    ends, said = await printed(turns.say_ended_by, "That", bridge.paths, [hermes22.url])
    assert (ends, "ends no turn in Chips" in said) == (False, True)

    await busy(room, model, f"Write\x1b[2J the\nreport {hermes22.key}")
    room.say("Only waiting")
    ends, said = await printed(turns.say_ended_by, "That", bridge.paths, [hermes22.url])
    assert ends and '  Hermes: "Write' in said and "the report" in said
    assert not any(unwanted in said for unwanted in ("\x1b", hermes22.key[:20], "Only waiting"))
    assert not (await printed(turns.say_ended_by, "That", bridge.paths, ["http://other"]))[0]

    await bridge.stop()  # The run goes on in Hermes, for the next start to take up.
    ends, said = await printed(turns.say_ended_by, "That", bridge.paths, [hermes22.url])
    assert ends and "the report" in said


async def test_restart_in_chips_first_tells_each_room_whose_turn_it_ends(
    chips, bridge, room, model, monkeypatch
):
    idle = chips.open_room("Idle")
    await idle.ask_for_agent("Cook").joined()
    hold, told = await busy(room, model, "work"), []

    async def restart(_):
        told.append((await room.next_reply()).text)

    monkeypatch.setattr(LocalGateway, "restart", restart)
    chips.restart()
    await until(lambda: told, "the restart")
    assert "pressed Restart" in told[0] and not idle.replies
    hold.release()


async def test_an_agent_that_chips_deleted_is_not_listed_while_hermes_is_down(
    chips, bridge, hermes22
):
    room = await chips.room_with_agent("Cook")
    await room.turn("hello")
    cook = room.agent
    await hermes22.stop()
    cook.delete()
    await until(lambda: bridge.parts.directory.agents.by_id(cook.id).deleted, "the news")
    assert [agent["name"] for agent in (await bridge.call("status"))["agents"]] == ["Hermes"]
    await bridge.stop()
    assert len(running_bridge.report(bridge.paths)["agents"]) == 1
