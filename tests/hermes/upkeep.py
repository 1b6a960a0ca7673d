"""A stand-in for Hermes's source: a git repository with an installer, also served on loopback."""

import base64
import http.server
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.cli import main
from chips_hermes.hermes import dashboard
from chips_hermes.hermes import home as homes
from chips_hermes.hermes.install import installer
from chips_hermes.sandbox.loopback import free_port

SHARED_PLACES = [place for place in homes._USUAL_PLACES if place.startswith("/")]
PASSWORD = "hunter2-of-the-test"
INSTALLER = """#!/bin/bash
set -e
echo "Installer got: $*"
while [ $# -gt 0 ]; do
    case "$1" in --dir) folder=$2 ;; --commit) pin=$2 ;; esac
    shift
done
[ -d "$folder/.git" ] || git clone --quiet {repository} "$folder"
git -C "$folder" fetch --quiet origin
[ -z "$pin" ] || git -C "$folder" checkout --quiet "$pin"
mkdir -p ~/.local/bin
printf '#!/bin/sh\\nexec "%s" "%s/main.py" "$@"\\n' {python} "$folder" > ~/.local/bin/hermes
chmod +x ~/.local/bin/hermes
echo "Wrote the command."
while [ -e "$HERMES_HOME/slow install" ]; do sleep 0.02; done
[ ! -e "$folder/install fails" ] || {{ cat "$folder/install fails"; exit 7; }}
"""


class Upstream:
    """`/install.sh` is its installer, and `/private/` the repository behind a password."""

    def __init__(self, root):
        self.folder = root / "hermes source"
        self.pages = {}  # A path's status, headers and body, in place of a file.
        self.asked = []
        (self.folder / "scripts").mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        names = {"repository": str(self.folder), "python": sys.executable}
        script = INSTALLER.format(**{name: shlex.quote(text) for name, text in names.items()})
        self.pages["/install.sh"] = (200, {}, script.encode())
        program = Path(__file__).with_name("fake_checkout.py").read_text()
        self.commit({"scripts/install.sh": script, "main.py": program, "version": "1.0.0"})
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.installer = f"{self.url}/install.sh"
        self.private = f"{self.url}/private/.git"

    def with_password(self, password=PASSWORD):
        return self.private.replace("://", f"://me:{password}@")

    def git(self, *words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", "-C", self.folder, *who, *words], check=True, capture_output=True)

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=A change")
        self.git("update-server-info")

    def install(self, user_home, hermes_home):
        """Install it as a person had, and give its checkout."""
        script, folder = self.folder / "scripts/install.sh", hermes_home / "hermes-agent"
        env = {"PATH": os.environ["PATH"], "HOME": user_home, "HERMES_HOME": hermes_home}
        subprocess.run(["bash", script, "--dir", folder], env=env, check=True, capture_output=True)
        return folder

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, login):
        self.asked.append(path)
        if not path.startswith("/private/"):
            return self.pages.get(path, (404, {}, b""))
        if login != f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}":
            return 401, {"WWW-Authenticate": "Basic"}, b""
        file = self.folder / path.removeprefix("/private/").partition("?")[0]
        return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")

    def _handler(self):
        answer = self._answer

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = answer(self.path, self.headers["Authorization"])
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler


def path_without_hermes():
    return os.pathsep.join(it for it in os.get_exec_path() if not Path(it, "hermes").exists())


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """Also points every default of this process at the test's own: installer, port and Hermes."""
    upstream = Upstream(tmp_path)
    monkeypatch.setenv(installer.VARIABLE, upstream.installer)
    monkeypatch.setenv("PATH", path_without_hermes())
    monkeypatch.setenv("HERMES_BIN", "")  # Reading a config sets it, and this has that undone.
    monkeypatch.setattr(installer, "INSTALLER_URL", upstream.installer)
    monkeypatch.setattr(homes, "_USUAL_PLACES", ("~/.local/bin/hermes",))
    monkeypatch.setattr(dashboard, "DEFAULT_PORT", free_port())
    yield upstream
    dashboard.Dashboard(Paths.of().state).stop()
    upstream.close()


@pytest.fixture
def no_hermes():
    """Skips a test whose child process would find a Hermes outside its scratch HOME."""
    if any(Path(place).exists() for place in SHARED_PLACES):
        pytest.skip(f"needs a machine with no Hermes in {' or '.join(SHARED_PLACES)}")


@pytest.fixture
def checkout(upstream, home):
    return upstream.install(home, home / ".hermes")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and gives its exit status and all that it printed."""

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, "".join(capsys.readouterr())

    return run
