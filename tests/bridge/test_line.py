from types import SimpleNamespace

import pytest

from chips_hermes.bridge.line import Line
from chips_hermes.hermes.profile import Profile


@pytest.fixture
def line_with(tmp_path):
    def make(config):
        (tmp_path / "config.yaml").write_text(config)
        url = "http://127.0.0.1:1"
        profile = Profile("default", url, url, "k" * 32, ".env", tmp_path, tmp_path)
        launch = SimpleNamespace(paths=SimpleNamespace(state=tmp_path), manage_gateway=False)
        return Line(profile, launch, lambda: None)

    return make


@pytest.mark.parametrize(
    ("written", "window"), [("64000", 64000), ("'64000'", 64000), ("0", None), ("64k", None)]
)
def test_the_window_is_read_with_or_without_quotes(line_with, written, window):
    assert line_with(f"model:\n  context_length: {written}\n").window == window


@pytest.mark.parametrize(
    ("terminal", "sees"),
    [
        ("{}", True),
        ("{backend: ssh}", False),
        ("{backend: docker}", False),
        ("{backend: docker, docker_volumes: ['/a:/a']}", True),
    ],
)
def test_a_terminal_elsewhere_cannot_see_the_folders(line_with, terminal, sees):
    assert line_with(f"terminal: {terminal}\n").sees_folders == sees
