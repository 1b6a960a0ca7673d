"""Installing and removing, under the stand-in supervisors, with a script for a bridge."""

import json
import shlex
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest

from chips_hermes.base import probation
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State, Status
from chips_hermes.errors import ServiceError
from chips_hermes.service import installed, systemd, upgrade
from chips_hermes.service.copy import Copy, copies
from chips_hermes.store import backups
from chips_hermes.store.database import Database
from chips_hermes.store.migrations import FORMAT
from tests.service.supervisors import Launchd, Systemd

CHECKOUT = Path(__file__).parents[2]
MIGRATES = """
import os, pathlib, sys
sys.path.insert(0, sys.argv[1])
from chips_hermes.base import probation
from chips_hermes.store.database import Database
path = pathlib.Path(sys.argv[2])
db = Database(path)
path.with_name("seen").write_text(f"on probation: {probation.is_imposed(path.parent)}")
os._exit(0)  # As a crash does, this leaves SQLite's log behind.
"""


def reports(state, reason="", pid="$$"):
    fields = json.dumps(asdict(Status("PID", 2**40, "1", state, reason)))
    before, after = map(shlex.quote, fields.split('"PID"'))
    return f"echo {before}{pid}{after} >{shlex.quote(str(Paths.of().status))}; exec sleep 600"


def install(script, secrets=None):
    system = installed.supervisor()
    with installed.exclusively():
        copy = Copy(Path(tempfile.mkdtemp(prefix="copy-", dir=installed.folder())))
        copy.service.parent.mkdir()
        copy.service.write_text(f"#!/bin/sh\nexec >{shlex.quote(str(copy.output))}\n{script}\n")
        copy.service.chmod(0o700)
        site = copy.root / "lib" / "python" / "site-packages"
        site.mkdir(parents=True)
        (site / "chips_hermes").symlink_to(CHECKOUT / "chips_hermes")
        try:
            upgrade.install(system, upgrade.Definition(copy, Paths.of(), {}, secrets or {}))
        finally:
            upgrade.discard(system, copy)
    return copy


@pytest.fixture
def old_state():
    path = Paths.of().database
    path.parent.mkdir(parents=True)
    return Path(shutil.copy(CHECKOUT / "tests" / "store" / "format-1.db", path))


def migrates_and(script):
    words = [sys.executable, "-c", MIGRATES, str(CHECKOUT), str(Paths.of().database)]
    return f"{shlex.join(words)}\n{script}"


def contents(path):
    with closing(sqlite3.connect(path)) as state:
        return state.execute("PRAGMA user_version").fetchone()[0], list(state.iterdump())


def files_in(home):
    return [path for path in home.rglob("*") if path.is_symlink() or path.is_file()]


def test_an_upgrade_replaces_the_running_copy_and_removal_leaves_only_the_state(supervisor, home):
    install(reports(State.OK))
    first = supervisor.pid
    copy = install(reports(State.OK), {"API_SERVER_KEY": "hush-hush"})
    assert supervisor.pid not in (None, first) and copies(installed.folder()) == [copy]
    assert "hush-hush" not in supervisor.file.read_text()
    state = installed.state()
    assert (state.whose, state.pid, state.config) == ("ours", supervisor.pid, Paths.of().config)

    assert installed.remove()
    assert supervisor.pid is None and files_in(home) == [Paths.of().status]
    assert not installed.remove()


def test_launchd_is_given_the_new_job_only_once_the_old_one_is_gone(use):
    launchd = use(Launchd)
    install(reports(State.OK))
    launchd.calls.clear()
    install(reports(State.OK))
    verbs = [words[1] for words in launchd.calls]
    assert verbs[:7] == ["print", "bootout", "print", "print", "print", "enable", "bootstrap"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (lambda: "echo No module named httpx; exit 1", "ended as it started.*No module named"),
        (lambda: reports(State.BROKEN, "The state is newer."), "cannot run: The state is newer"),
    ],
)
def test_an_upgrade_that_does_not_run_puts_the_old_service_back(supervisor, script, said):
    old = install(reports(State.OK), {"API_SERVER_KEY": "old"})
    text = supervisor.file.read_text()
    with pytest.raises(ServiceError, match=f"{said}.*from before was put back"):
        install(script(), {"API_SERVER_KEY": "new"})
    assert supervisor.file.read_text() == text and copies(installed.folder()) == [old]
    assert str(old.service) in " ".join(supervisor.job.command) and supervisor.job_pid
    assert "old" in installed.kept_variables(Paths.of().config).read_text()


@pytest.mark.parametrize("had_a_service", [True, False])
def test_a_state_that_was_migrated_by_a_copy_that_does_not_run_is_put_back(
    supervisor, old_state, had_a_service
):
    before = contents(old_state)
    if had_a_service:
        install(reports(State.OK))
    with pytest.raises(ServiceError, match="was put back" if had_a_service else "removed again"):
        install(migrates_and(reports(State.BROKEN, "It is at fault.")))
    assert old_state.with_name("seen").read_text() == "on probation: True"
    assert contents(old_state) == before and not backups.made(old_state)
    assert bool(supervisor.job_pid) == had_a_service and not probation.is_imposed(old_state.parent)


def test_a_copy_that_runs_keeps_the_state_that_it_migrated_and_may_then_act(use, old_state):
    use(Launchd)
    install(migrates_and(reports(State.OK)))
    assert old_state.with_name("seen").read_text() == "on probation: True"
    assert contents(old_state)[0] == FORMAT and not probation.is_imposed(old_state.parent)


def test_the_backup_from_an_earlier_upgrade_is_never_put_back(use, old_state):
    use(Launchd)
    install(reports(State.OK))
    Database(old_state).close()
    before = contents(old_state)
    with pytest.raises(ServiceError, match="was put back"):
        install(migrates_and(reports(State.BROKEN, "It is at fault.")))
    assert contents(old_state) == before and backups.made(old_state)


@pytest.mark.parametrize(
    ("code", "said"), [(5, "from before was put back"), (1, "Putting things back failed too")]
)
def test_a_unit_that_systemd_has_not_loaded_counts_as_stopped_and_no_other_does(use, code, said):
    supervisor = use(Systemd)
    install(reports(State.OK))
    supervisor.failing["stop"] = code, "Failed to stop it."
    with pytest.raises(ServiceError, match=said):
        install(reports(State.BROKEN, "It is at fault."))


def test_the_report_of_another_process_is_not_taken_for_the_services(supervisor, monkeypatch):
    monkeypatch.setattr(upgrade, "DEADLINE", 1)
    with pytest.raises(ServiceError, match=r"did not connect within 1 s.*removed again"):
        install(reports(State.OK, pid=1))
    assert not supervisor.file.exists() and not supervisor.pid and not copies(installed.folder())


@pytest.mark.parametrize("state", [State.UNREACHABLE, State.BAD_KEY])
def test_a_service_that_only_cannot_get_into_chips_stays_and_says_why(use, monkeypatch, state):
    supervisor = use(Launchd)
    monkeypatch.setattr(upgrade, "UNREACHABLE_FOR", 0)
    with pytest.raises(ServiceError, match=r"running, but not connected\. Chips is away"):
        install(reports(state, "Chips is away."))
    assert supervisor.pid and len(copies(installed.folder())) == 1


def test_a_job_that_launchd_refuses_points_to_login_items(use, home, monkeypatch):
    monkeypatch.setattr("chips_hermes.service.launchd._PAUSE", 0)
    use(Launchd).failing["bootstrap"] = 5, "Bootstrap failed: 5: Input/output error"
    with pytest.raises(ServiceError, match=r"Input/output error.*removed again.*Login Items"):
        install(reports(State.OK), {"API_SERVER_KEY": "hush-hush"})
    assert files_in(home) == []


def test_a_mac_with_nobody_logged_in_says_to_log_in(use):
    use(Launchd).failing["print"] = 112, "Could not find domain for"
    with pytest.raises(ServiceError, match="Log in at this Mac's screen"):
        installed.supervisor().require()


def test_no_user_bus_and_no_systemd_each_say_what_to_do(use, monkeypatch, tmp_path):
    supervisor = use(Systemd)
    install(reports(State.OK))
    supervisor.failing["--user"] = 1, "Failed to connect to bus: No medium found"
    monkeypatch.setattr(systemd, "BOOTED", tmp_path)
    with pytest.raises(ServiceError, match=r"No medium found.*enable-linger.*XDG_RUNTIME_DIR"):
        installed.remove()
    assert supervisor.file.exists() and installed.state().running is None

    monkeypatch.setattr(systemd, "BOOTED", tmp_path / "absent")
    with pytest.raises(ServiceError, match=r"does not run systemd.*start --service"):
        installed.supervisor().require()


def test_a_service_whose_file_was_deleted_by_hand_is_still_stopped(supervisor):
    install(reports(State.OK))
    supervisor.file.unlink()
    assert installed.remove()
    assert supervisor.pid is None


def test_a_persons_own_service_file_is_left_alone(supervisor):
    supervisor.file.parent.mkdir(parents=True)
    supervisor.file.write_text("mine")
    with pytest.raises(ServiceError, match="left alone"):
        installed.remove()
    assert supervisor.file.read_text() == "mine" and not supervisor.calls


def test_a_second_keep_at_the_same_time_is_refused():
    with installed.exclusively(), pytest.raises(ServiceError, match="Another keep"):
        installed.exclusively().__enter__()
