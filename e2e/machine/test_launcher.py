"""The real Hermes behind a launcher as its installer writes one, with its cron ticker's marks."""

import json
import os
import subprocess
import time

import pytest

from chips_hermes.hermes.gateway import activity, processes
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.waiting import until
from tests.hermes import launcher

SLOW = 180
# Prints where Hermes is. One that can make its own launcher also does that.
MINT = """
import pathlib, sys, hermes_cli
root = pathlib.Path(hermes_cli.__file__).parents[1]
print(root)
if (root / "hermes_cli" / "_launchers.py").exists():
    from hermes_cli._launchers import mint_launcher
    assert mint_launcher("hermes", root, sys.argv[1], pathlib.Path(sys.executable), None)
"""


@pytest.fixture
def minted(own_hermes, tmp_path):
    python = own_hermes.executable.resolve().with_name("python")
    if not python.exists():
        return own_hermes.executable  # It is in no environment, so it is a launcher already.
    root = subprocess.check_output([python, "-I", "-c", MINT, tmp_path], env=own_hermes.env)
    if not (tmp_path / "hermes").exists():
        script = launcher.SCRIPT.format(root=os.fsdecode(root.strip()))
        launcher.write(tmp_path / "hermes", python, script)
    return tmp_path / "hermes"


@pytest.fixture
def by_hand(own_hermes, minted):
    child = Child([str(minted), "gateway", "run"], own_hermes.env, own_hermes.work, own_hermes.log)
    yield child
    child.close()


async def test_every_way_to_start_and_stop_a_gateway_works_with_the_launcher(
    chips, manager, own_hermes, minted, by_hand, model
):
    async def run(*words):
        done = await manager.run(*words, timeout=SLOW)
        assert done.code == 0, done.output
        return done.output

    async def cron():
        rows = json.loads((await manager.run("doctor", "--json", timeout=SLOW)).output)["checks"]
        return [(row["level"], row["says"]) for row in rows if row["check"] == "cron"]

    def replaces(old):
        [new] = own_hermes.gateways()
        assert new != old and not processes.alive(old)
        return new

    manager.env["HERMES_BIN"] = str(minted)
    marks = [
        own_hermes.home / "cron" / name for name in ("ticker_heartbeat", "ticker_last_success")
    ]
    await until(lambda: marks[1].exists(), "the first tick", SLOW)
    [gateway] = own_hermes.gateways()
    assert gateway.pid == by_hand.pid and "-c" in gateway.cmdline()

    assert "Restarting Hermes's gateway" in await run("setup", "--yes")
    gateway = replaces(gateway)
    assert "has restarted" in await run("gateway", "restart")
    gateway = replaces(gateway)
    assert "has stopped" in await run("gateway", "stop")
    assert not processes.alive(gateway)

    next(manager.paths.state.glob("*.stopped")).unlink()
    await manager.start(chips.link(), wait=False)
    await manager.connected(SLOW)
    await chips.home.next_reply()
    await chips.status("ok", SLOW)
    gateway = replaces(gateway)
    assert chips.restart() == 1
    await chips.status("ok", SLOW)
    gateway = replaces(gateway)

    # What a hand-over to Hermes's own service rests on.
    [output] = manager.paths.state.glob("gateway-*.log")
    found = processes.survey(own_hermes.home, own_hermes.port, output)
    assert processes.started_here(found, output) == [gateway]
    profile = Profile("default", own_hermes.url, own_hermes.url, own_hermes.key, "", None, None)
    assert await activity.is_idle(profile)
    held = model.hold()
    chips.home.say(f"{held} [[say Back.]]")
    await held.reached()
    assert not await activity.is_idle(profile)
    held.release()
    assert (await chips.home.next_reply(timeout=SLOW)).text == "Back."

    [(level, _)] = await cron()
    assert level == "ok"
    # Its own marks, ten minutes old, in a copy of its home where it writes no new ones.
    then = time.time() - 600
    texts = [" ".join([str(then), *mark.read_text().split()[1:]]) for mark in marks]
    stalled = own_hermes.root / "stalled"
    (stalled / "cron").mkdir(parents=True)
    for mark, text in zip(marks, texts, strict=True):
        (stalled / "cron" / mark.name).write_text(text)
    (stalled / ".env").write_bytes((own_hermes.home / ".env").read_bytes())
    manager.env["HERMES_HOME"] = str(stalled)
    [(level, says)] = await cron()
    assert level == "warn" and "has stalled for 1" in says
