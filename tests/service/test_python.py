"""The service's copy, when the Python that it was made from is upgraded or removed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from chips_hermes.base.paths import APP, Paths
from chips_hermes.base.status import State
from chips_hermes.cli import logs
from chips_hermes.cli.checks.finding import Scene
from chips_hermes.cli.checks.service import login_service
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.waiting import until
from chips_hermes.service import copy, installed
from tests.service.supervisors import Systemd
from tests.service.test_upgrade import install, reports


class Homebrew:
    """Its layout, with this Python for each release."""

    def __init__(self, root):
        self.cellar, self.link = root / "Cellar/python@3", root / "opt/python@3"
        self.link.parent.mkdir()
        self._python = Path(sys._base_executable).resolve()

    def install(self, release):
        self.remove()
        python = self.cellar / release / "bin/python3"
        python.parent.mkdir(parents=True)
        python.symlink_to(self._python)
        (self.cellar / release / "lib").symlink_to(Path(sys.base_prefix, "lib"))
        self.link.symlink_to(self.cellar / release)
        return python

    def remove(self):
        for release in self.cellar.glob("*"):
            release.rename(self.cellar.with_name(f"removed-{release.name}"))
        self.link.unlink(missing_ok=True)


@pytest.fixture
def brew(tmp_path):
    return Homebrew(tmp_path)


@pytest.fixture
def made(brew, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "_base_executable", str(brew.install("3.0.1")))
    monkeypatch.setattr(copy, "_WAIT", 0.1)
    return copy.make(tmp_path)


@pytest.mark.slow
async def test_a_copy_outlasts_a_patch_release_and_waits_while_it_has_no_python(
    brew, made, use, tmp_path, capsys
):
    brew.install("3.0.2")
    assert subprocess.run([made.command, "--version"], capture_output=True).returncode == 0
    assert f"home = {brew.link}/bin\n" in (made.root / "pyvenv.cfg").read_text()

    use(Systemd)
    install(reports(State.OK))
    (installed.folder() / APP).unlink()
    (installed.folder() / APP).symlink_to(made.command)
    assert [each.level async for each in login_service(Scene(Paths.of()))] == ["ok"]

    brew.remove()
    done = subprocess.run([made.command, "status"], capture_output=True, text=True)
    assert done.returncode == 1 and "is gone" in done.stderr and "keep again" in done.stderr
    [finding] = [each async for each in login_service(Scene(Paths.of()))]
    assert finding.level == "fail" and "is gone" in finding.says

    service = Child([str(made.service), "--version"], os.environ, tmp_path, tmp_path / "journal")
    try:
        await until(lambda: "is gone" in service.output, "the service to say why it waits")
        logs.run(None, follow=False)
        assert "is gone" in capsys.readouterr().err and service.exit_code is None
        brew.install("3.0.3")
        assert await service.wait() == 0
    finally:
        service.close()
    assert service.output.count("is gone") == 1 and "is gone" not in made.output.read_text()

    # As when /usr/bin/python3 becomes the next minor version.
    [libraries] = made.root.glob("lib/python*")
    libraries.rename(libraries.with_name("python2.7"))
    assert not made.has_python()
