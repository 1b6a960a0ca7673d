import pytest

from chips_hermes.errors import HermesError
from chips_hermes.hermes.plugin import folder, shipped
from chips_hermes.hermes.setup import plan, plugin, yaml_text
from chips_hermes.hermes.setup.journal import Journal

LATER = "added: later\n"


@pytest.mark.parametrize(
    "config",
    [
        "# Mine\nmodel: a\n",
        "plugins:\n  disabled: [x]\n",
        "plugins:\n  enabled: []  # None yet\n",
        "plugins:\n  enabled: [a, 'b']\n",
        "plugins:\n  enabled:\n  - a  # Why\n  - b\n",
        "\ufeffplugins:\r\n  enabled:\r\n    # Mine\r\n    - a\r\n",
    ],
)
def test_it_is_enabled_beside_the_users_own_and_taken_out_again(tmp_path, config):
    home, journal = tmp_path / "hermes", Journal(tmp_path / "state")
    home.mkdir()
    path = home / "config.yaml"
    path.write_bytes(config.encode())
    others = yaml_text.read(config, ("plugins", "enabled")) or []

    journal.apply(list(plugin.lacking(home)), [])
    assert yaml_text.read(path.read_text(), ("plugins", "enabled")) == ["chips", *others]
    assert {each.name: each.read_text() for each in folder(home).iterdir()} == shipped()
    assert list(plugin.lacking(home)) == []

    (folder(home) / "turns").mkdir()
    path.write_bytes(path.read_bytes() + LATER.encode())
    journal.undo()
    assert path.read_bytes() == (config + LATER).encode()
    assert not folder(home).exists()


def test_an_older_plugin_is_replaced(tmp_path):
    journal = Journal(tmp_path / "state")
    assert "in place of" not in plan.diff(plugin.lacking(tmp_path))
    journal.apply(list(plugin.lacking(tmp_path)), [])
    (folder(tmp_path) / "calls.py").write_text("older")
    assert "in place of the old one" in plan.diff(plugin.lacking(tmp_path))
    journal.apply(list(plugin.lacking(tmp_path)), [])
    assert (folder(tmp_path) / "calls.py").read_text() == shipped()["calls.py"]


def test_a_setting_that_is_no_list_is_named_and_nothing_is_changed(tmp_path):
    (tmp_path / "config.yaml").write_text("plugins:\n  enabled: true\n")
    with pytest.raises(HermesError, match=r"has no list at plugins\.enabled"):
        Journal(tmp_path / "state").apply(list(plugin.lacking(tmp_path)), [])
    assert not folder(tmp_path).exists()
