"""The panel's routes for processes, beside a bridge and without one."""

import asyncio

import pytest

from chips_hermes.sandbox.waiting import until
from tests.panel.client import panel_client
from tests.processes.helping import after, free_port, runs, server


@pytest.fixture
async def panel(agent):
    async with panel_client(agent.bridge.paths) as client:
        yield client


async def listed(panel):
    return (await panel.get("/api/processes")).json()


async def test_a_process_is_restarted_stopped_and_cleared(agent, panel):
    port = free_port()
    started = await agent.start(server(port), port=port)
    (old,) = await listed(panel)
    assert (old["status"], old["pid"], old["port"]) == ("running", started["pid"], port)
    refused = await panel.post(f"/api/processes/{old['key']}/clear")
    assert (refused.status_code, refused.json()["fix"]) == (400, "Stop it first.")

    assert (await panel.post(f"/api/processes/{old['key']}/restart")).is_success
    (new,) = await listed(panel)
    assert (runs(old["pid"]), runs(new["pid"])) == (False, True)
    assert (await panel.post(f"/api/processes/{old['key']}/stop")).json()["code"] == "no_process"
    assert (await panel.get("/api/processes/running")).json() == 1

    await agent.bridge.stop()
    assert (await panel.post(f"/api/processes/{new['key']}/restart")).json()["code"] == "no_bridge"
    assert (await panel.post(f"/api/processes/{new['key']}/stop")).json() == {"port_free": True}
    assert (await listed(panel))[0]["ended_by"] == "asked"
    assert (await panel.post(f"/api/processes/{new['key']}/clear")).is_success
    assert await listed(panel) == []


async def test_a_log_has_no_escapes_and_no_key(agent, panel, hermes22):
    (agent.folder / "said").write_text(f"\x1b[31mred\x1b[0m\n10%\r100%\n{hermes22.key}\n")
    await agent.start("cat said; sleep 600")
    await until(lambda: b"red" in (agent.process().folder / "log").read_bytes(), "its output")
    log = await panel.get(f"/api/processes/{agent.process().key}/log")
    assert log.json() == {"output": "red\n100%\n[key]"}


async def test_each_change_of_a_process_is_a_new_revision(agent, panel):
    port, revisions = free_port(), [agent.registry.revision()]
    command = after("open", f"{server(port)} & ") + after("crash", "exit 3")
    starting = asyncio.create_task(agent.start(command, port=port))
    await until(lambda: agent.registry.all() and agent.process().pids, "its start")
    await agent.bridge.stop()
    starting.cancel()  # Now nothing but the panel looks at it.
    revisions.append(agent.registry.revision())

    (agent.folder / "open").touch()
    while (await listed(panel))[0]["status"] == "starting":
        await panel.post("/api/processes/look")
    revisions.append(agent.registry.revision())
    assert agent.registry.revision() == revisions[-1]

    (agent.folder / "crash").touch()
    await until(lambda: agent.process().status == "crashed", "its crash")
    revisions.append(agent.registry.revision())
    assert len(set(revisions)) == 4
    await panel.post(f"/api/processes/{agent.process().key}/clear")
    assert agent.registry.revision() != revisions[-1]


async def test_what_keeps_a_process_from_restarting_is_named(agent, panel):
    async def obstacle():
        return (await panel.get("/api/processes/restarting")).json()["obstacle"]

    agent.bridge.configure({"disable": ["processes"]})
    assert await obstacle() is None
    await agent.bridge.stop()
    assert await obstacle() == "no_bridge"
    await agent.bridge.start()
    assert await obstacle() == "disabled"
