"""A person's doors: `!ps`, the command `ps`, `leave` and the purge."""

import asyncio
import json

import pytest

from chips_hermes import cli
from chips_hermes.features.processes import logs
from chips_hermes.sandbox.waiting import until
from tests.bridge.test_commands import ask
from tests.processes.helping import after, free_port, runs, server


@pytest.fixture
def run(capsys):
    def main(words):
        with pytest.raises(SystemExit) as ended:
            cli.main(words)
        return ended.value.code, "".join(capsys.readouterr())

    return lambda *words: asyncio.to_thread(main, words)


async def test_a_room_lists_and_manages_only_its_own(agent, other, room):
    assert await ask(room, "!ps") == "No process is tracked in this room."
    first = await agent.start("echo hello; sleep 600", ready_log="hello")
    await other.start("sleep 600", "theirs", timeout=0)
    assert (await ask(room, "!ps")).startswith("- `job`: running, started")
    assert "There is no process" in await ask(room, "!ps stop theirs")
    assert await ask(room, "!ps logs job") == "```\nhello\n```"
    assert "Stop it first" in await ask(room, "!ps clear job")
    assert await ask(room, "!ps restart job") == "Process job is running."
    assert not runs(first["pid"])
    assert await ask(room, "!ps stop job") == "Process job is stopped."
    assert "cleared" in await ask(room, "!ps clear job")
    assert "Send `!ps`" in await ask(room, "!ps stop")
    assert (await agent.statuses(), await other.statuses()) == ({}, {"theirs": "running"})


async def test_a_restart_in_a_room_needs_someone_who_may_answer_cards(agent, chips, room):
    started = await agent.start("sleep 600")
    member = chips.person("member")
    room.add(member)
    assert "Only my owner" in await ask(room, "!ps restart job", by=member)
    assert runs(started["pid"])


async def test_a_restart_keeps_the_id_the_command_and_the_variables(agent, bridge, run):
    port = free_port()
    agent.environment["COLOUR"] = "green"
    first = await agent.start(f"echo $COLOUR; {server(port)}", port=port)
    await bridge.restart()
    assert (await run("ps", "restart", "job"))[0] == 0
    assert (await agent.call("wait_ready", id="job"))["ok"]
    (row,) = json.loads((await run("ps", "--json"))[1])["processes"]
    assert (row["id"], row["agent"], row["status"], row["port"]) == (
        "job",
        "Hermes",
        "running",
        port,
    )
    assert row["pid"] != first["pid"]
    assert await run("ps", "logs", "job") == (0, "green\n")


async def test_an_id_that_two_agents_use_takes_the_agents_name(agent, other, second_room, run):
    for each in (agent, other):
        await each.start("sleep 600", timeout=0)
    second_room.agent.rename("Ops/2")
    await until(lambda: agent.registry.all()[1].order.agent == "Ops/2", "the new name")
    code, said = await run("ps", "stop", "job")
    assert (code, said.split("Name one: ")[1]) == (1, "Hermes/job, Ops/2/job\n")
    assert (await run("ps", "stop", "ops/2/job"))[0] == 0
    assert (await agent.statuses(), await other.statuses()) == (
        {"job": "running"},
        {"job": "stopped"},
    )


async def test_all_but_a_restart_works_with_no_bridge(agent, bridge, run):
    assert await run("ps") == (0, "No agent has a tracked process.\n")
    started = await agent.start(r"printf '\033]0;title\007up\n'; sleep 600", ready_log="up")
    await bridge.stop()
    assert (await run("ps"))[1].split("\n")[1].split()[:3] == ["job", "Hermes", "running"]
    assert await run("ps", "logs", "job") == (0, "up\n")
    assert "needs the bridge" in (await run("ps", "restart", "job"))[1]
    assert await run("ps", "stop", "job") == (0, "Process job is stopped.\n")
    assert (await run("ps", "clear", "job"))[0] == 0
    assert (runs(started["pid"]), agent.registry.folders()) == (False, [])


async def test_a_log_is_followed_through_a_rotation_to_its_end(agent):
    await agent.start("echo first; " + after("go", "seq 900000; printf last"), ready_log="first")
    following = logs.following(agent.process(), 100)
    assert next(following) == "first"
    (agent.folder / "go").touch()
    rest = await asyncio.to_thread("\n".join, following)
    assert rest.split("\n") == [*map(str, range(1, 900001)), "last"]


async def test_leave_lists_what_goes_on_and_a_purge_ends_it(agent, bridge, run):
    started = await agent.start("sleep 600")
    await bridge.stop()
    code, said = await run("leave")
    assert (code, runs(started["pid"])) == (0, True)
    assert f"job (pid {started['pid']}): sleep 600\nTo stop one: chips-hermes ps stop job" in said
    code, said = await run("leave", "--purge", "--yes")
    assert f"Hermes/job (pid {started['pid']}): sleep 600" in said
    assert (code, runs(started["pid"]), bridge.paths.state.exists()) == (0, False, False)


async def test_a_restart_names_the_process_whose_port_it_takes_back(agent, room):
    port = free_port()
    for name in ("old", "new"):
        await agent.start(server(port), name, port=port)
    assert (await ask(room, "!ps restart old")).endswith("To free its port, I stopped new.")
    assert (await agent.statuses())["new"] == "stopped"
