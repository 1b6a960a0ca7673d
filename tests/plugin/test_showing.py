"""Striking secrets never hides a word that the shell would run."""

import os
import random
import re
import shutil
import subprocess

import pytest

from chips_hermes.hermes_plugin import host, showing

BASH = shutil.which("bash")
ENV, XARGS = shutil.which("env"), shutil.which("xargs")
KEY = "sk-proj-" + "Ab1" * 14
# The last two are named as keys are, and the last is as long as a line of a private key.
PROGRAMS = ["rm", "deploy", "s3cmd", "ghp_" + "a1" * 12, "Ab1" * 15]
NAMES = ["API_KEY", "TOKEN", "db_password"]
VALUES = ["", "''", '""', "hunter2", KEY, "Bearer", "x:", "'a b'", "Authorization:", "a=", "{P}"]
FORMS = [
    "{P} notes",
    "./bin/{P} notes",
    "{N}={V} {C}",
    "{N}={V}\t{N}={V} {C}",
    "{N}={V}\\\n {C}",
    "export {N}={V};{C}",
    "{N}={V}&&{C}",
    "{N}={V}|{C}",
    "{N}={V}\n{C}",
    "{N}=$({C})",
    "{N}=`{P}`",
    '{N}="x$({C})y"',
    "{N}={P}; ${N} notes",
    "{N}=bin/{P}; ${{{N}}} notes",
    "{N}='{P} notes'; eval \"${N}\"",
    "echo 'Authorization: Bearer' && {C}",
    "echo Authorization: Bearer\n{C}",
    'echo "\\"password\\": \\"$({P})\\""',
    "echo https://me:$({P})@example.org",
    "echo -----BEGIN PRIVATE KEY-----\n{P}\necho -----END PRIVATE KEY-----",
    "if {N}={V} {P}; then {C}; fi",
    "{{ {C}; }}",
    "({C} )",
    "eval '{N}= {P}'",
    ENV + " {N}={V} {P}",
    "echo a | " + XARGS + " {P}",
]


@pytest.fixture(autouse=True)
def _hermes_masks_every_word(monkeypatch):
    """The promise must not rest on what one release of Hermes takes for a secret."""
    monkeypatch.setattr(host, "without_secrets", lambda text: "***")


@pytest.fixture
def ran_by(tmp_path, monkeypatch):
    """Runs a command in a real shell, whose programs only note that they were run."""
    (tmp_path / "bin").mkdir()
    for name in PROGRAMS:
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {name} >> {tmp_path}/ran\n")
        (tmp_path / "bin" / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def run(command):
        (tmp_path / "ran").write_text("")
        shell = [BASH, "--norc", "-c", command]
        subprocess.run(shell, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
        return set((tmp_path / "ran").read_text().split())

    return run


def make_command(dice, programs, depth=0):
    form = dice.choice(FORMS if depth < 3 else FORMS[:2])
    program = dice.choice(programs)
    inner = make_command(dice, programs, depth + 1) if "{C}" in form else ""
    return form.format(P=program, N=dice.choice(NAMES), V=dice.choice(VALUES), C=inner).replace(
        "{P}", program
    )


@pytest.mark.skipif(not BASH, reason="needs bash")
@pytest.mark.parametrize("on_hermess_path", [True, False])
def test_every_program_that_the_shell_runs_is_shown(ran_by, monkeypatch, on_hermess_path):
    """The terminal's PATH may not be the gateway's. Then only a key's shape can pass for a key."""
    dice, runs, struck = random.Random(11), 0, 0
    for _ in range(300):
        command = make_command(dice, PROGRAMS if on_hermess_path else PROGRAMS[:3])
        ran = ran_by(command)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", os.environ["PATH"] if on_hermess_path else "/nowhere")
            shown = showing.command(command)
        assert ran <= set(re.findall(r"[\w-]+", shown)), (command, shown)
        runs, struck = runs + bool(ran), struck + (shown != command)
    assert runs > 250
    assert struck > 50


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("API_KEY= rm notes.txt", "API_KEY= rm notes.txt"),
        ("export API_KEY=abc123;./deploy.sh", "export API_KEY=***;./deploy.sh"),
        ("PGPASSWORD='hunter2' psql", "PGPASSWORD='***' psql"),
        (f'K={KEY}; tool -H "Bearer $K"', 'K=***; tool -H "Bearer $K"'),
        (f"tool -H 'Authorization: Bearer {KEY}'", "tool -H 'Authorization: Bearer ***'"),
        ("""tool -d '{"password": "hunter2"}'""", """tool -d '{"password": "***"}'"""),
        ("tool postgres://me:hunter2@db", "tool postgres://me:***@db"),
        (f"{KEY} notes", f"{KEY} notes"),
        ("api_key=os.system('wipe')", "api_key=os.system('wipe')"),
        (f"PRIVATE KEY-----\n{'Zz9' * 20}\n{'Yy8' * 20}\nx", "PRIVATE KEY-----\n[private key]\nx"),
    ],
)
def test_a_secret_is_struck_where_it_is_only_data(command, shown):
    assert showing.command(command) == shown
