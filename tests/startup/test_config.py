import json
import os
from pathlib import Path

import pytest

from chips_hermes import config
from chips_hermes.errors import ConfigError

CLEAN = """{
  "name": "Zoë",
  "url": "http://127.0.0.1:9000",
  "agents": [{"name": "研究", "profile": "research"}]
}
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "config.json"
        content = json.dumps(content) if isinstance(content, dict) else content
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return config.load(file)

    return load


def test_with_no_file_there_is_one_agent_on_the_default_profile():
    loaded = config.load()
    assert [(agent.called, agent.profile) for agent in loaded.agents] == [("Hermes", "default")]
    assert loaded.allow == {"owner", "admin", "member"}


def test_a_named_file_that_is_missing_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="There is no config at"):
        config.load(tmp_path / "nothing.json")


def test_the_example_shows_all_three_kinds_of_agent(home):
    main, shared, own = config.load(Path(__file__).parents[2] / "config.example.json").agents
    assert (main.profile, main.url) == ("default", None)
    assert (shared.profile, shared.url, shared.folder) == ("research", None, home / "research")
    assert (own.url, own.key_env) == ("http://127.0.0.1:8643", "BUILDER_HERMES_KEY")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\u00a0"),
        CLEAN.replace("Zoë", " Zoe\u0308 "),
        CLEAN.replace("9000", "9000/"),
        CLEAN.replace("9000", "9000/v1/"),
        CLEAN.replace("http://", ""),
        CLEAN.replace("}]", "},],"),
        CLEAN.replace('"research"', '"Research", "model": "", "url": null'),
        f"```json\n{CLEAN}```\n",
        "// mine\n" + CLEAN.replace("{\n", '{ /* a, b */ # c\n "_note": "x",\n'),
    ],
    ids=range(14),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, saved):
    loaded = load(saved)
    assert (loaded.name, loaded.url) == ("Zoë", "http://127.0.0.1:9000")
    assert loaded.agents == (config.Agent(name="研究", profile="research"),)


def test_a_relative_folder_starts_at_the_config(load, tmp_path, home):
    loaded = load({"folders": "agents/", "folder": "$HOME/a b"})
    assert (loaded.folders, loaded.folder) == (tmp_path / "agents", home / "a b")


def test_the_node_bridges_hook_port_is_ignored(load):
    assert load({"hookPort": 8650}).name == "Hermes"


def test_the_hermes_command_that_it_names_is_the_one_everything_finds(load):
    load({"hermesBin": "/opt/hermes"})
    assert os.environ["HERMES_BIN"] == "/opt/hermes"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ({"foldres": "x"}, '"foldres" is not a field. Write "folders" if you meant that.'),
        ({"manage_gateway": False}, 'Write "manageGateway"'),
        ({"agents": [{"keyenv": "K"}]}, '"agents[0].keyenv" is not a field. Write "keyEnv"'),
        ({"profile": "work"}, 'Move it into an entry of "agents"'),
        ({"agents": [{"allow": ["owner"]}]}, "Move it to the top level"),
        ({"zzzzz": 1}, "The fields are name, url,"),
        ({"url": "ftp://x"}, '"url" is not an address. Write it like'),
        ({"url": "http://me:pw@x"}, '"url" must not hold a user'),
        ({"allow": ["boss"]}, '"boss", which is not a role. Use owner,'),
        ({"allow": []}, "lets nobody give a turn"),
        ({"manageGateway": "perhaps"}, "Write it as true or false"),
        ({"agents": {"name": "A"}}, "Write it as a list"),
        ({"agents": [{"name": "Ada"}, {"name": "ADA"}]}, 'has two called "ADA"'),
        ({"agents": [{"profile": "../x"}]}, "is not a profile's name"),
        ({"agents": [{"name": str(n)} for n in range(201)]}, "past the limit of 200"),
        ({"name": "😀" * 61}, "limit of 120"),
        ({"folder": "a\0b"}, "control character"),
        ('{"name": "a"\n "url": "b"}', "line 2, column 2, is not valid JSON. A comma"),
        ("{“name”: 1}", "straight double quotes"),
        ('{"name": "a", "name": "b"}', '"name" is given twice'),
        ('{"name": "a"', "ends too soon"),
        ("[]", "is not a JSON object"),
        ("[" * 100_000, "nested deeper than the limit"),
        (" " * 1_100_000, "larger than the limit of 1 MiB"),
        ('{\n"name": "Zoë"}'.encode("latin-1"), "line 2, is not UTF-8"),
    ],
    ids=lambda value: f"{value!s:.24}",
)
def test_a_mistake_names_the_file_the_field_and_the_fix(load, content, says):
    with pytest.raises(ConfigError) as raised:
        load(content)
    assert says in str(raised.value)
    assert "config.json" in raised.value.cause
    assert raised.value.fix


def test_a_key_put_in_place_of_its_variable_is_not_repeated(load):
    key = "a1b2c3d4" * 6
    with pytest.raises(ConfigError, match="must name the variable") as raised:
        load({"agents": [{"keyEnv": key}]})
    assert key not in str(raised.value)


def test_a_pipe_in_place_of_the_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConfigError, match="not a regular file"):
        config.load(tmp_path / "pipe")


def test_the_node_bridges_later_config_is_read_until_there_is_one_of_ours(configure, paths):
    config.later_node_folder().mkdir(parents=True)
    (config.later_node_folder() / "config.json").write_text('{"name": "Moved"}')
    assert config.load().name == "Hermes"
    paths.config.unlink()
    assert config.load().name == "Moved"


@pytest.mark.parametrize("given", [10, 10.0, " 10"])
def test_runs_at_once_is_a_whole_number_however_it_is_written(load, given):
    assert load({"agents": [{"runsAtOnce": given}]}).agents[0].runs_at_once == 10


@pytest.mark.parametrize("given", [0, -1, 2.5, True, "many", 10_000])
def test_any_other_runs_at_once_is_named(load, given):
    with pytest.raises(ConfigError, match=r"runsAtOnce.* from 1 to 9999"):
        load({"agents": [{"runsAtOnce": given}]})
