"""What `doctor` and `leave` make of the login service, with a script in place of systemctl."""

import sys

import pytest

from chips_hermes.cli import leave
from chips_hermes.cli.checks.finding import Scene
from chips_hermes.cli.checks.service import login_service
from chips_hermes.service import installed
from chips_hermes.service.supervisor import MARK, OUR_MARK

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="writes a systemd unit")
OURS = f"{MARK}\n{OUR_MARK}"


@pytest.fixture
def install(programs, paths):
    def install(marks, pid=0, lingers="yes", config=paths.config):
        programs("systemctl", f"echo {pid}")
        programs("loginctl", f"echo {lingers}")
        unit = installed.supervisor().file
        for folder in (unit.parent, installed.folder()):
            folder.mkdir(parents=True)
        unit.write_text(marks)
        (installed.folder() / "config").symlink_to(config)
        return unit

    return install


@pytest.mark.parametrize(
    ("service", "level", "says"),
    [
        ((OURS, 77), "ok", "as process 77"),
        ((OURS, 0), "fail", "not running"),
        ((OURS, 77, "no"), "warn", "when you log out"),
        ((OURS, 77, "yes", "/other.json"), "warn", "another config"),
        ((MARK, 77), "fail", "the Node bridge's"),
        (("[Service]", 77), "warn", "not written by keep"),
    ],
)
async def test_doctor_tells_whose_the_service_is_and_how(install, paths, service, level, says):
    install(*service)
    [finding] = [each async for each in login_service(Scene(paths))]
    assert (finding.level, says in finding.says) == (level, True)


@pytest.mark.parametrize(
    ("service", "stays"),
    [((OURS,), False), ((OURS, 0, "yes", "/other.json"), True), ((MARK,), True)],
)
def test_leave_removes_only_this_configs_service(install, service, stays):
    unit = install(*service)
    leave.run(None)
    assert unit.exists() == stays
