"""`leave --purge`, judged by comparing HOME before the bridge came and after it has gone."""

import pytest

from chips_hermes.base.sockets import socket_path
from chips_hermes.hermes import plugin
from chips_hermes.sandbox.bridge import Bridge, installed_command
from chips_hermes.sandbox.chips import Chips, Limits
from chips_hermes.sandbox.waiting import PATIENCE
from e2e.test_from_release import command_from, release
from tests.purge.snapshot import changed, snapshot
from tests.service.supervisors import Launchd, Systemd

__all__ = ["release"]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SLOW = 180


@pytest.fixture
def temporary(tmp_path_factory):
    return tmp_path_factory.mktemp("temporary")


def home_of(bridge):
    """Its HOME, less the file in which the test keeps each command's output."""
    return {name: it for name, it in snapshot(bridge.home).items() if ".output" not in name}


async def succeeds(bridge, *words, **env):
    done = await bridge.run(*words, env=env, timeout=SLOW)
    assert done.code == 0, done.output
    return done.output


@pytest.mark.parametrize(("first_release", "kind"), [(False, Systemd), (True, Launchd)])
async def test_after_setup_keep_and_a_turn_only_the_agents_work_is_left(
    request,
    chips,
    manager,
    own_hermes,
    turn_api_server_off,
    make_supervisor,
    at_terminal,
    temporary,
    first_release,
    kind,
):
    def hermess_files():
        return [(own_hermes.home / name).read_bytes() for name in (".env", "config.yaml")]

    supervisor = make_supervisor(kind, manager.home)
    manager.env |= {"PATH": supervisor.path, "TMPDIR": str(temporary)}
    # The gateway's own HOME is the bridge's, and what Hermes puts there is Hermes's.
    launcher = own_hermes.root / "hermes"
    launcher.write_text(
        "#!/bin/sh\nunset XDG_STATE_HOME\n"
        f'HOME="{own_hermes.env["HOME"]}" exec "{own_hermes.executable}" "$@"\n'
    )
    launcher.chmod(0o700)
    manager.env["HERMES_BIN"] = str(launcher)
    turn_api_server_off()
    before, hermes_before = home_of(manager), hermess_files()

    if first_release:
        manager.command = command_from(request.getfixturevalue("release"))
    await succeeds(manager, "setup", "--yes")
    await succeeds(manager, "keep", CHIPS_JOIN_LINK=chips.link())
    await chips.home.next_reply()
    chips.set_autonomy(2)
    run = await chips.home.turn("[[run echo words > essay.md]][[say MEDIA:essay.md]]")
    assert len(run.files) == 1 and own_hermes.gateways()
    folder = manager.folder()

    manager.command = installed_command()
    code, output = await at_terminal(manager, ["leave", "--purge"], "n\r")
    assert (code, "Nothing was changed" in output) == (1, True)
    assert supervisor.pid and own_hermes.gateways() and manager.paths.key.exists()

    if not first_release:  # The service's copy removes itself.
        [manager.command[0]] = map(str, manager.home.rglob("service/chips-hermes"))
    assert "Traceback" not in manager.log
    code, output = await at_terminal(manager, ["leave", "--purge"], "y\r")
    assert code == 0 and chips.harness.token not in output, output
    assert not (supervisor.pid or own_hermes.gateways())
    work = folder.relative_to(manager.home)
    left = [*map(str, reversed(work.parents[:-1])), str(work), str(work / "essay.md")]
    assert changed(before, home_of(manager)) == left
    assert hermess_files() == hermes_before
    assert not plugin.folder(own_hermes.home).exists()
    assert (own_hermes.home / "state.db").exists()

    manager.command = installed_command()
    assert "is left" in await succeeds(manager, "leave", "--purge")
    assert changed(before, home_of(manager)) == left


async def test_a_killed_bridge_is_cleared_away_with_chips_gone_and_the_gateway_left_up(
    hermes22, tmp_path_factory, temporary
):
    home = tmp_path_factory.mktemp("home") / ("long" * 20)  # So its sockets lie in /tmp.
    with Bridge(home, hermes22.home, {"folder": str(hermes22.work)}) as bridge:
        bridge.env["TMPDIR"] = str(temporary)
        before = home_of(bridge)
        async with Chips(Limits(wait=PATIENCE)) as chips:
            await bridge.start(chips.link())
            await chips.home.next_reply()
            refused = await bridge.run("leave", "--purge", "--yes")
            assert (refused.code, f"process {bridge.pid}" in refused.output) == (1, True)
            assert (await chips.home.turn("[[say Still here.]]")).reply == "Still here."
            await bridge.kill()
        socket = socket_path(bridge.paths.state, "control")
        assert socket.is_socket() and not socket.is_relative_to(home)
        await succeeds(bridge, "leave", "--purge", "--yes")
        assert changed(before, home_of(bridge)) == []
        assert not socket.parent.exists()
        assert await hermes22.supports("run_steer")
