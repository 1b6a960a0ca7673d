import json
import os
import sys

import pytest

from chips_hermes.service import variables

SHELL = {
    "API_SERVER_KEY": "the-hermes-key",
    "WORK_KEY": "the-work-key",
    "HTTPS_PROXY": "http://me:password@127.0.0.1:1",
    "CHIPS_URL": "http://127.0.0.1:2",
    "CHIPS_HARNESS_TOKEN": "the-chips-key",
}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    file = tmp_path / "env.json"
    file.write_text(json.dumps(SHELL))
    return file


def test_keys_go_in_the_private_file_and_a_link_goes_nowhere(home):
    shell = SHELL | {"CHIPS_JOIN_LINK": "a-link", "UNRELATED_KEY": "another"}
    assert not shell.keys() & variables.public(shell, home).keys()
    assert variables.private(shell, ["WORK_KEY"], "the-chips-key", {}) == SHELL


def test_a_key_that_a_link_replaced_or_that_hermess_env_file_holds_is_not_saved():
    in_files = {"API_SERVER_KEY": "the-hermes-key"}
    assert variables.private(SHELL, [], "a-newer-key", in_files).keys() == {"HTTPS_PROXY"}


def test_the_services_path_is_the_persons_own_without_what_may_not_last(home):
    given = f"{sys.prefix}/bin:.:node_modules/.bin:/opt/mine"
    folders = variables.public({"PATH": given}, home)["PATH"].split(":")
    assert folders[:2] == ["/opt/mine", f"{home}/.local/bin"] and "/usr/bin" in folders


def test_a_later_shell_gets_the_saved_keys_that_it_lacks(saved):
    os.environ["WORK_KEY"] = "newer"
    variables.recall(saved)
    assert (os.environ["API_SERVER_KEY"], os.environ["WORK_KEY"]) == ("the-hermes-key", "newer")
    assert os.environ["CHIPS_HARNESS_TOKEN"] == "the-chips-key"
    assert "HTTPS_PROXY" not in os.environ


def test_a_saved_chips_key_is_not_recalled_for_another_chips(saved):
    os.environ["CHIPS_URL"] = "http://127.0.0.1:3"
    variables.recall(saved)
    assert "CHIPS_HARNESS_TOKEN" not in os.environ


@pytest.mark.parametrize("text", ["", "[1]", '{"A": 1}'])
def test_a_damaged_file_counts_as_empty(saved, text):
    saved.write_text(text)
    assert variables.recall(saved) == {}
