"""The commands that `workflow` tells a person to run next."""

import pytest

from chips_hermes.cli import workflow


@pytest.mark.parametrize("is_default", [True, False])
def test_they_name_the_config_that_it_was_given(home, capsys, is_default):
    config = home / "other.json"
    config.write_text("{}")
    workflow.run(None if is_default else config, verb="new", json=False, workflow="morning")
    option = "" if is_default else f" --config {config}"
    assert f"To run it: chips-hermes{option} workflow run morning" in capsys.readouterr().out
