"""What a profile's connection reads from Hermes's config."""

import pytest

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.hermes.profile import Profile


@pytest.fixture
def connection_with(tmp_path):
    def make(config):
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
