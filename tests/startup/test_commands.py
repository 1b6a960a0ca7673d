"""The command line, `status`, `logs`, `leave` and the log, with no bridge behind them."""

import json
import logging
import os
import subprocess
import sys

import pytest

from chips_hermes import __version__
from chips_hermes.base import lock, redact
from chips_hermes.base.status import AgentStatus, State, Status
from chips_hermes.cli import main
from chips_hermes.sandbox.bridge import installed_command
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import logfile

log = logging.getLogger("chips_hermes.test")


@pytest.fixture
def command(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(words)
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def logging_to_file(paths, monkeypatch):
    root = logging.getLogger()
    handlers, level = set(root.handlers), root.level
    monkeypatch.setattr(logfile, "LARGEST", 2000)
    logfile.to_file(paths.log)
    yield
    root.setLevel(level)
    for handler in [each for each in root.handlers if each not in handlers]:
        root.removeHandler(handler)
        handler.close()


def report(paths, state=State.OK, reason="", agents=()):
    Status(os.getpid(), 1e9, "1.0.0", state, reason, "http://chips.test", list(agents)).write(
        paths.status
    )


def test_the_version_is_printed(command):
    assert command("--version") == (0, f"chips-hermes {__version__}\n")


@pytest.mark.parametrize("words", [[], ["strat"], ["gateway"], ["keep", "--stop", "LINK"]])
def test_wrong_usage_exits_2(command, words):
    code, said = command(*words)
    assert (code, "usage:" in said) == (2, True)


def test_a_link_in_the_wrong_place_is_not_repeated(command):
    code, said = command("http://chips.test/j/chips_j_secret")
    assert (code, "secret" in said) == (2, False)


def test_the_config_may_be_named_before_or_after_the_command(command):
    before, after = command("--config", "a.json", "status"), command("status", "--config", "a.json")
    assert before == after != command("status")


@pytest.mark.parametrize("words", ["--help", "status"])
def test_the_quick_commands_load_no_heavy_library(words):
    program = "from chips_hermes.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, words], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "chips_hermes.cli.parser" in loaded
    assert not loaded & {"asyncio", "httpx", "pydantic", "websockets", "rich", "psutil"}


def test_status_shows_a_connected_bridge_and_an_agent_in_trouble(command, paths):
    with lock.hold(paths):
        report(paths, agents=[AgentStatus("Ada", "default", "http://h", State.OK)])
        code, said = command("status")
        assert code == 0
        assert f"process {os.getpid()}" in said
        assert "connected to http://chips.test" in said
        report(paths, agents=[AgentStatus("A\x1b[2J", "work", "http://h", State.BAD_KEY, "No.")])
        code, said = command("status")
        assert (code, "Agent    A [2J (work, http://h): No." in said) == (1, True)


def test_status_does_not_believe_the_report_of_a_bridge_that_has_ended(command, paths):
    report(paths)
    code, said = command("status", "--json")
    shown = json.loads(said)
    assert (code, shown["running"], shown["state"], shown["pid"]) == (1, False, "stopped", None)


def test_status_says_why_the_last_bridge_ended(command, paths):
    report(paths, State.BAD_KEY, "It was revoked.")
    assert "not running. It was revoked." in command("status")[1]


def test_status_names_a_damaged_state(command, paths):
    paths.state.mkdir(parents=True)
    paths.database.write_text("not a database" * 100)
    code, said = command("status")
    assert (code, "is damaged" in said) == (1, True)


def test_leave_changes_nothing_beside_a_running_bridge(command, paths):
    with lock.hold(paths):
        paths.key.touch()
        code, said = command("leave")
        assert (code, f"process {os.getpid()}" in said, paths.key.exists()) == (1, True, True)
    assert (command("leave")[0], paths.key.exists()) == (0, False)


@pytest.mark.usefixtures("logging_to_file")
def test_the_log_is_private_and_holds_no_key_and_no_forged_line(paths):
    redact.remember("a-key-of-hermes")
    log.error("One\n2030-01-01 INFO two\x1b", exc_info=ValueError("a-key-of-hermes"))
    first, *rest = paths.log.read_text().splitlines()
    assert first.endswith("ERROR One")
    assert rest == ["    2030-01-01 INFO two ", "    ValueError: [key]"]
    assert paths.log.stat().st_mode & 0o777 == 0o600


@pytest.mark.usefixtures("logging_to_file")
def test_the_log_rotates_and_logs_shows_its_end(command, paths):
    for number in range(500):
        log.info("line %d", number)
    assert len(list(paths.log.parent.iterdir())) == 1 + logfile.OLDER_FILES
    numbers = [int(line.split()[-1]) for line in command("logs")[1].splitlines()]
    assert numbers == list(range(numbers[0], 500))
    assert len(numbers) > len(paths.log.read_text().splitlines())


@pytest.mark.usefixtures("logging_to_file")
async def test_logs_follows_across_a_rotation(paths, tmp_path):
    log.info("first")
    child = Child([*installed_command(), "logs", "-f"], os.environ, tmp_path, tmp_path / "output")
    try:
        await until(lambda: "first" in child.output, "the first line")
        log.info("second")
        log.info("third %s", "x" * 1950)
        await until(lambda: "third" in child.output, "the line after the rotation")
    finally:
        child.close()
    assert [line.split()[3] for line in child.output.splitlines()] == ["first", "second", "third"]
    assert "second" not in paths.log.read_text()
