"""The unit and the plist, as their own readers understand them."""

import os
import plistlib
import re
import shutil
import subprocess

import pytest

from chips_hermes.errors import ServiceError
from chips_hermes.service.launchd import Launchd
from chips_hermes.service.supervisor import Whose
from chips_hermes.service.systemd import Systemd

AWKWARD = ["/plain", "/My Files/100%h & <é>", '/it\'s "q" \\ ;', "/$HOME/${x}/`id`"]


@pytest.mark.parametrize("path", AWKWARD)
def test_systemd_accepts_the_unit_and_reads_each_path_as_it_was_given(path, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    unit = tmp_path / Systemd().file.name
    unit.write_text(Systemd().render([f"{path}/service", "--config", path], {"HERMES_HOME": path}))

    def verify(level):
        env = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        words = ["systemd-analyze", "verify", "--user", "--man=no", "--generators=no", str(unit)]
        return subprocess.run(words, env=env, capture_output=True, text=True)

    quiet = verify("warning")
    assert quiet.returncode == 0 and unit.name not in quiet.stderr, quiet.stderr
    understood = verify("debug").stdout  # At this level it prints the unit as it parsed it.
    assert re.findall(r"Environment: (.*)", understood) == [f"HERMES_HOME={path}"]
    [line] = re.findall(r"Command Line: (.*)", understood)
    words = [
        re.sub(r"\\(.)", r"\1", a) or b for a, b in re.findall(r'"((?:\\.|[^"])*)"|(\S+)', line)
    ]
    doubled = path.replace("$", "$$")  # systemd halves these as it starts the command.
    assert words == ["/bin/sh", f"{doubled}/service", "--config", doubled]


@pytest.mark.parametrize("path", AWKWARD)
def test_the_plist_holds_each_path_as_it_was_given(path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)  # As with no osascript.
    job = plistlib.loads(Launchd().render([path, "start"], {"HERMES_HOME": path}).encode())
    assert job["ProgramArguments"] == [path, "start"]
    assert job["EnvironmentVariables"] == {"HERMES_HOME": path}


@pytest.mark.parametrize("kind", [Systemd, Launchd])
@pytest.mark.parametrize("path", ["/a\nExecStartPre=/bin/false", "/caf\udce9"])
def test_a_path_that_a_service_file_cannot_hold_is_refused(kind, path):
    with pytest.raises(ServiceError, match="Rename it"):
        kind().render(["/service"], {"HERMES_HOME": path})


@pytest.mark.parametrize("kind", [Systemd, Launchd])
def test_the_marks_in_a_file_tell_whose_it_is(kind):
    system = kind()
    assert system.whose() is None
    system.file.parent.mkdir(parents=True)
    for text, whose in [
        (system.render(["/service"], {}), Whose.OURS),
        ("# Written by a Chips harness's keep\nExecStart=node main.js", Whose.NODE),
        ("ExecStart=chips-hermes start --service", Whose.USER),
    ]:
        system.file.write_text(text)
        assert system.whose() is whose
