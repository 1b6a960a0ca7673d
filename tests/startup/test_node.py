"""Taking over what the Node bridge left on disk."""

import json
import os
import sys

import pytest

from chips_hermes.cli import leave
from chips_hermes.config import later_node_folder
from chips_hermes.errors import AlreadyRunning, ConfigError, JoinError
from chips_hermes.startup.prepare import prepare

pytestmark = pytest.mark.usefixtures("local_hermes")
linux = pytest.mark.skipif(sys.platform == "darwin", reason="writes a systemd unit")

URL = "http://chips.test:4431"
SESSIONS = {
    "sessions": {"hermes:default:hermes|spc_1": "old-session", "broken": 7},
    "folders": {"agt_1": "/somewhere"},
    "profiles": {"agt_2": "hermes:default:hermes"},
    "made": {"agt_3": "research"},
}


def record(url=URL):
    fields = {"harnessId": "hrn_1", "token": "node-token", "spaceId": "spc_1", "capabilities": []}
    return json.dumps({"url": url} | fields)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return file


def leave_state(folder, since=41):
    write(folder / "sessions.json", SESSIONS)
    write(folder / "chips-state.json", {"since": since})


@pytest.fixture
def key_file(home, paths):
    leave_state(paths.config.parent)
    return write(home / ".config/chips/harness-keys.json", {f"harness:Hermes@{URL}": record()})


async def start(link=None):
    return await prepare(None, link, purpose="start")


async def test_its_key_cursor_sessions_and_folders_are_taken_over(key_file, local_hermes):
    launch = await start()
    key, past = launch.credentials, launch.inheritance
    assert (key.url, key.token, key.joined_here) == (URL, "node-token", False)
    assert (past.since, past.sessions) == (41, {"hermes:default:hermes|spc_1": "old-session"})
    assert (past.folders, past.profiles) == (SESSIONS["folders"], SESSIONS["profiles"])
    assert past.made["agt_3"].key == local_hermes.keys["research"]
    key_file.unlink()
    assert (await start()).credentials == key


async def test_files_that_were_opened_in_an_editor_read_the_same(key_file, paths):
    for file in (key_file, *paths.config.parent.iterdir()):
        tidy = json.dumps(json.loads(file.read_text()), indent=2)
        file.write_bytes(tidy.replace("\n", "\r\n").encode("utf-8-sig"))
    launch = await start()
    assert (launch.credentials.token, launch.inheritance.since) == ("node-token", 41)


async def test_the_place_that_it_wrote_last_counts(key_file, paths, home):
    for file in paths.config.parent.iterdir():
        os.utime(file, (1, 1))
    leave_state(later_node_folder(), since=99)
    launch = await start()
    assert (launch.inheritance.since, launch.folders) == (99, home / "Chips/Agents/hermes")


async def test_with_no_cursor_it_starts_from_now(key_file, paths):
    (paths.config.parent / "chips-state.json").unlink()
    assert (await start()).inheritance.since is None


@pytest.mark.parametrize(("since", "read"), [("41", 41), (41.0, 41), (-1, None), (True, None)])
async def test_a_cursor_is_read_as_a_number_or_warned_of(key_file, paths, caplog, since, read):
    leave_state(paths.config.parent, since)
    assert (await start()).inheritance.since == read
    assert ("cursor is no number" in caplog.text) == (read is None)


async def test_a_key_in_the_keyring_is_found(key_file, programs, monkeypatch):
    key_file.unlink()
    script = f"case \"$*\" in *'harness:Hermes@{URL}'*) echo '{record()}';; *) exit 1;; esac"
    programs("security" if sys.platform == "darwin" else "secret-tool", script)
    monkeypatch.setenv("CHIPS_URL", URL)
    assert (await prepare(None, None, purpose="service")).credentials.token == "node-token"


async def test_keys_for_two_servers_are_not_guessed_between(key_file, monkeypatch):
    other = "http://other.test:4431"
    write(key_file, {f"harness:Hermes@{url}": record(url) for url in (URL, other)})
    with pytest.raises(ConfigError, match=r"more than one Chips.*Set CHIPS_URL"):
        await start()
    monkeypatch.setenv("CHIPS_URL", other)
    assert (await start()).credentials.url == other


async def test_a_new_link_is_a_new_harness_that_inherits_nothing(key_file, chips):
    launch = await start(chips.link())
    assert (launch.credentials.token, launch.inheritance) == (chips.harness.token, None)


async def test_damaged_sessions_stop_the_takeover_rather_than_lose_every_memory(key_file, paths):
    write(paths.config.parent / "sessions.json", '{"sessions": {')
    with pytest.raises(ConfigError, match=r"sessions\.json.*Repair that file"):
        await start()
    assert not paths.key.exists()


async def test_a_damaged_key_file_is_named(key_file):
    write(key_file, "{")
    with pytest.raises(ConfigError, match=r"harness-keys\.json.*new link"):
        await start()


async def test_a_damaged_key_file_does_not_stand_in_a_links_way(key_file, chips):
    write(key_file, "{")
    assert (await start(chips.link())).credentials.token == chips.harness.token


async def test_after_leave_its_key_is_not_taken_again(key_file):
    await start()
    leave.run(None)
    with pytest.raises(JoinError, match="has not joined"):
        await start()
    assert "node-token" in key_file.read_text()


@linux
async def test_it_does_not_start_beside_the_node_bridges_service(key_file, home, programs, caplog):
    unit = home / ".config/systemd/user/chat.chips.hermes.service"
    write(unit, "ExecStart=/usr/bin/node bridge.js /home/me/.chips-hermes/config.json")
    programs("systemctl", "echo active")
    with pytest.raises(AlreadyRunning, match=r"Node bridge is running.*chips-hermes keep"):
        await start()
    programs("systemctl", "echo inactive; exit 3")
    await start()
    assert "will start at your next login" in caplog.text


@linux
async def test_a_unit_written_by_hand_for_this_bridge_is_not_the_node_bridges(
    key_file, home, programs
):
    write(home / ".config/systemd/user/chat.chips.hermes.service", "ExecStart=chips-hermes start")
    programs("systemctl", "echo active")
    assert (await start()).credentials.token == "node-token"


async def test_the_takeover_says_how_to_stop_chipss_updater_once(key_file, paths, caplog):
    await start()
    assert caplog.text.count('turn off "Keep this bridge up to date"') == 1
    paths.database.touch()
    await start()
    assert caplog.text.count("Keep this bridge up to date") == 1


async def test_a_new_link_is_not_told_of_the_updater(key_file, chips, caplog):
    await start(chips.link())
    assert "Keep this bridge up to date" not in caplog.text


@pytest.mark.parametrize(
    ("mode", "warned"), [("off", True), ('"off"', True), ("'OFF'", True), ("smart", False)]
)
async def test_a_profile_that_was_left_never_asking_is_named_at_each_start(
    key_file, paths, local_hermes, caplog, mode, warned
):
    write(local_hermes.home / "profiles/research/config.yaml", f"approvals:\n  mode: {mode}\n")
    await start()
    paths.database.touch()
    await start()
    warnings = [words for words in caplog.messages if "runs unasked" in words]
    assert len(warnings) == (2 if warned else 0)
    assert all(words.endswith("profiles/research/config.yaml.") for words in warnings)


@pytest.mark.parametrize(
    ("pick", "kept", "lost"),
    [
        ("big", "big", None),
        ({"model": "big", "effort": None}, "big", None),
        ({"model": "big", "effort": "high"}, "big", "effort"),
        ({"effort": "high"}, None, "effort"),
        ({"model": "big", "provider": "other"}, None, "model"),
        (["big"], None, "model"),
        (None, None, None),
    ],
)
async def test_a_picked_model_is_kept_or_else_named(key_file, paths, caplog, pick, kept, lost):
    write(paths.config.parent / "sessions.json", {"models": {"agt_1": pick}})
    assert (await start()).inheritance.models.get("agt_1") == kept
    warned = [
        words.split()[1] for words in caplog.messages if "picked for the agent agt_1" in words
    ]
    assert warned == ([lost] if lost else [])


async def test_a_key_that_lists_no_grants_is_not_taken_to_have_none(key_file):
    fields = json.loads(record())
    del fields["capabilities"]
    write(key_file, {f"harness:Hermes@{URL}": json.dumps(fields)})
    assert (await start()).credentials.capabilities is None
