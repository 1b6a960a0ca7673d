"""Stand-ins for launchd and systemd. Each records its calls, and really runs the service.

They take the command, the environment, and what to do when it ends from the installed file, as
the real ones do. Their tools are scripts in `bin`, which must come first on PATH.
"""

import json
import os
import plistlib
import re
import shlex
import signal
import socketserver
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from chips_hermes.sandbox.child import Child

LABEL = "chat.chips.hermes"
UNIT = f"{LABEL}.service"
_TOOL = """import json, socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as line:
    line.sendall(json.dumps(sys.argv[2:]).encode() + b"\\n")
    code, text = json.loads(line.makefile().read())
print(text, file=sys.stderr if code and "is-active" not in sys.argv else sys.stdout)
sys.exit(code)
"""


@dataclass
class Job:
    command: list[str]
    environment: dict[str, str]
    comes_back: bool
    at_login: bool


class StandIn:
    """`failing` maps a word of a call to the exit code and the words that it then gets."""

    def __init__(self, folder, home):
        self.folder, self.home, self.bin = folder, home, folder / "bin"
        self.calls, self.failing, self.from_login = [], {}, {}
        self.others = {}  # The state of other services, by launchd's target or (manager, unit).
        self.job, self.child, self._children = None, None, []
        self._lock = threading.RLock()
        stand_in = self

        class Call(socketserver.StreamRequestHandler):
            def handle(self):
                answer = stand_in._called(json.loads(self.rfile.readline()))
                self.wfile.write(json.dumps(answer).encode())

        class Server(socketserver.TCPServer):
            def service_actions(self):
                stand_in._bring_back()

        self._server = Server(("127.0.0.1", 0), Call)
        threading.Thread(target=self._server.serve_forever, args=[0.2], daemon=True).start()
        self.bin.mkdir()
        for tool in self.tools:
            words = [sys.executable, "-ISc", _TOOL, str(self._server.server_address[1]), tool]
            (self.bin / tool).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (self.bin / tool).chmod(0o700)
        self.path = f"{self.bin}:/usr/bin:/bin"

    def add_program(self, tool, source, *words):
        """A tool that runs a command itself, and so cannot be a call to this stand-in."""
        run = [sys.executable, "-IS", str(Path(__file__).with_name(source)), *words]
        (self.bin / tool).write_text(f'#!/bin/sh\nexec {shlex.join(run)} "$@"\n')
        (self.bin / tool).chmod(0o700)

    @property
    def job_pid(self):
        child = self.child
        return child.pid if child and child.exit_code is None else None

    @property
    def pid(self):
        """Of the service's own command, which is the job's child where the job is osascript."""
        pid, job = self.job_pid, self.job
        if not (pid and job and job.command[0].endswith("/osascript")):
            return pid
        with suppress(psutil.Error):
            return next((child.pid for child in psutil.Process(pid).children()), None)
        return None

    def signal(self, number):
        with self._lock:
            if self.pid == self.job_pid:
                self.child.send(number)
            else:
                os.kill(self.pid, number)

    def log_in_again(self):
        with self._lock:
            self._stop()
            self.job = self._read() if self.file.exists() else None
            if self.job and self.job.at_login:
                self._start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for child in self._children:
            child.close()

    def _called(self, words):
        with self._lock:
            self.calls.append(words)
            failure = next((self.failing[word] for word in words if word in self.failing), None)
            return failure or self._answer(words)

    def _start(self):
        environment = {"PATH": "/usr/bin:/bin"} | self.from_login | self.job.environment
        self.child = Child(self.job.command, environment, self.folder, self.folder / "journal")
        self._children.append(self.child)

    def _bring_back(self):
        with self._lock:
            if self.child and not self.job_pid and self.job.comes_back:
                self._sweep(self.child)
                self._start()

    def _stop(self):
        child, self.child = self.child, None
        if child:
            child.send(signal.SIGTERM)
            while child.exit_code is None:
                threading.Event().wait(0.02)
            self._sweep(child)


class Systemd(StandIn):
    tools = ("systemctl", "loginctl")
    lingering = True

    def __init__(self, folder, home):
        super().__init__(folder, home)
        self.from_login = {"XDG_RUNTIME_DIR": str(folder)}
        self.add_program("systemd-run", "fake_systemd_run.py", str(folder))
        self.be_version(252)

    def be_version(self, version):
        (self.folder / "version").write_text(str(version))

    def scope_of(self, pid):
        """The options that systemd-run was given for this process, if it ran it."""
        file = self.folder / "scopes"
        scopes = map(json.loads, file.read_text().splitlines() if file.exists() else [])
        return next((scope["options"] for scope in scopes if scope["pid"] == pid), None)

    @property
    def file(self):
        return self.home / ".config/systemd/user" / UNIT

    @property
    def _wanted(self):
        return self.file.parent / "default.target.wants" / UNIT

    def _read(self):
        def words(text):
            assert "%" not in text.replace("%%", ""), "systemd would expand this"
            return shlex.split(text.replace("%%", "%"))

        lines = re.findall(r"^(\w+)=(.*)$", self.file.read_text(), re.MULTILINE)
        unit = dict(lines)
        self._spares_others = unit.get("KillMode") == "process"
        pairs = [words(text)[0].split("=", 1) for name, text in lines if name == "Environment"]
        command = [word.replace("$$", "$") for word in words(unit["ExecStart"])]
        at_login = unit.get("WantedBy") == "default.target" and self._wanted.is_symlink()
        return Job(command, dict(pairs), unit.get("Restart") == "always", at_login)

    def _sweep(self, child):
        if not self._spares_others:
            child.close()  # The whole control group.

    def _answer(self, words):
        match words:
            case ["loginctl", "show-user", _, "--property=Linger", "--value"]:
                return 0, "yes" if self.lingering else "no"
            case ["systemctl", "--user", "show", "--property=Version"]:
                return 0, "Version=252"
            case ["systemctl", "--user", "daemon-reload"]:
                self.job = self._read() if self.file.exists() else None
                return 0, ""
            case ["systemctl", "--user" | "--system" as manager, "is-active", unit] if unit != UNIT:
                state = self.others.get((manager, unit), "inactive")
                return (0 if state == "active" else 3), state
            case ["systemctl", "--user", *verb, unit] if unit == UNIT:
                return self._on_unit(" ".join(verb))
        return 1, f"Unknown command {words}"

    def _on_unit(self, verb):
        if verb == "show --property=MainPID --value":
            return 0, str(self.pid or 0)
        if self.job is None:
            return 5, f"Unit {UNIT} not loaded."
        if verb in ("enable", "disable"):
            self._wanted.unlink(missing_ok=True)
        if verb == "enable":
            self._wanted.parent.mkdir(exist_ok=True)
            self._wanted.symlink_to(self.file)
        if verb in ("stop", "restart"):
            self._stop()
        if verb == "restart":
            self._start()
        return (0, "") if verb in ("enable", "disable", "stop", "restart") else (1, verb)


class Launchd(StandIn):
    tools = ("launchctl",)
    _ending = 0  # How many more calls find the job still loaded after `bootout`.
    not_loaded = 113  # Or 3 or 125, on other releases of macOS.
    hiccups = 0  # How many more times `bootstrap` fails for no lasting reason.

    def __init__(self, folder, home):
        super().__init__(folder, home)
        self.add_program("osascript", "fake_osascript.py")

    @property
    def file(self):
        return self.home / "Library/LaunchAgents" / f"{LABEL}.plist"

    def _read(self):
        job = plistlib.loads(self.file.read_bytes())
        assert job["Label"] == LABEL
        self._spares_others = job.get("AbandonProcessGroup")
        always = job.get("KeepAlive") is True
        at_login = job.get("RunAtLoad") is True
        return Job(job["ProgramArguments"], job["EnvironmentVariables"], always, at_login)

    def _sweep(self, child):
        if not self._spares_others:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGTERM)

    def _answer(self, words):
        domain = f"gui/{os.getuid()}"
        loaded = self.job or self._ending
        self._ending = max(0, self._ending - 1)
        if words[1:] in (["print", domain], ["enable", f"{domain}/{LABEL}"]):
            return 0, ""
        if words[1:] == ["bootstrap", domain, str(self.file)]:
            self.hiccups -= 1
            if loaded or self.hiccups >= 0:
                return 5, "Bootstrap failed: 5: Input/output error"
            self.job = self._read()
            self._start()
            return 0, ""
        if words[1] == "print" and words[2] in self.others:
            return 0, f"{words[2]} = {{\n}}"
        if words[2:] != [f"{domain}/{LABEL}"] or not loaded:
            return self.not_loaded, f'Could not find service "{LABEL}" in domain'
        if words[1] == "bootout":
            self._stop()
            self.job, self._ending = None, 2
            return 0, ""
        lines = f"\tprogram = {self.job.command[0]}\n" if self.job else ""
        lines += f"\tpid = {self.job_pid}\n" if self.job_pid else ""
        return (0, f"{domain}/{LABEL} = {{\n{lines}}}") if words[1] == "print" else (1, "Usage")


@pytest.fixture
def make_supervisor(tmp_path_factory):
    """`make_supervisor(Systemd, home)`."""
    made = []

    def make(kind, home):
        if kind is Systemd and sys.platform == "darwin":
            pytest.skip("on a Mac, keep always uses launchd")
        made.append(kind(tmp_path_factory.mktemp("supervisor"), home))
        return made[-1]

    yield make
    for each in made:
        each.close()
