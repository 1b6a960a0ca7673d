"""`setup`, checked by the real Hermes."""

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.hermes.home import approval_timeout, read_env


def contents(hermes):
    return [(hermes.home / name).read_bytes() for name in (".env", "config.yaml")]


@pytest.mark.parametrize("answer", ["\r", "no\r", "\x04", "\x03"])
async def test_only_a_yes_changes_hermess_files(manager, own_hermes, at_terminal, answer):
    before = contents(own_hermes)
    code, output = await at_terminal(manager, ["setup"], answer)
    assert code != 0 and "+ approvals.timeout: 1800" in output and "Traceback" not in output
    assert contents(own_hermes) == before


async def test_with_no_terminal_it_shows_the_change_and_says_how_to_go_ahead(manager, own_hermes):
    before = contents(own_hermes)
    done = await manager.run("setup")
    assert done.code == 1 and "approvals.timeout" in done.output and "setup --yes" in done.output
    assert contents(own_hermes) == before


async def test_a_gateway_running_with_its_api_server_off_comes_back_with_it_on_until_undone(
    manager, own_hermes, turn_api_server_off, at_terminal
):
    turn_api_server_off()
    before = contents(own_hermes)
    manager.command, command = [str(own_hermes.executable)], manager.command
    by_hand = manager.spawn("gateway", "run")
    manager.command = command

    code, output = await at_terminal(manager, ["setup"], "y\r")
    assert code == 0 and "would then be restarted" in output, output
    key = read_env(own_hermes.home)["API_SERVER_KEY"]
    async with http_client(own_hermes.url, key) as http:
        assert (await http.get("/v1/models")).status_code == 200
    assert by_hand.exit_code is not None and key not in output
    assert approval_timeout(own_hermes.home) == 1800
    assert "nothing to change" in (await manager.run("setup")).output

    assert (await manager.run("setup", "--undo", "--yes")).code == 0
    assert contents(own_hermes) == before
    assert "nothing to undo" in (await manager.run("setup", "--undo")).output
