"""What `setup` does to Hermes's files. e2e/machine/test_setup.py runs it on the real Hermes."""

import codecs
import io
from dataclasses import replace

import pytest
from dotenv import dotenv_values
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from chips_hermes.errors import HermesError, StateError
from chips_hermes.hermes.command import Command
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import Settings, read_env
from chips_hermes.hermes.settings.api_server import readings
from chips_hermes.hermes.setup import env_text, yaml_text
from chips_hermes.hermes.setup.changes import EnvValue, YamlValue
from chips_hermes.hermes.setup.journal import Journal
from chips_hermes.hermes.setup.observed import Observed
from chips_hermes.hermes.setup.plan import diff, plan

KEY = "0123456789abcdef" * 2
TIMEOUT = ("approvals", "timeout")


class Hermes:
    def __init__(self, root):
        self.home = root / ".hermes"
        self.home.mkdir()
        self.env, self.yaml = self.home / ".env", self.home / "config.yaml"
        self.program = root / "hermes"
        self.checks_with("exit 0")
        url = "http://127.0.0.1:8642"  # Only read, never reached.
        self.profile = Profile("default", url, url, "", "", self.home, self.home)
        self.journal = Journal(root / "state")
        self.seen = Observed()

    def checks_with(self, script):
        self.program.write_text(f"#!/bin/sh\n{script}\n")
        self.program.chmod(0o700)

    def plan(self):
        return plan([self.profile], self.seen)

    def set_up(self):
        return self.journal.apply(self.plan(), [Command(self.home)])

    def files(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}


@pytest.fixture
def mine(home, monkeypatch):
    hermes = Hermes(home)
    monkeypatch.setenv("HERMES_BIN", str(hermes.program))
    return hermes


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "approvals:\n  timeout: 1800\n"),
        ("# Mine\na:   1", "# Mine\na:   1\napprovals:\n  timeout: 1800\n"),
        ("approvals:\n  timeout: 60  # short\n", "approvals:\n  timeout: 1800  # short\n"),
        ("approvals:\n  timeout: '60'\n", "approvals:\n  timeout: 1800\n"),
        ("approvals:\n  timeout:\nb: 1\n", "approvals:\n  timeout: 1800\nb: 1\n"),
        ("approvals:\n    mode: off\n", "approvals:\n    timeout: 1800\n    mode: off\n"),
        ("approvals: {mode: manual}\n", "approvals: {timeout: 1800, mode: manual}\n"),
        ("approvals: {}\n", "approvals: {timeout: 1800}\n"),
        ("approvals: null # no\nb: 1\n", "approvals:  # no\n  timeout: 1800\nb: 1\n"),
        ("a: é\r\napprovals:\r\n  b: 1\r\n", "a: é\r\napprovals:\r\n  timeout: 1800\r\n  b: 1\r\n"),
        ("\ufeffapprovals:\n  timeout: 5\n", "\ufeffapprovals:\n  timeout: 1800\n"),
        ("---\na: 1\n...\n", "---\na: 1\napprovals:\n  timeout: 1800\n...\n"),
        ("approvals:\n  timeout: 5\n  timeout: 6\n", "approvals:\n  timeout: 5\n  timeout: 1800\n"),
    ],
)
def test_only_the_timeout_changes_in_the_text_of_config_yaml(before, after):
    assert yaml_text.assign(before, TIMEOUT, "1800") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "ON=true\n"),
        ("# ON=false\nA=1", "# ON=false\nA=1\nON=true\n"),
        ("export ON = 'false'  # why\nB=2\n", "export ON = true  # why\nB=2\n"),
        ("ON=\r\nB=2\r\n", "ON=true\r\nB=2\r\n"),
        ("ON=no\nON=false\n", "ON=no\nON=true\n"),
        ('A="x\nON=false\n"\n', 'A="x\nON=false\n"\nON=true\n'),
    ],
)
def test_only_the_one_value_changes_in_the_text_of_an_env_file(before, after):
    assert env_text.assign(before, "ON", "true") == after


NAMES = st.sampled_from(["approvals", "timeout", "mode", "é"])
TREES = st.recursive(
    st.integers(0, 99) | st.text("a #:'\"\n😀", max_size=5),
    lambda inner: st.dictionaries(NAMES, inner, max_size=3) | st.lists(inner, max_size=2),
    max_leaves=6,
)
SECTIONS = st.dictionaries(NAMES, TREES, max_size=3)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(SECTIONS, SECTIONS, st.booleans())
def test_a_yaml_edit_keeps_every_other_setting_and_can_be_taken_out(others, approvals, flow):
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style = flow
    approvals = approvals | {"mode": "manual"}
    approvals.pop("timeout", None)
    tree = others | {"approvals": approvals}
    yaml.dump(tree, text)
    edited = yaml_text.assign(text.getvalue(), TIMEOUT, "1800")
    assert yaml.load(edited) == tree | {"approvals": approvals | {"timeout": 1800}}
    assert yaml.load(yaml_text.remove(edited, TIMEOUT)) == tree


@pytest.mark.parametrize("value", ["it's a key", 'a "b" # c', "back\\slash", "a=b c"])
def test_a_value_with_quotes_or_a_hash_reads_back_as_it_was_given(home, value):
    text = EnvValue(path=home, why="", name="K", value=value).made("A=1\n")
    assert dotenv_values(stream=io.StringIO(text)) == {"A": "1", "K": value}


def test_setup_turns_the_server_on_with_a_private_fresh_key_and_then_has_nothing_to_do(mine):
    mine.env.write_text("# Mine\nOTHER=1\n")
    mine.env.chmod(0o644)
    backups = mine.set_up()
    values = read_env(mine.home)
    assert values["API_SERVER_ENABLED"] == "true" and len(values["API_SERVER_KEY"]) == 64
    assert mine.env.read_text().startswith("# Mine\nOTHER=1\n")
    assert Settings(mine.home).approval_timeout == 1800
    assert b"# Mine\nOTHER=1\n" in [backup.read_bytes() for backup in backups]
    assert {path.stat().st_mode & 0o777 for path in (mine.env, *backups)} == {0o600}
    assert mine.plan() == []


def test_a_good_key_and_a_longer_timeout_are_left_alone(mine):
    mine.env.write_text(f"API_SERVER_KEY={KEY}\n")
    mine.yaml.write_text("approvals:\n  timeout: 7200\n")
    assert not {"API_SERVER_KEY", "approvals.timeout"} & {each.name for each in mine.plan()}


IN_CONFIG = f"gateway:\n  api_server:\n    enabled: true\n    key: {KEY}\n    port: 9000\n"


@pytest.mark.parametrize("config", [IN_CONFIG, IN_CONFIG.replace(KEY, "${SET}")])
def test_a_server_that_config_yaml_turns_on_is_left_alone(mine, config):
    mine.yaml.write_text(config)
    assert not [each for each in mine.plan() if "api_server" in each.name.lower()]


@pytest.mark.parametrize(
    ("env", "config", "is_deaf"),
    [
        ("", IN_CONFIG, True),
        ("", IN_CONFIG.replace("true", "false"), False),
        ("", IN_CONFIG.replace("    enabled: true\n", ""), False),
        ("API_SERVER_KEY=tiny\n", IN_CONFIG, True),
        (f"MINE={KEY}\n", IN_CONFIG.replace(KEY, "${MINE}"), True),
        (f"API_SERVER_KEY={KEY}\n", "api_server: {enabled: no, port: 9000}\n", True),
    ],
    ids=["not read", "disabled", "not enabled", "weak in .env", "by reference", "overruled"],
)
def test_a_server_that_is_off_comes_on_for_every_release_with_its_own_key_and_port(
    mine, env, config, is_deaf
):
    mine.env.write_text(env)
    mine.yaml.write_text(config)
    before = mine.files()
    mine.seen.deaf = {mine.home} if is_deaf else set()
    mine.set_up()
    found = {(each.serves, each.key.text, each.port.text) for each in readings(mine.home)}
    assert found == {(True, KEY, "9000")}
    assert mine.plan() == []
    mine.journal.undo()
    assert mine.files() == before


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_an_edit_keeps_the_mark_and_the_order_of_a_files_bytes(mine, encoding):
    original = "\ufeff# café\nA=1\n".encode(encoding)
    mine.env.write_bytes(original)
    mine.set_up()
    assert mine.env.read_bytes().startswith(original + "API_SERVER_".encode(encoding))


def test_a_file_in_an_encoding_that_hermes_does_not_read_is_refused(mine):
    mine.env.write_bytes("A=1\n".encode("utf-32"))
    with pytest.raises(HermesError, match="an encoding that Hermes does not read"):
        mine.plan()


def test_a_key_given_in_the_shell_becomes_hermess_own(mine):
    mine.profile = replace(mine.profile, key=KEY, key_source="the variable API_SERVER_KEY")
    mine.set_up()
    assert read_env(mine.home)["API_SERVER_KEY"] == KEY


def test_a_key_that_a_byte_order_mark_hides_from_hermes_is_written_again(mine):
    mine.env.write_bytes(codecs.BOM_UTF8 + f"API_SERVER_KEY={KEY}\n".encode())
    mine.set_up()
    assert dotenv_values(mine.env)["API_SERVER_KEY"] == KEY


def test_the_diff_shows_no_key_old_or_new(mine):
    mine.env.write_text("API_SERVER_KEY=tiny\nOTHER=not-for-your-eyes\n")
    changes = mine.plan()
    [key] = [each.value for each in changes if each.name == "API_SERVER_KEY"]
    shown = diff(changes)
    assert "+ API_SERVER_KEY=" in shown
    assert not any(secret in shown for secret in (key, "tiny", "not-for-your-eyes"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_an_env_file_keeps_its_encoding_and_undo_restores_every_byte(mine, encoding):
    original = "# café\r\nA=1\r\n".encode(encoding)
    mine.env.write_bytes(original)
    mine.set_up()
    assert mine.env.read_bytes().decode(encoding).startswith("# café\r\nA=1\r\nAPI_SERVER_")
    mine.journal.undo()
    assert mine.files() == {mine.env: original}


def test_a_file_that_is_a_link_stays_one(mine, tmp_path):
    target = tmp_path / "dotfiles.yaml"
    target.write_text("a: 1\n")
    mine.yaml.symlink_to(target)
    mine.set_up()
    assert mine.yaml.is_symlink() and "timeout: 1800" in target.read_text()


@pytest.mark.parametrize(
    ("script", "said"),
    [("echo no such model; exit 3", "no such model"), ("echo Failed to parse", "could not parse")],
)
def test_the_files_are_restored_when_hermess_own_check_fails(mine, script, said):
    mine.env.write_text("A=1\n")
    mine.checks_with(script)
    with pytest.raises(HermesError, match=f"{said}.*Nothing was changed"):
        mine.set_up()
    assert mine.files() == {mine.env: b"A=1\n"}
    assert not mine.journal.preview_undo().undone


def test_a_file_that_is_read_only_leaves_the_others_unchanged_too(mine):
    mine.yaml.write_text("a: 1\n")
    mine.yaml.chmod(0o400)
    with pytest.raises(HermesError, match=r"config\.yaml is read-only"):
        mine.set_up()
    assert mine.files() == {mine.yaml: b"a: 1\n"}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\napi_key: [hush-hush\n", "not valid YAML near line 3"),
        ("approvals: manual\n", "no section of settings at approvals"),
        ("approvals: &a {timeout: 5}\nother: *a\n", "cannot be changed alone"),
        ("[" * 5000, "nested more than 50 deep"),
        (BOMB, "over 100,000 values"),
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=["broken", "scalar", "shared", "deep", "bomb", "large"],
)
def test_a_config_that_cannot_take_the_change_is_refused_before_anyone_is_asked(mine, text, said):
    mine.yaml.write_text(text)
    with pytest.raises(HermesError, match=said) as raised:
        mine.plan()
    assert "hush-hush" not in str(raised.value)


def test_undo_keeps_what_a_person_has_changed_since(mine):
    mine.env.write_text("API_SERVER_ENABLED='false' # off\n")
    mine.yaml.write_text("approvals:\n  timeout: 60\n")
    mine.set_up()
    mine.env.write_text(mine.env.read_text() + "LATER=1\n")
    mine.yaml.write_text(mine.yaml.read_text().replace("1800", "900"))
    assert [each.name for each in mine.journal.undo().kept] == ["approvals.timeout"]
    assert mine.env.read_text() == "API_SERVER_ENABLED='false' # off\nLATER=1\n"
    assert Settings(mine.home).approval_timeout == 900


def test_undo_reverses_several_runs(mine):
    mine.yaml.write_text("a: 1\n")
    mine.set_up()
    mine.journal.apply([YamlValue(path=mine.yaml, why="", keys=("a",), value="2")], [])
    mine.journal.undo()
    assert mine.files() == {mine.yaml: b"a: 1\n"}
    assert not list(mine.journal.folder.glob("backup-*"))


def test_a_damaged_record_undoes_nothing_and_points_to_the_backups(mine):
    mine.set_up()
    before = mine.files()
    (mine.journal.folder / "journal.json").write_text("[{")
    with pytest.raises(StateError, match="from the backups"):
        mine.journal.undo()
    assert mine.files() == before
