"""What a profile that the bridge makes takes from its source, and what it leaves behind."""

import pytest

from chips_hermes.errors import HermesError
from chips_hermes.hermes import made_profiles
from chips_hermes.hermes.settings import Settings, read_env
from chips_hermes.hermes.setup import clone, plugin

ENV = """\ufeffOPENROUTER_API_KEY=for-the-model
export TELEGRAM_BOT_TOKEN=secret-1
# DISCORD_BOT_TOKEN=secret-2
API_SERVER_KEY=secret-3
MATRIX_PASSWORD="secret-4
secret-5"
NEWCHAT_ALLOWED_USERS=1
NEWCHAT_PASSWORD=secret-6
PIGEON_KEY=secret-7
LINEAR_API_KEY=for-a-tool
"""
CONFIG = """model: {default: mine}
approvals:
  mode: 'off'
platforms:
  pigeon:
    token: secret-8
    extra:
      more: [secret-9]
SLACK_BOT_TOKEN: secret-10
gateway:
  multiplex_profiles: true
  api_server: {key: secret-11}
  streaming: true
memory:
  provider: honcho
  nudge_interval: 0
discord:
  token: secret-12
"""


@pytest.fixture
def source(tmp_path):
    texts = {
        ".env": ENV,
        "config.yaml": CONFIG,
        "SOUL.md": "Be kind.",
        "memories/MEMORY.md": "secret-13",
        "memories/USER.md": "secret-14",
        "cron/jobs.json": "secret-15",
        "plugins/chips/turns/run.json": "secret-16",
        "plugins/other/plugin.yaml": "name: other",
        "elsewhere/SKILL.md": "Bake.",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "skills").mkdir()
    (tmp_path / "skills" / "baking").symlink_to("../elsewhere")
    (tmp_path / "skills" / "gone").symlink_to("../nowhere")
    return tmp_path


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_has_the_settings_and_the_plugin_but_no_memory_or_messaging(source, line_end):
    for name in (".env", "config.yaml"):
        (source / name).write_text((source / name).read_text(), newline=line_end)
    home = source / "profiles" / made_profiles.name_for("agt_1", "Cook")
    clone.make(source, home, with_plugin=True)

    assert made_profiles.in_home(source, "agt_1") == [home]
    assert not [it for it in home.rglob("*") if it.is_file() and "secret-" in it.read_text()]
    assert read_env(home) == {"OPENROUTER_API_KEY": "for-the-model", "LINEAR_API_KEY": "for-a-tool"}
    assert Settings(home).written == {
        "model": {"default": "mine"},
        "approvals": {"mode": "off"},
        "gateway": {"streaming": True},
        "memory": {"nudge_interval": 0},
        "plugins": {"enabled": ["chips"]},
    }
    assert not list(plugin.lacking(home)) and (home / "plugins/other/plugin.yaml").exists()
    assert (home / "skills/baking/SKILL.md").read_text() == "Bake."
    assert not (home / "skills/baking").is_symlink()
    assert (home.stat().st_mode | (home / ".env").stat().st_mode) & 0o077 == 0


def test_making_it_again_changes_nothing_and_a_strangers_folder_is_never_taken(source):
    home, strangers = source / "profiles" / "chips-a-1", source / "profiles" / "chips-b-2"
    clone.make(source, home, with_plugin=False)
    (home / "SOUL.md").write_text("Edited.")
    clone.make(source, home, with_plugin=False)
    assert (home / "SOUL.md").read_text() == "Edited."

    strangers.mkdir()
    (strangers / "mine").touch()
    with pytest.raises(HermesError):
        clone.make(source, strangers, with_plugin=False)
    assert [path.name for path in strangers.iterdir()] == ["mine"]
    assert not made_profiles.drafts_in(source)


def test_a_token_that_comes_in_by_a_merge_fails_the_copy(source):
    (source / "config.yaml").write_text("base: &b {slack: {token: secret-1}}\ngateway: {<<: *b}\n")
    with pytest.raises(HermesError, match="cannot be left out"):
        clone.make(source, source / "profiles" / "chips-a-1", with_plugin=False)
    assert not list((source / "profiles").iterdir())
