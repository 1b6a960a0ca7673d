"""The bridge's reading of Hermes's settings, held to the real Hermes's own loader."""

import json
import random
import subprocess
from dataclasses import astuple
from pathlib import Path

import pytest

from chips_hermes.hermes.profile import DEFAULT_PORT
from chips_hermes.hermes.settings import CurrentSettings
from chips_hermes.hermes.settings.api_server import readings
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.waiting import block_on

A, B = "a-first-key-0123456789", "a-second-key-0123456789"
ON = f"enabled: true, key: {A}, port: 9001, host: localhost"
EXTRA = f"enabled: true, extra: {{key: {A}, port: 9001}}"
SECTIONS = ["gateway.platforms.api_server", "platforms.api_server", "gateway.api_server"]


def home(env="", config="", **other):
    return {".env": env, "config.yaml": config, **other}


def managed(env="", config=""):
    return {"managed/.env": env, "managed/config.yaml": config}


HOMES = [
    home(),
    home(f"API_SERVER_KEY={A}"),
    home(f"API_SERVER_KEY={A}\nAPI_SERVER_ENABLED=false\nAPI_SERVER_PORT=9002"),
    home("API_SERVER_ENABLED=true\nAPI_SERVER_KEY=short"),
    home("API_SERVER_ENABLED=true\nAPI_SERVER_KEY=your_api_key_here"),
    home(f"export API_SERVER_KEY = '{A}'  # mine\r\nAPI_SERVER_HOST=0.0.0.0\r\n"),
    home(f"API_SERVER_KEY=“{A}”"),
    home(f"MINE={A}\nAPI_SERVER_KEY=${{MINE}}"),
    home(f"API_SERVER_KEY={A}".encode("utf-16")),
    home("", f"gateway: {{api_server: {{{ON}}}}}"),
    home("", f"gateway: {{api_server: {{{EXTRA}}}}}"),
    home("", f"gateway: {{api_server: {{key: {A}}}}}"),
    home("", f"gateway: {{platforms: {{api_server: {{{EXTRA}}}}}}}"),
    home("", f"platforms: {{api_server: {{{ON}}}}}"),
    home("", f"platforms: {{api_server: {{{EXTRA}}}}}"),
    home("", f"api_server: {{{ON}}}"),
    home("", f"API_SERVER_KEY: {A}\nAPI_SERVER_PORT: 9003"),
    home(f"API_SERVER_KEY={B}", f"gateway: {{api_server: {{{ON}}}}}"),
    home(f"API_SERVER_KEY={B}", "platforms: {api_server: {enabled: false}}"),
    home("API_SERVER_PORT=9002", f"platforms: {{api_server: {{{EXTRA}}}}}"),
    home(f"MINE={A}", "gateway: {api_server: {enabled: true, key: '${MINE}'}}"),
    home(f"MINE={A}", "gateway: {api_server: {enabled: yes, key: '${env:MINE}'}}"),
    home(
        **{"gateway.json": json.dumps({"platforms": {"api_server": {"extra": {"port": 9004}}}})},
        env=f"API_SERVER_KEY={A}",
    ),
    home(f"API_SERVER_KEY={A}", **managed(f"API_SERVER_KEY={B}", "terminal: {backend: ssh}")),
    home("", "approvals: {mode: off, timeout: 9}", **managed("", "approvals: {mode: manual}")),
    home("TERMINAL_ENV=docker"),
    home("TERMINAL_ENV=docker\nTERMINAL_DOCKER_VOLUMES='[\"/a:/a\"]'", "terminal: {timeout: 5}"),
    home("TERMINAL_ENV=docker", "terminal: {backend: local}"),
    home("TERMINAL_ENV=local", "terminal: {backend: docker, docker_volumes: ['/b:/b']}"),
    home("WHERE=ssh", "terminal: {backend: '${WHERE}'}"),
    home("", "TERMINAL_ENV: modal"),
    home("TERMINAL_CWD=/a", "terminal: {cwd: /b}"),
    home("TERMINAL_CWD=/a\nMESSAGING_CWD=/c", "terminal: {cwd: .}"),
    home("MESSAGING_CWD=/c"),
    home("", "terminal: {cwd: ~/work}"),
    home("HERMES_TIMEZONE=Asia/Tokyo"),
    home("HERMES_TIMEZONE=Asia/Tokyo", "timezone: Europe/Paris"),
    home("", "model: plain\napprovals: {mode: 'OFF', cron_mode: approve, timeout: '90'}"),
    home("", "model: {name: named, context_length: 64000}\napprovals: {mode: auto}"),
    home("", "model: {model: inner}\ncontext_length: 32000\napprovals: {mode: null}"),
    home("LONG=900", "approvals: {mode: on, cron_mode: off, timeout: '${LONG}'}"),
    home("", "approvals: {timeout: 90.5, cron_mode: 'yes'}"),
]


def mixed_home(chance):
    """A home with the API server's settings strewn over every place in which they can stand."""

    def some(number):
        fields = {"key": f"key-number-{number}-0123456789", "port": 9100 + number}
        return {name: value for name, value in fields.items() if chance.random() < 0.35}

    config = {}
    for number, section in enumerate([*SECTIONS, "api_server"]):
        if chance.random() < 0.6:
            block = config
            for name in section.split("."):
                block = block.setdefault(name, {})
            block |= some(number) | {"extra": some(number + 10)}
            if chance.random() < 0.5:
                block["enabled"] = chance.random() < 0.8
    env = some(20) | ({"enabled": "true"} if chance.random() < 0.3 else {})
    lines = (f"API_SERVER_{name.upper()}={value}\n" for name, value in env.items())
    return home("".join(lines), json.dumps(config))


HOMES += [mixed_home(random.Random(seed)) for seed in range(40)]


def both_readings(folder):
    def served(server):
        host = server.host.text if server.host else "127.0.0.1"
        port = int(server.port.text) if server.port else DEFAULT_PORT
        return [server.key.text, host, port] if server.serves else None

    settings = CurrentSettings(folder).get()
    terminals = (list(astuple(settings.terminal(top_level=older))) for older in (False, True))
    return list(zip(map(served, readings(folder)), terminals, strict=True))


@pytest.fixture(scope="module")
def loaded(tmp_path_factory, model, hermes_bin):
    """Each home's files, its folder, and what Hermes made of a copy. It rewrites what it reads."""
    python = Path(hermes_bin).resolve().with_name("python")
    if not python.exists():
        pytest.skip(f"needs Hermes's own Python beside {hermes_bin}")
    root = tmp_path_factory.mktemp("homes")
    for number, files in enumerate(HOMES):
        for name, content in files.items():
            for side in ("ours", "theirs"):
                path = root / side / str(number) / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
    scratch = ScratchHermes(root, model)
    script, report = Path(__file__).with_name("own_loader.py"), root / "report.json"
    theirs = [root / "theirs" / str(number) for number in range(len(HOMES))]
    env = scratch.env
    done = subprocess.run([python, "-I", script, report, *theirs], env=env, capture_output=True)
    block_on(scratch.close())
    assert done.returncode == 0, done.stderr[-3000:].decode()
    folders = (root / "ours" / str(number) for number in range(len(HOMES)))
    return env["HOME"], list(zip(HOMES, folders, json.loads(report.read_text()), strict=True))


def test_every_home_is_read_as_hermes_reads_it(loaded, monkeypatch):
    user, homes = loaded
    monkeypatch.setenv("HOME", user)
    # For each of the two readings, the homes on which it is not what this Hermes does.
    misread, differences = ([], []), []
    for files, folder, theirs in homes:
        monkeypatch.setenv("HERMES_MANAGED_DIR", str(folder / "managed"))
        expected = theirs["api_server"], theirs["terminal"]
        for wrong, found in zip(misread, both_readings(folder), strict=True):
            if found != expected:
                wrong.append((files, found, expected))
        found = meanings(CurrentSettings(folder).get(), theirs)
        differences += [(files, n, found[n], theirs[n]) for n in found if found[n] != theirs[n]]
    assert differences == []
    assert min(misread, key=len) == []
    assert max(misread, key=len), "The homes no longer tell the two readings apart."


def meanings(settings, theirs):
    found = {
        "timezone": settings.exported("HERMES_TIMEZONE"),
        "model": settings.model,
        "window": settings.window,
        "approval_mode": settings.approval_mode,
        "cron_approves": settings.approves("cron_mode"),
    }
    if theirs["terminal"][0] == "local":
        found["working_folder"] = str(settings.working_folder)
    # Where none is set, each release has a default of its own.
    if settings.approval_timeout is not None or theirs["approval_timeout"] not in (60, 300):
        found["approval_timeout"] = settings.approval_timeout
    return found
