"""The command, installed outside the checkout as a user installs it."""

import re
import shutil
import subprocess
import sys

import httpx
import pytest

from chips_hermes.sandbox.install import ENVIRON
from chips_hermes.sandbox.panel import start_panel
from e2e.checkout import CHECKOUT, copy_source

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def call(*command, cwd=None):
    """With the user's own settings, which say where packages come from."""
    env = {name: value for name, value in ENVIRON.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Environment:
    def __init__(self, folder, python=sys.executable):
        call(python, "-m", "venv", folder)
        self.python = folder / "bin" / "python"
        self.command = [str(folder / "bin" / "chips-hermes")]

    def install(self, wanted):
        lock = CHECKOUT / "requirements.lock"
        call(self.python, "-m", "pip", "install", "--no-compile", "--constraint", lock, wanted)


@pytest.fixture
def source(tmp_path):
    return copy_source(tmp_path / "source")


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "an environment")


async def check_start(chips, bridge):
    run = await chips.home.turn("[[run echo installed]] [[result]]")
    assert (run.state, "installed" in run.reply) == ("done", True)
    await check_panel(bridge)
    assert await bridge.stop() == 0


async def check_panel(bridge):
    origin, _, code = (await start_panel(bridge)).partition("/#code=")
    async with httpx.AsyncClient(base_url=origin, timeout=60) as http:
        script = re.search(r'src="(/assets/[^"]+)"', (await http.get("/")).text)[1]
        assert "javascript" in (await http.get(script)).headers["content-type"]
        token = (await http.post("/api/session", json={"code": code})).json()["token"]
        status = await http.get("/api/status", headers={"Authorization": f"Bearer {token}"})
    assert status.json()["state"] == "ok"


async def check_try(bridge, hermes_bin):
    done = await bridge.run("try", env={"HERMES_BIN": str(hermes_bin)}, timeout=240)
    assert (done.code, "That was the tour" in done.output) == (0, True)


async def test_a_wheel_runs_start_by_itself_and_try_with_the_extra(
    source, environment, chips, hermes, hermes_bin, start_bridge, tmp_path
):
    call(environment.python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    shutil.rmtree(source)
    [wheel] = tmp_path.glob("chips_hermes-*.whl")
    environment.install(wheel)

    bridge = await start_bridge(hermes, command=environment.command)
    await check_start(chips, bridge)
    refused = await bridge.run("try")
    assert (refused.code, "[try]" in refused.output) == (1, True)

    environment.install(f"{wheel}[try]")
    await check_try(bridge, hermes_bin)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_an_install_from_a_git_url_runs_start_and_try(
    source, environment, chips, hermes, hermes_bin, start_bridge
):
    settings = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    git = ["git", *(word for each in settings for word in ("-c", each))]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Source"]):
        call(*git, *step, cwd=source)
    url = source.as_uri().replace("file://", "git+file://localhost")  # Older pips want a host.
    environment.install(f"chips-hermes[try] @ {url}")
    shutil.rmtree(source)

    bridge = await start_bridge(hermes, command=environment.command)
    await check_start(chips, bridge)
    await check_try(bridge, hermes_bin)
