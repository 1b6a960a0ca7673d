"""`leave --purge`, on files laid out as the bridge and people leave them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from chips_hermes import purge
from chips_hermes.base import lock
from chips_hermes.base.paths import Paths, cache_folder, states_folder
from chips_hermes.base.sockets import socket_path
from chips_hermes.cli import consent, main
from chips_hermes.errors import HermesError
from chips_hermes.hermes import gateway, plugin
from chips_hermes.hermes.setup import journal
from chips_hermes.hermes.setup.changes import EnvValue
from chips_hermes.hermes.setup.plugin import lacking
from chips_hermes.purge.leftover import Leftover
from chips_hermes.service import installed
from chips_hermes.service.supervisor import MARK, OUR_MARK
from tests.purge.snapshot import changed, snapshot
from tests.service.supervisors import Launchd, make_supervisor

__all__ = ["make_supervisor"]

STUBBORN = (
    "import signal, sys; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
    "print(file=sys.stderr, flush=True); sys.stdin.read()"
)


@pytest.fixture(autouse=True)
def _alone(tmp_path_factory, monkeypatch):
    """Keep a purge from this machine's temporary folder and its programs."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    monkeypatch.setenv("PATH", str(tmp_path_factory.mktemp("bin")))
    monkeypatch.setenv("HERMES_BIN", "")  # Reading a config sets it, and this has that undone.


@pytest.fixture
def leave(capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["leave", *map(str, words)])
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def purged(leave):
    def run(*words):
        code, said = leave("--purge", "--yes", *words)
        assert code == 0, said
        return said

    return run


@pytest.fixture
def paths(home):
    return Paths.of()


@pytest.fixture
def spawn():
    started = []

    def start(**options):
        command = [sys.executable, "-ISc", STUBBORN]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **options
        )
        started.append(process)
        process.stderr.readline()
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def put(path, text="written"):
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_text(text)
    return path


def join(paths):
    for path in (paths.key, paths.database, paths.lock, paths.status, paths.log):
        put(path)


@pytest.fixture
def hermes_home(home):
    put(home / ".hermes" / ".env", "MODEL_KEY=mine\n")
    return put(home / ".hermes" / "config.yaml", "# Mine.\nmodel: mine\n").parent


def set_up(paths, hermes_home, key="a-fresh-key-from-setup"):
    change = EnvValue(path=hermes_home / ".env", name="API_SERVER_KEY", value=key, why="")
    journal.Journal(paths.state).apply([change, *lacking(hermes_home)], [])


def test_a_machine_that_never_joined_is_not_touched(leave, home):
    assert leave("--purge") == (0, "Nothing that the bridge put on this machine is left.\n")
    assert snapshot(home) == {}


def test_an_empty_folder_is_listed_and_removed(purged, home):
    installed.folder().mkdir(parents=True)
    assert "An empty folder" in purged()
    assert changed({}, snapshot(home)) == []


def test_a_state_that_shares_its_folder_with_the_service_goes_as_on_macos(
    purged, home, monkeypatch
):
    for name in ("XDG_STATE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(home / "Library" / "Application Support"))
    join(Paths.of())
    put(installed.folder() / "copy-1.0.0-abcdefgh" / "pyvenv.cfg")
    put(installed.folder().with_name("launcher") / "pyvenv.cfg")
    assert "To stay" not in purged()
    assert changed({}, snapshot(home)) == []


def test_what_a_crash_or_another_config_left_goes_too(purged, paths, home, tmp_path):
    for one in (paths, Paths.of(tmp_path / "deleted.json")):
        join(one)
        put(Path(f"{one.log}.3"))
        for name in (
            *(".chips-key.json.123", "chips-key.trial", "state.db-wal", "state.db-shm", "left"),
            *("state.format-1.backup", "state.format-1.draft", "upgrade.lock", "bridge.pid"),
            *("background.log", "dashboard.json", "dashboard.log", "panel-job.lock"),
            *(
                "outgoing/run_1-0",
                "control/socket",
                "gateway-0123abcd.stopped",
                "setup/backup-abcd_123/1-.env",
            ),
        ):
            put(one.state / name)
    put(cache_folder() / "hermes-0.19.0" / "bin" / "hermes")
    put(cache_folder() / "hermes-0.19.0.lock")
    scratch = put(Path(tempfile.mkdtemp(prefix="chips-try-"), "bridge", "file")).parents[1]
    mine = put(scratch.with_name("chips-try-my_notes") / "notes.txt")

    assert "Chips lists this harness until" in purged()
    assert changed({}, snapshot(home)) == []
    assert (scratch.exists(), mine.exists()) == (False, True)


def test_sockets_that_lie_outside_a_long_state_path_go(purged, home, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(home / ("long" * 30)))
    join(Paths.of())
    folder = put(socket_path(Paths.of().state, "plugin")).parent
    assert str(folder) in purged()
    assert not folder.exists()


def test_with_no_terminal_it_lists_and_says_how_to_go_ahead(leave, paths, home, hermes_home):
    join(paths)
    set_up(paths, hermes_home)
    before = snapshot(home)
    code, said = leave("--purge")
    assert (code, snapshot(home)) == (1, before)
    for words in ("The Chips key", "API_SERVER_KEY in ~/.hermes/.env", "~/.hermes/plugins/chips"):
        assert words in said
    assert said.endswith("run: chips-hermes leave --purge --yes\n")
    assert "a-fresh-key" not in said


@pytest.mark.parametrize(("answer", "goes"), [("", False), ("yep", False), (" YES ", True)])
def test_only_a_yes_removes_anything(leave, paths, monkeypatch, answer, goes):
    join(paths)
    monkeypatch.setattr(consent, "at_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: answer)
    assert (leave("--purge")[0] == 0, not paths.key.exists()) == (goes, goes)


def test_yes_without_purge_is_wrong_usage(leave, paths):
    join(paths)
    assert (leave("--yes")[0], paths.key.exists()) == (2, True)


def test_a_bridge_of_any_config_that_runs_stops_it(leave, paths, home, tmp_path):
    join(paths)
    with lock.hold(Paths.of(tmp_path / "other.json")):
        before = snapshot(home)
        code, said = leave("--purge", "--yes")
        assert (code, f"process {os.getpid()}" in said, snapshot(home)) == (1, True, before)


def test_a_bridge_that_starts_while_the_question_waits_stops_it(leave, paths, monkeypatch):
    join(paths)
    bridge = lock.hold(paths)
    monkeypatch.setattr(consent, "at_terminal", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: bridge.__enter__() or "y")
    code, said = leave("--purge")
    bridge.__exit__(None, None, None)
    assert (code, "A bridge is running" in said, paths.key.exists()) == (1, True, True)


def test_naming_one_config_does_not_take_anothers_key_unasked(leave, purged, paths, home):
    named = Paths.of(put(home / "work.json", "{}"))
    join(paths)
    join(named)
    code, said = leave("--purge", "--yes", "--config", named.config)
    assert (code, "leave out --config" in said, named.key.exists()) == (1, True, True)
    paths.key.unlink()
    purged("--config", named.config)
    assert changed({}, snapshot(home)) == ["work.json"]


def test_a_mistyped_config_is_refused(leave, paths, home):
    put(paths.log)
    code, said = leave("--purge", "--yes", "--config", home / "nope.json")
    assert (code, "no config at ~/nope.json" in said, paths.log.exists()) == (1, True, True)


@pytest.mark.parametrize("broken", ["", "{{"])
@pytest.mark.parametrize("within", ["", "default", "log", "default/setup"])
def test_what_the_person_wrote_stays_inside_the_state_folder(purged, home, within, broken):
    folder = states_folder() / within
    fields = {"folders": "agents", "hermesHome": "hermes", "agents": [{"folder": "."}]}
    config = put(folder / "mine.json", broken + json.dumps(fields))
    for name in ("workflows/a.json", "agents/Ada/state.db", "hermes/state.db", "notes.txt"):
        put(folder / name)
    before = snapshot(home)
    join(Paths.of(config))
    put(Paths.of().database)

    said = purged("--config", config)
    assert changed(before, snapshot(home)) == []
    assert ("broken config" in said, "notes.txt" in said) == (bool(broken), True)


def test_a_folder_of_the_bridges_stays_whole_if_the_config_points_into_it(purged, paths, home):
    hermes = put(cache_folder() / "hermes-0.19.0" / "bin" / "hermes")
    hermes.chmod(0o700)
    (home / "hermes").symlink_to(hermes)
    work = put(installed.folder() / "copy-1.0.0-abcdefgh" / "work" / "essay.md").parent
    put(paths.config, json.dumps({"hermesBin": "~/hermes", "folder": str(work)}))
    before = snapshot(home)
    put(installed.folder() / "copy-1.0.0-12345678" / "bin" / "python")
    purged()
    assert changed(before, snapshot(home)) == []


def test_a_link_goes_and_what_it_leads_to_stays(purged, paths, home):
    mine = put(home / "mine" / "essay.md")
    before = snapshot(home)
    for link, target in (
        (paths.key, mine),
        (paths.lock, mine),
        (paths.log, mine),
        (paths.database, paths.database),
        (paths.state / "outgoing", mine.parent),
        (installed.folder() / "config", home / "deleted.json"),
        (installed.folder() / "copy-1.0.0-abcdefgh", mine.parent),
        (cache_folder() / "hermes-0.19.0", mine.parent),
    ):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    purged()
    assert changed(before, snapshot(home)) == []


@pytest.mark.parametrize("linked", ["", "default"])
def test_a_state_moved_to_another_disk_is_cleared_there(purged, paths, home, linked):
    put(home / "disk" / "photos" / "cat.png")
    link = states_folder() / linked
    link.parent.mkdir(parents=True)
    link.symlink_to(home / "disk")
    before = snapshot(home)
    join(paths)
    purged()
    assert changed(before, snapshot(home)) == []
    assert "is left" in purged()


def test_two_configs_setups_are_undone_to_the_byte(purged, paths, home, hermes_home, tmp_path):
    before = snapshot(home)
    set_up(paths, hermes_home)
    os.utime(paths.state / "setup" / "journal.json", (0, 0))
    set_up(Paths.of(tmp_path / "other.json"), hermes_home, "a-second-key-from-setup")
    put(plugin.folder(hermes_home) / "turns" / "1.loaded")
    assert "hermes gateway restart" in purged()
    assert changed(before, snapshot(home)) == []


def test_a_value_changed_since_setup_stays_and_so_do_jobs(purged, paths, hermes_home):
    set_up(paths, hermes_home)
    env = put(hermes_home / ".env", "API_SERVER_KEY=one-that-i-chose\n")
    put(hermes_home / "cron" / "jobs.json")
    staying = purged().partition("To stay:")[2]
    assert "API_SERVER_KEY" in staying and "hermes cron list" in staying
    assert env.read_text() == "API_SERVER_KEY=one-that-i-chose\n"
    assert not states_folder().exists()


def test_the_plugin_goes_with_no_record_of_it_but_anothers_stays(purged, home, hermes_home):
    clone, other = hermes_home / "profiles" / "clone", hermes_home / "profiles" / "other"
    put(clone / "config.yaml", "plugins:\n  enabled:\n    - weather  # Mine.\n")
    put(other / "config.yaml", "plugins:\n  enabled: [chips]\n")
    put(plugin.folder(other) / plugin.MANIFEST, "name: chips\ndescription: Orders potatoes.\n")
    before = snapshot(home)
    for change in (*lacking(hermes_home), *lacking(clone)):
        old = change.path.read_text() if change.path.exists() else ""
        put(change.path, change.made(old))
    purged()
    assert changed(before, snapshot(home)) == []


def test_backups_stay_until_hermess_files_can_be_put_back(leave, purged, paths, home, hermes_home):
    before = snapshot(home)
    join(paths)
    set_up(paths, hermes_home)
    config = hermes_home / "config.yaml"
    good = config.read_text()
    config.write_text(good + "broken: [\n")

    code, said = leave("--purge", "--yes")
    assert (code, "Not all was removed" in said, "config.yaml" in said) == (1, True, True)
    assert not paths.key.exists() and any(paths.state.glob("setup/backup-*/*"))
    config.write_text(good)
    purged()
    assert changed(before, snapshot(home)) == []


def test_only_a_process_that_prints_to_the_gateways_file_is_ended(
    purged, paths, spawn, monkeypatch
):
    monkeypatch.setattr(gateway, "GRACE", 0)
    with put(paths.state / "gateway-0123abcd.log").open("a") as output:
        started = spawn(stdout=output)
        reader = spawn(pass_fds=[output.fileno()])
    assert f"process {started.pid}\n" in purged()
    assert (started.wait(60), reader.poll()) == (-9, None)


def test_a_trial_that_is_going_keeps_its_folder(leave, paths, spawn):
    join(paths)
    scratch = put(Path(tempfile.mkdtemp(prefix="chips-try-"), "bridge", "file")).parent
    trial = spawn(cwd=scratch)
    code, said = leave("--purge", "--yes")
    assert (code, f"Process {trial.pid} is using" in said) == (1, True)
    assert (scratch.exists(), paths.key.exists()) == (True, False)


@pytest.fixture
def supervisor(make_supervisor, home, monkeypatch):
    supervisor = make_supervisor(Launchd, home)
    monkeypatch.setenv("PATH", str(supervisor.bin))
    return supervisor


@pytest.mark.parametrize("text", [MARK, "Written by hand."])
def test_a_service_that_is_not_this_bridges_stays(purged, paths, supervisor, text):
    join(paths)
    put(supervisor.file, text)
    assert "did not write" in purged()
    assert (supervisor.file.read_text(), supervisor.calls) == (text, [])


def test_no_file_goes_while_the_service_cannot_be_stopped(leave, paths, supervisor):
    join(paths)
    put(supervisor.file, f"{MARK} {OUR_MARK}")
    supervisor.failing["print"] = (1, "Not now")
    code, said = leave("--purge", "--yes")
    assert (code, "Not now" in said, paths.key.exists()) == (1, True, True)


@pytest.mark.parametrize("own_command", [False, True])
def test_the_launchers_install_goes_but_not_a_command_of_the_persons(purged, home, own_command):
    command = put(home / ".local" / "bin" / "chips-hermes")
    environment = installed.folder().with_name("launcher")
    if not own_command:
        command.unlink()
    before = snapshot(home)
    put(environment / "pyvenv.cfg")
    if not own_command:
        command.symlink_to(environment / "bin" / "chips-hermes")
    purged()
    assert changed(before, snapshot(home)) == []


def test_a_new_finder_is_listed_and_its_failure_leaves_a_command_to_try_again_with(
    leave, paths, monkeypatch
):
    def refuse():
        raise HermesError("The panel is busy.")

    def panel(machine):
        yield Leftover("The panel's pages", refuse)

    join(paths)
    program = put(installed.folder() / "copy-1.0.0-abcdefgh" / "pyvenv.cfg").parent
    monkeypatch.setattr(sys, "prefix", str(program))
    monkeypatch.setattr(purge, "FILES", (panel, *purge.FILES))
    code, said = leave("--purge", "--yes")
    assert (code, "  The panel's pages\n" in said, "The panel is busy." in said) == (1, True, True)
    assert (paths.key.exists(), program.exists()) == (False, True)


def test_a_config_that_links_to_itself_is_named(leave, paths):
    join(paths)
    paths.config.parent.mkdir()
    paths.config.symlink_to(paths.config)
    assert "symbolic link" in leave("--purge")[1]


def test_a_state_that_cannot_be_read_hides_no_other(leave, paths, monkeypatch):
    def iterdir(folder, original=Path.iterdir):
        if folder == closed:
            raise PermissionError(13, "Permission denied", str(folder))
        return original(folder)

    join(paths)
    closed = put(states_folder() / "0123456789ab" / "state.db").parent
    monkeypatch.setattr(Path, "iterdir", iterdir)
    going, _, rest = leave("--purge")[1].partition("Cannot be removed yet")
    assert "The Chips key" in going and "0123456789ab: Permission denied" in rest
