"""`hermes dashboard`, on a stand-in checkout. e2e/machine/test_upkeep.py has the real one."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile

import httpx
import psutil
import pytest

from chips_hermes.base.paths import Paths, write_private
from chips_hermes.errors import HermesError
from chips_hermes.hermes import dashboard as module
from chips_hermes.hermes.gateway import processes
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until
from tests.hermes.upkeep import checkout, cli, upstream

__all__ = ["checkout", "cli", "upstream"]

START, STOP = ("hermes", "dashboard", "start"), ("hermes", "dashboard", "stop")


@pytest.fixture
def dashboard(checkout):
    return module.Dashboard(Paths.of().state)


def family(dashboard, checkout):
    helper = int((checkout.parent / "helper").read_text())
    return [psutil.Process(dashboard.pid), psutil.Process(helper)]


def test_it_starts_once_with_a_warning_and_remembers_its_port(cli, dashboard, checkout):
    port = free_port()
    code, said = cli(*START, "--port", port)
    assert code == 0 and f"is at http://127.0.0.1:{port}/" in said and "any user of this" in said
    assert httpx.get(dashboard.url).status_code == 200
    first = family(dashboard, checkout)
    assert {os.getpgid(process.pid) for process in first} == {dashboard.pid}
    assert "running already" in cli(*START)[1] and dashboard.pid == first[0].pid

    assert f":{(other := free_port())}/" in cli(*START, "--port", other)[1]
    assert not any(map(processes.alive, first))
    assert cli(*STOP) == (0, "Hermes's dashboard has stopped.\n")
    assert "No dashboard" in cli(*STOP)[1]
    assert f"is at http://127.0.0.1:{other}/" in cli(*START)[1]
    assert "--stop" not in (checkout.parent / "calls").read_text()


def test_a_stranger_on_the_port_is_named_and_nothing_changes(cli, dashboard):
    cli(*START, "--port", ours := free_port())
    with socket.create_server(("127.0.0.1", port := free_port())):
        code, said = cli(*START, "--port", port)
    assert code == 1 and f"(pid {os.getpid()}," in said and "--port N" in said
    assert (dashboard.phase(), dashboard.port) == ("running", ours)


def test_a_recorded_pid_that_is_now_anothers_is_left_alone(cli, dashboard):
    command = [sys.executable, "-ISc", "input()", "hermes", "dashboard"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as other:
        record = json.dumps({"port": free_port(), "pid": other.pid})
        write_private(Paths.of().state / "dashboard.json", record)
        assert "No dashboard" in cli(*STOP)[1] and cli(*START)[0] == 0
        other.communicate(b"\n")
    assert other.returncode == 0


@pytest.mark.parametrize("record", ["", "[]", '{"port": 1e999, "pid": "x"}', '{"port": 5}'])
def test_a_damaged_record_reads_as_none(dashboard, record):
    write_private(Paths.of().state / "dashboard.json", record)
    assert (dashboard.phase(), dashboard.port) == ("stopped", module.DEFAULT_PORT)


@pytest.mark.parametrize("port", [0, 80, 65536])
def test_a_port_out_of_range_is_refused(cli, dashboard, port):
    code, said = cli(*START, "--port", port)
    assert code == 1 and "from 1024 to 65535" in said


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"status": "404"}, "without its dashboard's pages"),
        ({"dashboard fails": "NameError", "hermes_cli/x": ""}, "without its dashboard's pages"),
        ({"dashboard fails": "npm is missing"}, "ended as it started. It said: npm is missing"),
        ({"status": "500"}, "answered 500"),
    ],
)
def test_one_that_does_not_work_says_why_and_is_not_left_running(
    cli, dashboard, checkout, files, cause
):
    for name, text in files.items():
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text(text)
    code, said = cli(*START)
    assert code == 1 and cause in said
    assert dashboard.members() == []


def test_what_outlives_it_or_ignores_sigterm_is_ended_too(cli, dashboard, checkout, monkeypatch):
    monkeypatch.setattr(module, "GRACE", 0.5)
    (checkout / "stubborn").write_text("yes")
    cli(*START)
    leader, helper = family(dashboard, checkout)
    leader.kill()
    asyncio.run(until(lambda: dashboard.phase() == "stopped", "its end"))
    assert cli(*START)[0] == 0
    assert not processes.alive(helper)


async def test_it_can_be_stopped_while_it_starts(dashboard, checkout):
    (checkout.parent / "slow dashboard").touch()
    starting = asyncio.create_task(dashboard.start(checkout.parent))
    await until(lambda: dashboard.phase() == "starting", "its process")
    assert dashboard.stop()
    with pytest.raises(HermesError, match="was stopped while it started"):
        await starting


def test_a_purge_ends_it_and_leaves_none_of_its_files(
    cli, dashboard, checkout, tmp_path, monkeypatch
):
    cli(*START)
    running = family(dashboard, checkout)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    code, said = cli("leave", "--purge", "--yes")
    assert code == 0 and f"Hermes's dashboard, at http://127.0.0.1:{module.DEFAULT_PORT}/" in said
    assert not any(map(processes.alive, running))
    assert not Paths.of().state.exists() and checkout.exists()
