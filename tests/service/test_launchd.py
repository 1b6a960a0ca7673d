"""What macOS asks of a job, under the stand-in launchd."""

import json
import plistlib
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State
from chips_hermes.cli.checks.finding import Scene
from chips_hermes.cli.checks.service import login_service
from chips_hermes.errors import ServiceError
from chips_hermes.sandbox.waiting import until
from chips_hermes.service import installed, launchd
from tests.service.supervisors import Launchd, Systemd
from tests.service.test_files import AWKWARD
from tests.service.test_upgrade import install, reports

NODE = shutil.which("node")


def job_for(command):
    return plistlib.loads(launchd.Launchd().render(command, {}).encode())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def warnings():
    found = login_service(Scene(Paths.of()))
    return [finding.says async for finding in found if finding.level == "warn"]


def test_the_job_is_osascript_which_passes_on_each_path_as_it_was_given(use):
    use(Launchd)
    job = job_for(["/usr/bin/printf", "%s\\n", *AWKWARD])
    assert Path(job["ProgramArguments"][0]).name == "osascript"
    assert subprocess.check_output(job["ProgramArguments"], text=True).splitlines() == AWKWARD
    assert job["ProcessType"] == "Interactive"


@pytest.mark.skipif(not NODE, reason="needs Node")
def test_a_javascript_engine_reads_the_command_as_it_was_given(use):
    use(Launchd)
    script = job_for([*AWKWARD, "/🦉\u2028"])["ProgramArguments"][-1]
    bridge = "const ObjC = {import() {}}, $ = {system: console.log, exit() {}};"
    line = subprocess.check_output([NODE, "-e", bridge + script], text=True)
    assert shlex.split(line) == ["exec", *AWKWARD, "/🦉\u2028"]


async def test_without_a_working_osascript_the_job_runs_bare_and_doctor_says_the_cost(
    use, monkeypatch
):
    supervisor = use(Launchd)
    install(reports(State.OK))
    assert await warnings() == [] and installed.state().pid != supervisor.job_pid

    monkeypatch.setattr(shutil, "which", lambda *_, **__: "/usr/bin/false")
    install(reports(State.OK))
    assert installed.state().pid == supervisor.job_pid
    [warning] = await warnings()
    assert "other machines on this network" in warning


def test_removal_returns_only_once_the_bridge_under_osascript_has_ended(use, monkeypatch):
    monkeypatch.setattr(launchd, "_GRACE", 0)
    supervisor = use(Launchd)
    install(f"trap '' TERM; {reports(State.OK)}")
    bridge = psutil.Process(supervisor.pid)
    assert installed.remove() and has_ended(bridge)


async def test_a_bridge_does_not_outlive_a_job_that_is_killed(use):
    supervisor = use(Launchd)
    install(reports(State.OK))
    bridge = psutil.Process(supervisor.pid)
    supervisor.child.send(signal.SIGKILL)
    await until(lambda: has_ended(bridge) and supervisor.pid, "a new bridge in place of the old")


def test_a_bootstrap_that_fails_with_5_is_tried_again_and_no_other_is(use, monkeypatch):
    monkeypatch.setattr(launchd, "_PAUSE", 0)
    supervisor = use(Launchd)
    supervisor.hiccups = 2
    install(reports(State.OK))
    assert supervisor.pid and installed.remove()

    supervisor.calls.clear()
    supervisor.failing["bootstrap"] = 1, "Operation not permitted"
    with pytest.raises(ServiceError, match="not permitted"):
        install(reports(State.OK))
    assert [words[1] for words in supervisor.calls].count("bootstrap") == 1


@pytest.mark.parametrize("code", [3, 113, 125])
def test_each_code_for_not_loaded_is_taken_as_that(use, code):
    use(Launchd).not_loaded = code
    install(reports(State.OK))
    assert installed.remove() and installed.supervisor().pid() is None


@pytest.mark.parametrize(
    ("kind", "folder", "warned"),
    [
        (Launchd, "Documents/agents", True),
        (Launchd, "downloads", True),
        (Launchd, "link/agents", True),
        (Launchd, "Library/Mobile Documents/agents", True),
        (Launchd, "Documents-old", False),
        (Systemd, "Documents/agents", False),
    ],
)
async def test_doctor_names_a_folder_that_macos_keeps_from_a_service(
    use, home, kind, folder, warned
):
    use(kind)
    (home / "link").symlink_to(home / "Desktop")
    Paths.of().config.parent.mkdir()
    Paths.of().config.write_text(json.dumps({"folders": str(home / folder)}))
    install(reports(State.OK))
    assert ["macOS may keep" in says for says in await warnings()] == [True] * warned
