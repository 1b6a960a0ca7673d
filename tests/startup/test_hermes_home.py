import pytest

from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import home as hermes_home
from chips_hermes.hermes.home import find_executable, find_home
from chips_hermes.hermes.settings import CurrentSettings, read_env

CLEAN = "API_SERVER_KEY=abc123\nAPI_SERVER_PORT=9000\n"


@pytest.fixture(autouse=True)
def _only_places_in_home(monkeypatch):
    in_home = [place for place in hermes_home._USUAL_PLACES if place.startswith("~")]
    monkeypatch.setattr(hermes_home, "_USUAL_PLACES", in_home)


def install(path):
    path.parent.mkdir(parents=True)
    path.touch(mode=0o700)
    return path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("API_", "export API_").encode(),
        CLEAN.replace("=", " = ").replace("\n", "  # a note\n").encode(),
        b"API_SERVER_KEY=\"abc123\"\nAPI_SERVER_PORT='9000'",
        b"# caf\xe9\nAPI_SERVER_KEY=old\nnot a setting\n" + CLEAN.encode(),
        b"A=abc\nAPI_SERVER_KEY=${A}123\nAPI_SERVER_PORT=9000",
    ],
    ids=range(8),
)
def test_an_env_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    (tmp_path / ".env").write_bytes(saved)
    env = read_env(tmp_path)
    assert (env["API_SERVER_KEY"], env["API_SERVER_PORT"]) == ("abc123", "9000")


def test_a_key_that_cannot_be_read_names_its_line_and_not_its_value(tmp_path):
    (tmp_path / ".env").write_text('A=1\n\nAPI_SERVER_KEY="hush-hush\n')
    with pytest.raises(ConfigError, match=r"\.env, line 3: API_SERVER_KEY") as raised:
        read_env(tmp_path)
    assert "hush" not in str(raised.value)


def test_the_home_is_the_configs_then_the_variables_then_the_usual_one(home, monkeypatch):
    assert find_home() == home / ".hermes"
    monkeypatch.setenv("HERMES_HOME", "~/other")
    assert find_home() == home / "other"
    assert find_home(home / "named") == home / "named"


def test_the_command_is_the_named_one_then_paths_then_a_usual_one(home, programs, monkeypatch):
    usual = install(home / ".local" / "bin" / "hermes")
    assert find_executable() == usual
    on_path = programs("hermes")
    assert find_executable() == on_path
    monkeypatch.setenv("HERMES_BIN", str(usual))
    assert find_executable() == usual


def test_a_named_command_that_is_missing_is_not_passed_over(programs, monkeypatch):
    programs("hermes")
    monkeypatch.setenv("HERMES_BIN", "~/gone")
    with pytest.raises(HermesError, match=r"~/gone, from .* is not a program"):
        find_executable()


def test_with_no_command_every_path_tried_is_listed_with_how_to_install_it(tmp_path):
    with pytest.raises(HermesError) as raised:
        find_executable()
    for tried in (f"{tmp_path}/bin/hermes", "~/.hermes/hermes-agent/venv", "~/.local/bin/hermes"):
        assert tried in raised.value.cause
    assert raised.value.fix.endswith("https://hermes-agent.nousresearch.com/install.sh | bash")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("approvals:\n  timeout: 90", 90),
        ("approvals: {timeout: 1}\napprovals: {timeout: '5'}", 5),
        ("approvals: {timeout: off}", None),
        ("approvals: {timeout: .inf}", None),
        ("approvals: [", None),
        ("", None),
    ],
)
def test_the_approval_timeout_is_read_as_hermes_reads_it(tmp_path, text, seconds):
    (tmp_path / "config.yaml").write_text(text)
    assert CurrentSettings(tmp_path).get().approval_timeout == seconds
