"""What a profile's connection reads from Hermes's config."""

import pytest

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.hermes import runs
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.waiting import until


@pytest.fixture
def connection_with(tmp_path):
    def make(config, env=""):
        (tmp_path / ".env").write_text(env)
        (tmp_path / "config.yaml").write_text(config)
        url = "http://127.0.0.1:1"
        profile = Profile("default", url, url, "k" * 32, ".env", tmp_path, tmp_path)
        return ProfileConnection(profile, tmp_path, Clock(), lambda: None)

    return make


@pytest.mark.parametrize(
    ("written", "window"), [("64000", 64000), ("'64000'", 64000), ("0", None), ("64k", None)]
)
def test_the_window_is_read_with_or_without_quotes(connection_with, written, window):
    assert connection_with(f"model:\n  context_length: {written}\n").window == window


@pytest.mark.parametrize(
    ("terminal", "sees"),
    [
        ("{}", True),
        ("{backend: ssh}", False),
        ("{backend: docker}", False),
        ("{backend: docker, docker_volumes: ['/a:/a']}", True),
    ],
)
def test_a_terminal_elsewhere_cannot_see_the_folders(connection_with, terminal, sees):
    assert connection_with(f"terminal: {terminal}\n").sees_folders == sees


@pytest.mark.parametrize(
    ("env", "config", "backend", "sees"),
    [
        ("", "", "local", True),
        ("TERMINAL_ENV=docker", "", "docker", False),
        ("TERMINAL_ENV=docker\nTERMINAL_DOCKER_VOLUMES='[\"/a:/a\"]'", "", "docker", True),
        ("TERMINAL_ENV=docker\nTERMINAL_DOCKER_VOLUMES=[]", "", "docker", False),
        ("TERMINAL_ENV=docker", "terminal: {backend: local}", "local", True),
    ],
)
def test_the_terminal_may_be_named_in_the_env_file(connection_with, env, config, backend, sees):
    connection = connection_with(config, env)
    assert (connection.terminal_backend, connection.sees_folders) == (backend, sees)


def test_a_file_that_can_no_longer_be_read_counts_as_it_last_was(connection_with, tmp_path):
    connection = connection_with("terminal: {backend: ssh}")
    assert connection.terminal_backend == "ssh"
    (tmp_path / "config.yaml").write_text("terminal: [")
    assert connection.terminal_backend == "ssh"
    (tmp_path / "config.yaml").write_text("terminal: {}")
    assert connection.terminal_backend == "local"


@pytest.mark.parametrize("named_by", ["default", "research"])
async def test_a_profiles_terminal_is_the_one_that_its_gateway_gives_it(
    make_hermes, model, tmp_path, named_by
):
    hermes = await make_hermes(profiles=["research"], start=False)
    home = hermes.profile_home("research")
    (home / ".env").write_text(f"API_SERVER_KEY={hermes.key}\n")
    with (hermes.profile_home(named_by) / ".env").open("a") as env:
        env.write("TERMINAL_ENV=ssh\n")  # With no host named, it fails before it dials anything.
    await hermes.start()
    url = f"{hermes.url}/p/research"
    profile = Profile("research", hermes.url, url, hermes.key, ".env", home, hermes.home)
    connection = ProfileConnection(profile, tmp_path, Clock(), lambda: None)
    async with connection.client.http:
        await connection.check()
        await runs.start(connection.client, {"input": "where [[run echo $((6*7))here]]"}, None)
        (result,) = await until(
            lambda: [result for asked in model.find("where") for result in asked.results],
            "the command's result",
        )
    assert connection.terminal_backend == ("local" if "42here" in result else "ssh")
