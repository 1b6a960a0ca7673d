"""A Hermes home whose `hermes` is fake_hermes.py, for the tests of starting and stopping it."""

import contextlib
import json
import plistlib
import socket
import sys
from pathlib import Path

import psutil
import pytest

from chips_hermes.hermes import gateway as module
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.loopback import free_port


class Machine:
    def __init__(self, root):
        self.home = root / "my hermes"
        self.home.mkdir(parents=True)
        self.port = free_port()
        (self.home / ".env").write_text(f"API_SERVER_PORT={self.port}")
        self.program = root / "hermes"
        source = Path(__file__).with_name("fake_hermes.py").read_text()
        self.program.write_text(f"#!{sys.executable}\n{source}")
        self.program.chmod(0o700)
        url = f"http://127.0.0.1:{self.port}"
        self.profile = Profile("default", url, url, "k" * 32, ".env", self.home, self.home)
        self.state = root / "state"

    def gateway(self):
        return LocalGateway(self.profile, self.state)

    def calls(self, verb):
        file = self.home / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        return [call for call in map(json.loads, lines) if call["words"][-1] == verb]

    def running(self):
        found = []
        for call in self.calls("run"):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(call["pid"])
                found += [process] if str(self.program.parent) in str(process.cmdline()) else []
        return found

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def make_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_POLL", 0.02)
    made = []

    def make():
        made.append(Machine(tmp_path / str(len(made))))
        monkeypatch.setenv("HERMES_BIN", str(made[-1].program))
        return made[-1]

    yield make
    for machine in made:
        for process in machine.running():
            process.kill()


@pytest.fixture
def machine(make_machine):
    return make_machine()


def install_unit(user_home, hermes_home):
    unit = user_home / ".config/systemd/user/hermes-gateway.service"
    unit.parent.mkdir(parents=True)
    unit.write_text(f'[Service]\nEnvironment="HERMES_HOME={hermes_home}"\n')


def install_agent(user_home, hermes_home):
    agent = user_home / "Library/LaunchAgents/ai.hermes.gateway.plist"
    agent.parent.mkdir(parents=True)
    agent.write_bytes(plistlib.dumps({"EnvironmentVariables": {"HERMES_HOME": str(hermes_home)}}))
