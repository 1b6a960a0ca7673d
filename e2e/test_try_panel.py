"""`try --panel`, with no terminal."""

import re
import signal
from contextlib import AsyncExitStack

import httpx
import psutil
import pytest

from chips_hermes.bridge.control import client as control
from chips_hermes.hermes.gateway.processes import alive
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until

pytestmark = pytest.mark.slow


async def end(trial):
    """Let it tidy up after a failure too. Killing its whole family would leave its server."""
    trial.send(signal.SIGTERM)
    await trial.wait()


async def test_it_serves_a_panel_with_something_to_see_and_leaves_nothing(
    tmp_path, tmp_path_factory, hermes_bin
):
    scratch, port, opened = tmp_path_factory.mktemp("t"), free_port(), tmp_path / "opened"
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\n{{ echo "$HOME"; cat "${{1#file://}}"; }} >"{opened}"\n')
    browser.chmod(0o700)
    env = {"HERMES_BIN": str(hermes_bin), "TMPDIR": str(scratch), "BROWSER": str(browser)}
    async with AsyncExitStack() as stack:
        user = stack.enter_context(Bridge(tmp_path / "user", tmp_path / "no-hermes", env=env))
        trial = user.spawn("try", "--panel", "--port", str(port))
        stack.push_async_callback(end, trial)
        await until(lambda: "Ctrl-C" in trial.output or trial.exit_code, "the address", 240)
        address = re.search(rf"^http://127\.0\.0\.1:{port}/#code=(\S+)$", trial.output, re.M)
        assert address, trial.output
        await until(lambda: opened.exists() and address[0] in opened.read_text(), "the browser")
        assert opened.read_text().splitlines()[0] == str(user.home)

        with httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False) as panel:
            token = panel.post("/session", json={"code": address[1]}).json()["token"]
            status = panel.get("/status", headers={"Authorization": f"Bearer {token}"}).json()
        assert status["state"] == "ok"
        [state] = {each.parent for each in scratch.rglob("bridge.pid")}
        [process] = control.call(state, "ps")["processes"]
        assert (process["id"], process["status"]) == ("web", "running")
        runs = control.call(state, "workflow.runs")["runs"]
        assert sorted(run["status"] for run in runs) == ["awaiting_approval", "done"]
        started = psutil.Process(trial.pid).children(recursive=True)
        started.append(psutil.Process(process["pid"]))

        trial.send(signal.SIGHUP)

        assert await trial.wait() == 128 + signal.SIGHUP
        await until(lambda: not any(map(alive, started)), "its processes to end", 10)
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in trial.output


@pytest.mark.parametrize("words", ["--panel --mine", "--port 0", "--no-open"])
async def test_flags_that_do_not_go_together_are_refused(tmp_path, words):
    with Bridge(tmp_path / "user", tmp_path / "no-hermes") as user:
        done = await user.run("try", *words.split())
    assert done.code == 2
    assert "--panel" in done.output.splitlines()[-1]
