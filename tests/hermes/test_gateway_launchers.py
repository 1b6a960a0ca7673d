"""Gateways that run as `python -I -c SCRIPT`, and how a new gateway's process is set up."""

import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from chips_hermes.errors import HermesError
from chips_hermes.hermes import command
from chips_hermes.hermes.gateway import launch
from chips_hermes.hermes.gateway.command_line import hermes_arguments
from chips_hermes.sandbox.waiting import until
from tests.hermes import launcher
from tests.hermes.machine import machine, make_machine
from tests.service.supervisors import Systemd, make_supervisor

__all__ = ["machine", "make_machine", "make_supervisor"]

RUN = ["gateway", "run"]
MINTED = launcher.SCRIPT.format(root="/h")
BY_MODULE = "runpy.run_module('hermes_cli.main', run_name='__main__', alter_sys=True)"


def again(argv, body):
    return f"import sys, runpy; sys.path.insert(0, '/h'); sys.argv = {argv!r}; {body}"


def use_launcher(machine, *, known):
    """Make `hermes` a launcher, with the installer's script or with one of another shape."""
    package = machine.program.with_name("hermes_cli")
    package.mkdir()
    machine.program.rename(package / "main.py")
    root = str(package.parent)
    other = f"import runpy; runpy.run_path({str(package / 'main.py')!r})"
    launcher.write(
        machine.program, sys.executable, launcher.SCRIPT.format(root=root) if known else other
    )


def by_hand(machine):
    return subprocess.Popen([machine.program, *RUN], env={"HERMES_HOME": str(machine.home)})


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["-I", "-c", MINTED, *RUN], (None, RUN)),
        (["-X", "utf8", "-I", "-c", MINTED, "-p", "work", *RUN, "--replace"], ("work", RUN)),
        (["-I", "-c", f"import os, sys, runpy; {BY_MODULE}", *RUN], (None, RUN)),
        (["-I", "-I", "-c", again(["-c", *RUN], f"exec({MINTED!r})")], (None, RUN)),
        (["-I", "-c", again(["/h/main.py", *RUN], BY_MODULE)], (None, RUN)),
        (["-I", "-c", again(["/v/hermes", *RUN], "runpy.run_path('/v/hermes')")], (None, RUN)),
        (["-I", "-c", again(["/v/other", *RUN], "runpy.run_path('/v/other')")], (None, [])),
        (["-I", "-c", MINTED, "dashboard"], (None, ["dashboard"])),
        (["-I", "-c", "import time", *RUN], (None, [])),
        (["-c", "wait_then_spawn()", "hermes", *RUN], (None, [])),
        (["-c"], (None, [])),
    ],
)
def test_an_inline_script_is_read_as_hermes_only_if_it_runs_hermes(words, expected):
    assert hermes_arguments(["/store/bin/python3", *words]) == expected


@pytest.mark.parametrize("known", [True, False])
async def test_a_launchers_gateway_is_started_restarted_and_stopped(machine, known):
    use_launcher(machine, known=known)
    gateway = machine.gateway()
    assert await gateway.start() and await gateway.running()
    [first] = machine.running()
    await gateway.restart()
    assert machine.running() != [first] and machine.listens()
    assert await gateway.stop() and not machine.running()


async def test_the_lock_proves_a_gateway_whose_launcher_is_of_an_unknown_shape(machine):
    use_launcher(machine, known=False)
    (machine.home / "locks").touch()
    process = by_hand(machine)
    await until(machine.listens, "the gateway")
    assert await machine.gateway().stop() and process.wait() is not None


async def test_a_launchers_gateway_that_has_no_lock_yet_is_not_doubled(machine):
    use_launcher(machine, known=True)
    (machine.home / "slow").touch()
    process = by_hand(machine)
    await until(machine.running, "the gateway's process")
    assert await machine.gateway().running()
    process.kill()
    process.wait()


@pytest.mark.parametrize("verb", ["stop", "restart"])
async def test_a_script_that_the_lock_names_but_that_does_not_hold_it_is_a_stranger(machine, verb):
    use_launcher(machine, known=False)
    process = by_hand(machine)
    await until(machine.listens, "the stranger")
    (machine.home / "gateway.lock").write_text(json.dumps({"pid": process.pid}))
    with pytest.raises(HermesError, match=f"pid {process.pid}.*left alone"):
        await getattr(machine.gateway(), verb)()
    assert process.poll() is None
    process.kill()
    process.wait()


async def test_a_script_that_only_reads_the_gateways_files_is_not_signalled(machine):
    (machine.home / "locks").touch()
    await machine.gateway().start()
    files = [machine.home / "gateway.lock", *machine.state.glob("gateway-*.log")]
    script = f"held = [open(f) for f in {list(map(str, files))}]; print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-I", "-c", script, *RUN], **pipes) as reader:
        reader.stdout.readline()
        assert await machine.gateway().stop()
        reader.communicate(b"\n")
    assert reader.returncode == 0


async def test_a_launcher_whose_python_is_gone_says_to_repair_hermes(machine):
    launcher.write(machine.program, machine.home / "python3", MINTED)
    with pytest.raises(HermesError, match=r"Could not run hermes: .*python3.*Repair"):
        await machine.gateway().start()


@pytest.fixture
def systemd(make_supervisor, home, monkeypatch):
    stand_in = make_supervisor(Systemd, home)
    for name, value in (stand_in.from_login | {"PATH": stand_in.path}).items():
        monkeypatch.setenv(name, value)
    return stand_in


@pytest.mark.parametrize("version", [252, 253, 257])
async def test_under_systemd_the_gateway_has_a_scope_and_does_not_think_itself_supervised(
    machine, systemd, version
):
    systemd.be_version(version)
    await machine.gateway().start()
    [call] = machine.calls("run")
    options = systemd.scope_of(call["pid"])
    assert options[-1].startswith("--unit=chips-hermes-gateway-")
    assert ("--property=OOMPolicy=continue" in options) == (version > 252)
    assert "INVOCATION_ID" not in call["env"] and os.getsid(call["pid"]) == call["pid"]


async def test_the_gateway_starts_where_no_scope_can_be_made(machine, systemd):
    (systemd.bin / "systemd-run").write_text("#!/bin/sh\nexit 1\n")
    assert await machine.gateway().start() and machine.listens()


async def test_the_real_systemd_run_takes_the_options_that_every_scope_has(
    machine, systemd, tmp_path
):
    tool = shutil.which("systemd-run", path="/usr/bin:/bin")
    if not tool:
        pytest.skip("needs systemd-run")
    await machine.gateway().start()
    options = systemd.scope_of(machine.calls("run")[0]["pid"])
    # With this last, it reads each option before it and then ends, having asked no manager.
    assert subprocess.run([tool, *options, "--version"], capture_output=True).returncode == 0
    assert subprocess.run([tool, "--scoop", "--version"], capture_output=True).returncode != 0


@pytest.mark.parametrize("given", [256, 5000])
async def test_the_gateway_may_open_at_least_as_many_files_as_the_service(machine, given):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < max(given, launch.OPEN_FILES):
        pytest.skip("this user may not open so many files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (given, hard))
    try:
        await machine.gateway().start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert machine.calls("run")[0]["open files"] == max(given, 4096)


async def test_a_gateway_can_be_given_another_environment_than_this_shells(machine, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "1")
    with command.inheriting(lambda: {"THERE": "1", "CHIPS_URL": "x"}):
        await machine.gateway().start()
    names = machine.calls("run")[0]["env"].keys()
    assert names & {"ONLY_HERE", "THERE", "CHIPS_URL"} == {"THERE"}
    assert "ONLY_HERE" in command.environment(machine.home)
