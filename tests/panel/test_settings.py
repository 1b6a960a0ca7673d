"""The config as a form, its agents, the workspace and the log, with no bridge behind them."""

import json
from pathlib import Path

import pytest

from chips_hermes.base.paths import TRIAL_PREFIX, Paths
from chips_hermes.config import FEATURES, ROLES, Agent, Config, load
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.home import find_executable
from chips_hermes.panel.routes.settings import form
from tests.panel.client import panel_client

PAGE = Path(__file__).resolve().parents[2] / "web" / "src" / "pages" / "settings"
NOTED = """// My bridge.
{
  "_note": "Keep this",
  "allow": "Owner",  # Only me.
  "hookPort": 1,
  "agents": [
    {"name": "Main"},  // The first.
    {
      "name": "Zoë",
      "folder": "papers"
    }
  ]
}
"""


@pytest.fixture
def file(paths):
    paths.config.parent.mkdir(parents=True, exist_ok=True)
    paths.config.write_text(NOTED)
    return paths.config


@pytest.fixture
def with_hermes(hermes22, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(hermes22.home))


async def shown(panel):
    return (await panel.get("/api/settings")).json()


async def post(panel, route, **body):
    body = {"revision": (await shown(panel))["revision"]} | body
    return (
        await panel.post(f"/api/settings/{route}", content=json.dumps(body), headers=JSON)
    ).json()


JSON = {"Content-Type": "application/json"}
SAVED = {"mistakes": [], "warning": ""}


async def save(panel, agent=None, **fields):
    return await post(panel, "save", agent=agent, fields=fields)


def places(outcome):
    return [(mistake["agent"], mistake["field"]) for mistake in outcome["mistakes"]]


def test_the_form_has_every_field_of_the_config_and_words_for_it():
    table, words = (json.loads((PAGE / name).read_bytes()) for name in ("fields.json", "en.json"))
    specs = {}
    for scope, model in (("config", Config), ("agent", Agent)):
        specs[scope] = {name: it for part in table[scope].values() for name, it in part.items()}
        assert set(specs[scope]) == set(form.field_names(model)) == set(words[scope])
    assert set(specs["config"]["disable"]["choices"]) == set(words["features"]) == set(FEATURES)
    assert set(specs["config"]["allow"]["choices"]) == set(ROLES)
    assert set(table["config"]) == set(words["sections"])


async def test_with_no_file_the_defaults_are_shown_and_saving_makes_a_private_one(panel, paths):
    settings = await shown(panel)
    assert (settings["exists"], settings["values"]) == (False, {})
    assert settings["defaults"]["allow"] == ["admin", "member", "owner"]
    assert await save(panel, 0, model="small") == SAVED
    assert await save(panel, foldMessages=True) == SAVED
    assert (load().fold_messages, load().agents[0].model) == (True, "small")
    assert paths.config.stat().st_mode & 0o777 == 0o600
    assert (await panel.get("/api/settings/uptake")).json()["state"] == "no_bridge"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
async def test_what_is_not_touched_stays_as_it_was_written(panel, file, encoding, line_end):
    before = NOTED.replace("\n", line_end).encode(encoding)
    file.write_bytes(before)
    assert await save(panel, name='桥 "a" // b') == SAVED
    assert await save(panel, 1, runsAtOnce=" 4 ") == SAVED
    settings = await shown(panel)
    assert settings["values"] == {"allow": ["owner"], "name": '桥 "a" // b'}
    assert settings["agents"][1]["values"] == {"name": "Zoë", "folder": "papers", "runsAtOnce": "4"}
    await save(panel, name="")
    await save(panel, 1, runsAtOnce=None)
    assert file.read_bytes() == before


@pytest.mark.parametrize("route", ["check", "save"])
@pytest.mark.parametrize(
    ("agent", "fields", "wrong"),
    [
        (None, {"url": "x y", "allow": [], "name": "ok"}, [(None, "url"), (None, "allow")]),
        (None, {"name": "a\udcff"}, [(None, "name")]),
        (None, {"disable": ["chat"]}, [(None, "disable")]),
        (None, {"folders": "/dev/null/x"}, [(None, "folders")]),
        (1, {"name": "MAIN"}, [(1, "name")]),
        (1, {"runsAtOnce": "0", "keyEnv": "a-b"}, [(1, "keyEnv"), (1, "runsAtOnce")]),
        ("new", {"name": "zoë"}, [(2, "name")]),
        ("new", {"name": "Ada", "folder": "~nobody-at-all"}, [(2, "folder")]),
    ],
)
async def test_each_mistake_is_at_its_field(panel, file, route, agent, fields, wrong):
    assert places(await post(panel, route, agent=agent, fields=fields)) == wrong
    assert file.read_text() == NOTED


async def test_a_config_that_was_changed_elsewhere_is_never_overwritten(panel, file, home):
    revision = (await shown(panel))["revision"]
    file.write_text(NOTED + "// More.")
    for route, body in {
        "save": {"fields": {"name": "Mine"}},
        "remove-agent": {"agent": 1},
        "workspace": {"folder": "~/team", "agents": [0], "instructions": "Hello"},
    }.items():
        assert (await post(panel, route, revision=revision, **body))["code"] == "config_changed"
    assert (file.read_text(), (home / "team").exists()) == (NOTED + "// More.", False)


async def test_wrong_values_are_withheld_and_can_be_mended_one_at_a_time(panel, file):
    key = "0123456789abcdef0123"
    agents = [{"keyEnv": key}, {"name": "Ada"}]
    file.write_text(json.dumps({"url": f"http://me:{key}@a", "apiKey": key, "agents": agents}))
    settings = await shown(panel)
    assert key not in json.dumps(settings)
    assert places(settings) == [(None, "url"), (0, "keyEnv"), (None, "apiKey")]
    assert await save(panel, url=None, apiKey=None) == SAVED
    with pytest.raises(ConfigError, match="keyEnv"):
        load()


@pytest.mark.parametrize(
    "text",
    ['{"agents": 3}', '{"agents": [3, null]}', '{"\\ud800": 1}', '{"agents": [{}, {}]}'],
)
async def test_a_config_of_any_shape_gives_a_form_with_its_mistake(panel, file, text):
    file.write_text(text)
    settings = await shown(panel)
    assert settings["mistakes"] and settings["agents"][0]["name"] == "Hermes"


async def test_an_agent_that_was_written_without_its_list_is_not_replaced(panel, file):
    file.write_text('{"agents": {"name": "Ada"}}')
    assert "is not a list" in (await save(panel, 0, model="small"))["cause"]
    assert file.read_text() == '{"agents": {"name": "Ada"}}'


async def test_a_file_that_is_no_json_or_read_only_is_explained_and_left(panel, file):
    file.chmod(0o400)
    assert (await shown(panel))["read_only"]
    assert "read-only" in (await save(panel, name="Mine"))["cause"]
    file.chmod(0o600)
    file.write_text('{\n"agents": [')
    assert "line 2" in (await shown(panel))["unreadable"]
    assert "not valid JSON" in (await save(panel, name="Mine"))["cause"]
    assert file.read_text() == '{\n"agents": ['


async def test_a_hermes_bin_that_is_taken_out_is_forgotten(panel, file, monkeypatch):
    monkeypatch.setenv("HERMES_BIN", "/bin/sh")
    await save(panel, hermesBin="/bin/ls")
    assert load().hermes_bin == find_executable() == Path("/bin/ls")
    await save(panel, hermesBin="")
    assert (load().hermes_bin, find_executable()) == (None, Path("/bin/sh"))


async def test_an_agent_is_added_only_if_hermes_has_it_and_main_stays(with_hermes, panel, file):
    assert places(await save(panel, "new", name="Ada", profile="lost")) == [(2, "profile")]
    assert places(await save(panel, "new", name="Ada", keyEnv="UNSET")) == [(2, "keyEnv")]
    assert await save(panel, "new", name="Ada", profile="research", model="") == SAVED
    assert load().agents[2] == Agent(name="Ada", profile="research")
    assert "is Main" in (await post(panel, "remove-agent", agent=0))["cause"]
    assert "no such agent" in (await post(panel, "remove-agent", agent=-1))["cause"]
    assert await post(panel, "remove-agent", agent=2) == SAVED
    assert file.read_text() == NOTED


async def test_browsing_shows_only_folders_and_makes_one(panel, home):
    for name in ("b", "A", ".hidden", "bad\udcff"):
        (home / "work" / name).mkdir(parents=True)
    (home / "work" / "CLAUDE.md").write_text("Be brief.")
    seen = (await panel.get("/api/settings/folder", params={"path": "$HOME/work/"})).json()
    assert (seen["path"], seen["parent"], seen["folders"]) == ("~/work", "~", ["A", "b"])
    assert (seen["has_agents_md"], seen["instructions"]) == (False, ["~/work/CLAUDE.md"])
    assert (await post(panel, "folder", parent="~/work", name="新"))["path"] == "~/work/新"
    assert (home / "work" / "新").is_dir()
    for name, code in (("../out", "folder_name"), ("CLAUDE.md", "refused"), ("x" * 300, "refused")):
        assert (await post(panel, "folder", parent="~/work", name=name))["code"] == code


async def test_a_workspace_gets_instructions_only_if_it_has_none(panel, file, home):
    await post(panel, "workspace", folder="~/team", agents=[1], instructions="First")
    assert [agent.folder for agent in load().agents] == [None, home / "team"]
    await post(panel, "workspace", folder="~/team", agents=[0], instructions="Second")
    assert [agent.folder for agent in load().agents] == [home / "team"] * 2
    assert (home / "team" / "AGENTS.md").read_text() == "First\n"
    refused = await post(panel, "workspace", folder="~/team/AGENTS.md/x", agents=[0])
    assert places(refused) == [(None, "folder")]


async def test_a_trial_keeps_to_its_own_folder_and_hermes(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / f"{TRIAL_PREFIX}1" / "home"))
    outside = str(tmp_path / "real")
    async with panel_client(Paths.of()) as panel:
        refused = [
            await save(panel, folder=outside),
            await save(panel, manageGateway=True),
            await post(panel, "folder", parent=outside, name="new"),
            await post(panel, "workspace", folder=outside, agents=[0]),
        ]
        assert [reply["code"] for reply in refused] == ["trial"] * 4
        assert await save(panel, folder="~/team") == SAVED


async def test_the_log_is_filtered_across_a_rotation(panel, paths):
    async def texts(**query):
        log = (await panel.get("/api/settings/log", params=query)).json()
        return [entry["text"] for entry in log["entries"]], log["has_more"]

    assert await texts() == ([], False)
    paths.log.parent.mkdir(parents=True)
    at = "2026-01-02 03:04:05+0100"
    Path(f"{paths.log}.1").write_text(f"{at} ERROR It failed.\n    KeyError: 'x'\n")
    paths.log.write_text("".join(f"{at} INFO Line {number}\n" for number in range(600)))
    assert await texts() == ([f"Line {number}" for number in range(100, 600)], True)
    failure = (["It failed.\n    KeyError: 'x'"], False)
    assert await texts(words="keyerror FAILED") == await texts(level="warning") == failure
