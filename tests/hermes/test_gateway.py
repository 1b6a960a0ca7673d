"""Against a stand-in `hermes`. e2e/machine/test_gateway.py uses the real one."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from chips_hermes.errors import HermesError
from chips_hermes.hermes import gateway as module
from chips_hermes.hermes.gateway import LocalGateway, processes
from chips_hermes.sandbox.waiting import until
from tests.hermes.machine import install_agent, install_unit, machine, make_machine

__all__ = ["machine", "make_machine"]


async def test_each_call_returns_only_once_its_outcome_is_there(machine):
    gateway = machine.gateway()
    assert await gateway.start() and machine.listens()
    assert not await gateway.start()
    [first] = machine.running()
    await gateway.restart()
    [second] = machine.running()
    assert second.pid != first.pid and machine.listens()
    assert await gateway.stop()
    assert not machine.running() and not machine.listens()
    assert not await gateway.stop()


async def test_calls_at_once_from_two_configs_start_one_gateway(machine, tmp_path):
    other = LocalGateway(machine.profile, tmp_path / "other")
    started = await asyncio.gather(machine.gateway().start(), other.start(), other.ensure())
    assert sorted(started) == [False, False, True]
    assert len(machine.calls("run")) == 1


async def test_a_gateway_left_half_started_by_a_cancelled_call_is_waited_for(machine, tmp_path):
    (machine.home / "slow").touch()
    first = asyncio.create_task(machine.gateway().start())
    await until(machine.running, "the gateway's process")
    first.cancel()
    await asyncio.wait([first])
    assert first.cancelled() and machine.running()

    second = LocalGateway(machine.profile, tmp_path / "other")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(second.start(), 0.5)
    (machine.home / "slow").unlink()
    await second.start()
    assert len(machine.calls("run")) == 1 and machine.listens()


@pytest.mark.parametrize("verb", ["start", "stop", "restart"])
async def test_a_stranger_on_the_port_is_named_and_left_alone(machine, verb):
    gateway = machine.gateway()
    with socket.create_server(("127.0.0.1", machine.port)):
        with pytest.raises(HermesError, match=rf"held by .*pid {os.getpid()}.*left alone"):
            await getattr(gateway, verb)()
        assert not await gateway.ensure()
    assert not machine.calls("run") and not gateway.stopped


async def test_the_gateway_of_another_home_is_a_stranger_whatever_the_pid_file_says(make_machine):
    ours, theirs = make_machine(), make_machine()
    await theirs.gateway().start()
    [process] = theirs.running()
    for name in ("gateway.pid", "gateway.lock"):
        (ours.home / name).write_text(json.dumps({"pid": process.pid, "kind": "hermes-gateway"}))
    assert not await ours.gateway().stop()
    ours.profile = replace(ours.profile, gateway=theirs.profile.gateway)
    with pytest.raises(HermesError, match=f"pid {process.pid}"):
        await ours.gateway().stop()
    assert theirs.running() == [process]


async def test_a_gateway_that_cannot_be_inspected_is_not_taken_for_stopped(machine, monkeypatch):
    await machine.gateway().start()
    [process] = machine.running()
    open_files = psutil.Process.open_files

    def refuse(self):
        if self.pid == process.pid:
            raise psutil.AccessDenied(self.pid)
        return open_files(self)

    monkeypatch.setattr(psutil.Process, "open_files", refuse)
    with pytest.raises(HermesError, match=f"{process.pid} .* cannot be inspected"):
        await machine.gateway().stop()
    assert machine.running() == [process]


async def test_a_gateway_that_ignores_the_request_to_end_is_killed(machine, monkeypatch):
    monkeypatch.setattr(module, "GRACE", 0.1)
    (machine.home / "stubborn").touch()
    await machine.gateway().start()
    await machine.gateway().stop()
    assert not machine.running()


async def test_a_gateway_that_never_listens_points_to_setup(machine, monkeypatch):
    monkeypatch.setattr(module, "START_UP", 0.1)
    (machine.home / "slow").touch()
    with pytest.raises(HermesError, match=r"is running .* not listening .* chips-hermes setup"):
        await machine.gateway().start()
    await until(machine.running, "the gateway, which is left running")


async def test_a_call_gives_up_at_its_deadline(machine, monkeypatch):
    monkeypatch.setattr(module, "DEADLINE", 1)
    (machine.home / "slow").touch()
    with pytest.raises(HermesError, match="did not start within 1 s"):
        await machine.gateway().start()
    await until(machine.running, "the gateway, which is left running")


async def test_ensure_leaves_a_stopped_gateway_down_until_someone_starts_it(machine):
    assert await machine.gateway().ensure()
    await machine.gateway().stop()
    assert not await machine.gateway().ensure() and not machine.running()

    env = {"HERMES_HOME": str(machine.home)}
    with subprocess.Popen([machine.program, "gateway", "run"], env=env) as by_hand:
        await until(machine.listens, "the gateway")
        assert not await machine.gateway().ensure()
        by_hand.kill()
    assert await machine.gateway().ensure()


async def test_what_a_gateway_prints_does_not_grow_without_end(machine):
    await machine.gateway().ensure()
    [output] = machine.state.glob("gateway-*.log")
    output.write_bytes(b"x" * (module.LARGEST_OUTPUT + 1))
    await machine.gateway().ensure()
    assert output.stat().st_size == 0


async def test_ensure_backs_off_and_keeps_the_reason_when_starting_fails(machine):
    (machine.home / "fail").write_text("No module named aiohttp")
    gateway = machine.gateway()
    assert [await gateway.ensure() for _ in range(3)] == [False] * 3
    assert len(machine.calls("run")) == 1
    assert "It said: No module named aiohttp" in str(gateway.trouble)


async def test_a_gateway_on_another_machine_is_not_managed(machine):
    gateway = LocalGateway(replace(machine.profile, gateway_home=None), machine.state)
    assert not await gateway.ensure()
    with pytest.raises(HermesError, match="where it runs"):
        await gateway.restart()


async def test_no_gateway_is_started_for_an_address_that_it_would_not_answer(machine):
    (machine.home / ".env").write_text("")
    with pytest.raises(HermesError, match=f"on port 8642, not on {machine.port}"):
        await machine.gateway().start()
    assert not machine.calls("run")


async def test_restart_stops_nothing_when_there_is_no_hermes_to_start(machine):
    await machine.gateway().start()
    machine.program.chmod(0o600)
    with pytest.raises(HermesError, match="hermesBin"):
        await machine.gateway().restart()
    assert machine.listens()


async def test_the_gateway_has_its_own_session_and_no_chips_key_or_link(machine, monkeypatch):
    given = {
        "CHIPS_HARNESS_TOKEN": "the-chips-token",
        "CHIPS_JOIN_LINK": "http://127.0.0.1/j/chips_j_abc",
        "MY_LINK": "http://127.0.0.1/j/chips_j_abc",
        "MY_TOKEN": "the-chips-token",
        "INVOCATION_ID": "1",
        "MODEL_KEY": "passed on",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    await machine.gateway().start()
    [call] = machine.calls("run")
    assert given.keys() & call["env"].keys() == {"MODEL_KEY"}
    assert os.getsid(call["pid"]) == call["pid"]


async def test_the_default_gateway_starts_even_when_another_profile_is_chosen(machine):
    (machine.home / "active_profile").write_text("work\n")
    await machine.gateway().start()
    assert machine.calls("run")[0]["words"] == ["--profile", "default", "gateway", "run"]


@pytest.mark.parametrize("install", [install_unit, install_agent])
async def test_hermess_own_service_does_the_work_if_there_is_one(machine, home, install):
    install(home, machine.home)
    await machine.gateway().restart()
    assert [len(machine.calls(verb)) for verb in ("stop", "start", "run")] == [1, 1, 1]
    assert machine.listens()


async def test_the_service_of_another_home_is_not_used(machine, home):
    install_unit(home, home / "elsewhere")
    await machine.gateway().restart()
    assert not machine.calls("start") and not machine.calls("stop")


async def test_no_gateway_is_started_beside_a_service_that_refuses(machine, home):
    install_unit(home, machine.home)
    (machine.home / "fail").write_text("System gateway start requires root.")
    with pytest.raises(HermesError, match="requires root"):
        await machine.gateway().start()
    assert not machine.calls("run")


async def test_a_stop_that_fails_does_not_keep_the_gateway_down_later(machine, home):
    install_unit(home, machine.home)
    (machine.home / "fail").write_text("System gateway stop requires root.")
    with pytest.raises(HermesError, match="requires root"):
        await machine.gateway().stop()
    assert not machine.gateway().stopped


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("/v/bin/python3 /v/bin/hermes gateway run --replace", (None, ["gateway", "run"])),
        ("/v/Python -m hermes_cli.main -p work gateway", ("work", ["gateway"])),
        ("hermes gateway run --profile=gateway", ("gateway", ["gateway", "run"])),
        ("grep hermes gateway run", (None, [])),
        ("python chips-hermes gateway restart", (None, [])),
    ],
)
def test_only_hermess_own_command_lines_are_read_as_such(line, expected):
    assert processes.hermes_arguments(line.split()) == expected


def test_watching_a_running_gateway_does_not_load_psutil(machine):
    script = f"""
import asyncio, sys
from pathlib import Path
from chips_hermes.hermes.gateway import LocalGateway, Profile
url, home = {machine.profile.gateway!r}, Path({str(machine.home)!r})
asyncio.run(LocalGateway(Profile("default", url, url, "", "", home, home), home).ensure())
print("psutil" in sys.modules)
"""
    with socket.create_server(("127.0.0.1", machine.port)):
        assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
