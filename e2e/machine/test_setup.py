"""`setup`, checked by the real Hermes."""

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.hermes.settings import Settings, read_env
from chips_hermes.sandbox.child import Child
from chips_hermes.sandbox.waiting import until


def contents(hermes):
    return [(hermes.home / name).read_bytes() for name in (".env", "config.yaml")]


@pytest.fixture
def start_by_hand(own_hermes):
    """Runs `hermes gateway run`. What it prints is kept apart from the bridge's output."""
    started = []

    async def start():
        command, log = [str(own_hermes.executable), "gateway", "run"], own_hermes.root / "by-hand"
        started.append(Child(command, own_hermes.env, own_hermes.work, log))
        await until((own_hermes.home / "gateway.lock").exists, "the gateway")
        return started[-1]

    yield start
    for gateway in started:
        gateway.close()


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
    manager, own_hermes, turn_api_server_off, at_terminal, start_by_hand
):
    turn_api_server_off()
    before = contents(own_hermes)
    by_hand = await start_by_hand()

    code, output = await at_terminal(manager, ["setup"], "y\r")
    assert code == 0 and "would then be restarted" in output, output
    key = read_env(own_hermes.home)["API_SERVER_KEY"]
    async with http_client(own_hermes.url, key) as http:
        assert (await http.get("/v1/models")).status_code == 200
    assert by_hand.exit_code is not None and key not in output
    assert Settings(own_hermes.home).approval_timeout == 1800
    assert "nothing to change" in (await manager.run("setup")).output

    assert (await manager.run("setup", "--undo", "--yes")).code == 0
    assert contents(own_hermes) == before
    assert "nothing to undo" in (await manager.run("setup", "--undo")).output


async def test_a_key_under_gateway_api_server_is_used_and_never_replaced(
    manager, own_hermes, turn_api_server_off, start_by_hand
):
    turn_api_server_off()
    with (own_hermes.home / "config.yaml").open("a") as config:
        config.write(f"gateway:\n  api_server:\n    enabled: true\n    key: {own_hermes.key}\n")
    await start_by_hand()

    done = await manager.run("setup", "--yes", timeout=180)
    assert done.code == 0 and own_hermes.key not in done.output, done.output
    async with http_client(own_hermes.url, own_hermes.key) as http:
        assert (await http.get("/v1/models")).status_code == 200
    assert "is ready, and takes the key" in (await manager.run("doctor")).output


async def test_a_key_that_only_the_running_gateway_has_is_not_replaced_unannounced(
    make_bridge, hermes22
):
    (hermes22.home / ".env").write_text(f"API_SERVER_PORT={hermes22.port}\n")
    bridge = make_bridge(hermes22)
    assert "would lock out" in (await bridge.run("setup")).output
    given = await bridge.run("setup", env={"API_SERVER_KEY": hermes22.key})
    assert "your key, where Hermes reads it" in given.output and "lock out" not in given.output


async def test_a_cloned_profile_answers_after_setup_and_so_does_a_changed_key(
    chips, manager, own_hermes
):
    assert (await manager.run("gateway", "start", timeout=180)).code == 0
    if not await own_hermes.supports("runs_idempotency"):  # It serves no profile unless told to.
        with (own_hermes.home / "config.yaml").open("a") as config:
            config.write("gateway: {multiplex_profiles: true}\n")
    manager.command, command = [str(own_hermes.executable)], manager.command
    made = await manager.run("profile", "create", "research", "--clone", "--no-alias")
    assert made.code == 0, made.output
    manager.command = command
    manager.configure({"manageGateway": True, "agents": [{}, {"profile": "research"}]})

    done = await manager.run("setup", "--yes", timeout=180)
    assert done.code == 0, done.output
    await manager.start(chips.link())
    room = chips.open_room("Papers", await chips.agent("research"))
    assert (await room.turn("[[say Cloned.]]")).reply == "Cloned."

    env = own_hermes.home / ".env"
    env.write_text(env.read_text().replace(own_hermes.key, "a-new-key-" + "7" * 32))
    assert (await manager.run("gateway", "restart", timeout=180)).code == 0
    assert (await chips.home.turn("[[say Still here.]]")).reply == "Still here."


async def test_undo_says_that_a_changed_key_keeps_the_api_server_on(
    manager, own_hermes, turn_api_server_off
):
    turn_api_server_off()
    assert (await manager.run("setup", "--yes", timeout=180)).code == 0
    env, mine = own_hermes.home / ".env", "my-own-key-" + "7" * 32
    env.write_text(env.read_text().replace(read_env(own_hermes.home)["API_SERVER_KEY"], mine))
    done = await manager.run("setup", "--undo", "--yes")
    assert done.code == 0 and "API server stays on" in done.output and mine not in done.output
    assert read_env(own_hermes.home)["API_SERVER_KEY"] == mine
