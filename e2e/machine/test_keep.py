"""`keep`, under stand-ins for systemd and launchd that really run the service."""

import json
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from chips_hermes.base.status import State
from chips_hermes.sandbox.waiting import until
from e2e.checkout import CHECKOUT
from tests.service.supervisors import Launchd, Systemd

SLOW = 180


@pytest.fixture
def supervise(make_supervisor):
    def supervise(bridge, kind=Launchd):
        supervisor = make_supervisor(kind, bridge.home)
        bridge.env["PATH"] = supervisor.path
        return supervisor

    return supervise


async def keep(bridge, *words, **env):
    done = await bridge.run("keep", *words, env=env, timeout=SLOW)
    assert done.code == 0, done.output
    return done.output


async def reports(bridge, supervisor, state, other_than=None):
    def look():
        status = bridge.status
        fresh = status and status.pid == supervisor.pid != other_than
        return fresh and status.state == state

    await until(look, f"the service to be {state}")


@pytest.mark.parametrize("kind", [Systemd, Launchd])
async def test_the_service_answers_from_its_own_copy_and_comes_back_however_it_ends(
    chips, hermes, make_bridge, supervise, kind, tmp_path
):
    awkward, checkout = tmp_path / "Zoë's 100%h & $HOME", tmp_path / "checkout"
    awkward.mkdir()
    (awkward / "hermes").symlink_to(hermes.home)
    for name in ("chips_hermes", "launchd", "systemd"):
        shutil.copytree(CHECKOUT / name, checkout / name)
    env = {"XDG_DATA_HOME": str(awkward), "HERMES_HOME": str(awkward / "hermes")}
    bridge = make_bridge(hermes, env=env)
    supervisor = supervise(bridge, kind)
    supervisor.lingering = False

    link = chips.link()
    output = await keep(bridge, CHIPS_JOIN_LINK=link, PYTHONPATH=str(checkout))
    assert chips.harness.connected
    assert ("enable-linger" in output) == (kind is Systemd)
    assert re.search(r"still lacks \(.*approvals\.timeout.* setup", output)
    secrets = (link.rpartition("/")[2], chips.harness.token, hermes.key)
    assert not any(secret in supervisor.file.read_text() for secret in secrets)
    await chips.home.next_reply()

    shutil.rmtree(checkout)
    for end in (
        lambda: supervisor.signal(signal.SIGKILL),
        lambda: supervisor.signal(signal.SIGTERM),
        supervisor.log_in_again,
    ):
        before = supervisor.pid
        end()
        await reports(bridge, supervisor, State.OK, other_than=before)
    assert (await chips.home.turn("[[say Still here.]]")).reply == "Still here."
    if sys.platform == "linux":
        loaded = [each.path for each in psutil.Process(supervisor.pid).memory_maps()]
        assert all(path.startswith(str(awkward)) for path in loaded if "site-packages" in path)

    # The service's own command upgrades and removes it, with no checkout left.
    bridge.command = shlex.split(re.search("To stop it: (.*) keep --stop", output)[1])
    before = supervisor.pid
    await keep(bridge)
    assert supervisor.pid != before and len(chips.harnesses) == 1
    await keep(bridge, "--stop")
    await chips.disconnected()
    assert not supervisor.file.exists() and not Path(bridge.command[0]).parent.exists()
    assert len(chips.home.replies) == 2


async def test_on_a_lasting_error_the_service_waits_and_status_says_why(
    chips, hermes, make_bridge, supervise
):
    bridge = make_bridge(hermes)
    supervisor = supervise(bridge)
    await keep(bridge, chips.link())
    await chips.home.next_reply()

    bridge.paths.config.write_text('{"agnets": []}')
    supervisor.log_in_again()
    await until(lambda: supervisor.pid, "the service's process")
    waiting = supervisor.pid
    await reports(bridge, supervisor, State.BROKEN)
    assert '"agnets" is not a field' in (await bridge.run("status")).output
    bridge.configure({})
    await reports(bridge, supervisor, State.OK)

    chips.revoke()
    await reports(bridge, supervisor, State.BAD_KEY)
    assert "revoked" in (await bridge.run("status")).output
    assert supervisor.pid == waiting
    again = await bridge.run("keep", timeout=SLOW)
    assert again.code == 1 and "Get a new link" in again.output

    await keep(bridge, chips.link())
    await chips.home.next_reply()
    assert (await chips.home.turn("[[say Again.]]")).reply == "Again."


async def test_keys_given_only_in_the_shell_reach_the_service_and_outlast_an_upgrade(
    chips, hermes, make_bridge, supervise, tmp_path
):
    bridge = make_bridge(hermes, {"url": hermes.url}, env={"HERMES_HOME": str(tmp_path / "none")})
    supervisor = supervise(bridge)
    await keep(bridge, API_SERVER_KEY=hermes.key, **chips.harness_env())
    await keep(bridge)
    assert (await chips.home.turn("[[say Heard.]]")).reply == "Heard."

    def holders():
        files = (path for path in bridge.home.rglob("*") if path.is_file())
        secrets = (hermes.key.encode(), chips.harness.token.encode())
        return [path for path in files if any(each in path.read_bytes() for each in secrets)]

    [saved] = holders()
    assert saved != supervisor.file and saved.stat().st_mode & 0o777 == 0o600
    await keep(bridge, "--stop")
    assert not holders()


async def test_doctor_says_when_an_upgrade_has_not_reached_the_service(
    chips, hermes, make_bridge, supervise, tmp_path
):
    bridge, differs = make_bridge(hermes), "copy of the bridge, which differs from this one"
    supervise(bridge)
    await keep(bridge, chips.link())
    assert differs not in (await bridge.run("doctor")).output

    shutil.copytree(CHECKOUT / "chips_hermes", tmp_path / "chips_hermes")
    (tmp_path / "chips_hermes" / "new_feature.py").touch()
    assert differs in (await bridge.run("doctor", env={"PYTHONPATH": str(tmp_path)})).output


async def test_a_saved_key_gives_way_once_hermes_takes_only_the_one_in_its_file(
    chips, hermes, make_bridge, supervise
):
    bridge = make_bridge(hermes)
    supervise(bridge)
    saved = bridge.paths.state / "env.json"
    saved.parent.mkdir(parents=True)
    saved.write_text(json.dumps({"API_SERVER_KEY": "a-key-from-last-year"}))
    await keep(bridge, chips.link())
    assert "API_SERVER_KEY" not in saved.read_text()
    await chips.status("ok")


async def test_what_would_stop_the_service_stops_keep_before_the_link_is_spent(
    chips, bridge, supervise
):
    supervisor, link = supervise(bridge), chips.link()

    async def refusal():
        done = await bridge.run("keep", link)
        assert done.code == 1 and done.output.strip().endswith("Your link is still good.")
        assert chips.join_of(link).state == "allowed"
        return done.output

    assert f"process {bridge.pid}" in await refusal()
    await bridge.stop()
    supervisor.failing["print"] = 112, "Could not find domain for"
    assert "Log in at this Mac's screen" in await refusal()
    supervisor.file.parent.mkdir(parents=True)
    supervisor.file.write_text("My own.")
    assert "left alone" in await refusal()


async def test_the_node_bridges_service_is_ended_and_replaced_with_no_new_link(
    chips, hermes, make_bridge, supervise
):
    bridge = make_bridge(hermes)
    supervisor = supervise(bridge, Systemd)
    joined = chips.harness_env()
    record = {"url": chips.url, "harnessId": chips.harness.id, "token": chips.harness.token}
    keys = bridge.home / ".config/chips/harness-keys.json"
    keys.parent.mkdir(parents=True)
    keys.write_text(json.dumps({f"harness:Hermes@{chips.url}": json.dumps(record)}))
    wanted = supervisor.file.parent / "default.target.wants" / supervisor.file.name
    wanted.parent.mkdir(parents=True)
    wanted.symlink_to(supervisor.file)
    supervisor.file.write_text(
        "# Written by a Chips harness's keep\nExecStart=/bin/sleep 600\n"
        f'Environment="CHIPS_URL={joined["CHIPS_URL"]}"\nRestart=always\nWantedBy=default.target\n'
    )
    supervisor.log_in_again()
    node = supervisor.child

    assert "replaces the Node bridge's" in await keep(bridge, CHIPS_NO_KEYCHAIN="true")
    assert node.exit_code is not None
    assert (await chips.home.turn("[[say Taken over.]]")).reply == "Taken over."
    assert len(chips.harnesses) == 1 and len(chips.home.replies) == 1


async def test_one_command_takes_a_hermes_that_is_off_to_a_gateway_that_outlives_the_service(
    chips, own_hermes, manager, supervise, turn_api_server_off, at_terminal
):
    turn_api_server_off()
    supervisor = supervise(manager, Systemd)
    manager.env |= supervisor.from_login | {"SOME_API_KEY": "only-in-this-shell"}
    code, output = await at_terminal(manager, ["keep", chips.link()], "y\r")
    assert code == 0 and "does not get SOME_API_KEY from this shell" in output, output
    await chips.home.next_reply()
    [first] = own_hermes.gateways()
    from_keep = first.environ()

    # As after a reboot: now it is the service that starts the gateway.
    first.kill()
    supervisor.log_in_again()
    chips.home.say("[[say Up.]]")
    assert (await chips.home.next_reply(timeout=SLOW)).text == "Up."
    [second] = own_hermes.gateways()
    assert second.ppid() == supervisor.pid
    assert supervisor.scope_of(first.pid) and supervisor.scope_of(second.pid)
    assert not from_keep.keys() - second.environ().keys()

    supervisor.log_in_again()
    assert (await chips.home.turn("[[say Same.]]")).reply == "Same."
    assert own_hermes.gateways() == [second]
