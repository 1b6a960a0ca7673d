"""`bridge start|stop|restart`: in the background, by the service, and beside other runners."""

import json

import psutil
import pytest

from chips_hermes.base import lock
from chips_hermes.base.paths import write_private
from chips_hermes.sandbox.waiting import until
from e2e.machine.runners import without_manager
from tests.service.supervisors import Launchd, Systemd

__all__ = ["without_manager"]

SLOW = 180


@pytest.fixture
def bridge(make_bridge, hermes22, without_manager):
    """One that has not run yet, on a machine with no service manager."""
    return without_manager(make_bridge(hermes22))


async def run(bridge, *words, code=0, **env):
    done = await bridge.run(*words, env=env, timeout=SLOW)
    assert done.code == code, done.output
    return done.output


async def test_with_no_service_it_joins_and_runs_in_the_background(chips, bridge, model):
    assert "has not joined Chips" in await run(bridge, "bridge", "start", code=1)
    assert "was not running" in await run(bridge, "bridge", "stop")

    link = chips.link()
    assert "after a reboot" in await run(bridge, "bridge", "start", CHIPS_JOIN_LINK=link)
    await chips.home.next_reply()
    first = psutil.Process(lock.holder(bridge.paths))
    assert link not in str([first.cmdline(), first.environ()])
    assert f"running already, as process {first.pid}" in await run(bridge, "bridge", "start")

    hold = model.hold()
    chips.home.say(f"Sum it up {hold} [[say Summed.]]")
    await hold.reached()
    assert "Sum it up" in await run(bridge, "bridge", "restart")
    assert lock.holder(bridge.paths) not in (None, first.pid)
    hold.release()
    assert (await chips.home.next_reply()).text == "Summed."

    second, config = lock.holder(bridge.paths), bridge.paths.config.read_text()
    bridge.paths.config.write_text("{")
    assert "config.json" in await run(bridge, "bridge", "restart", code=1)
    assert lock.holder(bridge.paths) == second  # What could not be started again was not ended.
    bridge.paths.config.write_text(config)
    assert (await chips.home.turn("[[say Here.]]")).reply == "Here."
    assert "has stopped" in await run(bridge, "bridge", "stop")
    assert lock.holder(bridge.paths) is None


@pytest.mark.parametrize(("kind", "starting"), [(Systemd, "restart"), (Launchd, "bootstrap")])
async def test_keep_takes_over_from_the_background_and_then_the_service_is_asked(
    chips, bridge, make_supervisor, kind, starting
):
    supervisor = make_supervisor(kind, bridge.home)
    bridge.env["PATH"] = supervisor.path
    await run(bridge, "bridge", "start", CHIPS_JOIN_LINK=chips.link())
    await chips.home.next_reply()

    supervisor.failing[starting] = (1, "Not today")
    assert "in the background again" in await run(bridge, "keep", code=1)
    assert (await chips.home.turn("[[say Still here.]]")).reply == "Still here."
    supervisor.failing.clear()
    await run(bridge, "keep")
    assert lock.holder(bridge.paths) == supervisor.pid

    assert "at your next login" in await run(bridge, "bridge", "stop")
    assert supervisor.pid is None and supervisor.file.exists()
    await run(bridge, "bridge", "start")
    before = supervisor.pid
    assert "reboot" not in await run(bridge, "bridge", "restart")
    assert before != lock.holder(bridge.paths) == supervisor.pid
    assert (await chips.home.turn("[[say Kept.]]")).reply == "Kept."


@pytest.mark.parametrize("is_kept", [False, True])
async def test_a_link_replaces_a_key_that_was_given_in_a_variable(chips, bridge, is_kept):
    revoked = {"CHIPS_URL": chips.url, "CHIPS_HARNESS_TOKEN": "chips_h_" + "r" * 32}
    if is_kept:
        write_private(bridge.paths.state / "env.json", json.dumps(revoked))
    given = {} if is_kept else revoked
    said = await run(bridge, "bridge", "restart", CHIPS_JOIN_LINK=chips.link(), **given)
    assert "is connected" in said
    await run(bridge, "bridge", "stop")


async def test_one_in_a_terminal_is_only_stopped_and_another_supervisors_is_left(chips, bridge):
    await bridge.start(chips.link())
    await chips.home.next_reply()
    assert "started by hand" in await run(bridge, "bridge", "restart", code=1)
    assert lock.holder(bridge.paths) == bridge.pid
    await run(bridge, "bridge", "stop")
    assert await bridge.process.wait() == 0

    supervised = bridge.spawn("start", "--service")
    await until(lambda: lock.holder(bridge.paths) == supervised.pid, "the bridge to run")
    for verb in ("stop", "restart"):
        assert "with that supervisor" in await run(bridge, "bridge", verb, code=1)
    assert supervised.exit_code is None
