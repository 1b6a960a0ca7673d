"""The real Hermes gateway, started and stopped by the command, by the bridge and from Chips."""

import os
import socket

from chips_hermes.sandbox.waiting import until

SLOW = 180  # Hermes takes seconds to start, and longer on a busy machine.


async def test_the_command_takes_over_a_gateway_started_by_hand(manager, own_hermes):
    async def gateway(verb):
        done = await manager.run("gateway", verb, timeout=SLOW)
        assert done.code == 0, done.output
        return done.output

    await own_hermes.start()
    assert "running already" in await gateway("start")
    assert "has restarted" in await gateway("restart")
    assert own_hermes.pid is None and len(own_hermes.gateways()) == 1
    socket.create_connection(("127.0.0.1", own_hermes.port)).close()
    assert "has stopped" in await gateway("stop")
    assert not own_hermes.gateways()
    assert "was not running" in await gateway("stop")


async def test_a_stranger_on_the_port_is_named(manager, own_hermes):
    with socket.create_server(("127.0.0.1", own_hermes.port)):
        done = await manager.run("gateway", "restart")
    assert done.code == 1 and f"pid {os.getpid()}" in done.output
    assert not own_hermes.gateways()


async def test_the_bridge_starts_a_gateway_that_is_down_unless_it_was_stopped(
    chips, manager, own_hermes
):
    await manager.start(chips.link(), wait=False)
    await manager.connected(SLOW)
    await chips.home.next_reply()
    [first] = own_hermes.gateways()

    first.kill()
    await until(lambda: not first.is_running(), "the gateway to end")
    chips.home.say("[[say Back.]]")
    assert (await chips.home.next_reply(timeout=SLOW)).text == "Back."

    assert (await manager.run("gateway", "stop", timeout=SLOW)).code == 0
    await manager.restart()
    await chips.status("trouble", SLOW)
    assert not own_hermes.gateways()

    await own_hermes.start()
    await until(lambda: not any(manager.paths.state.glob("*.stopped")), "the stop to be forgotten")


async def test_restart_in_chips_restarts_the_gateway_and_reports_how_it_came_back(
    chips, manager, own_hermes
):
    await own_hermes.start()
    await manager.start(chips.link())
    await chips.home.next_reply()
    await chips.status("ok")

    assert chips.restart() == 1
    await chips.status("ok", SLOW)
    assert own_hermes.pid is None and len(own_hermes.gateways()) == 1
    assert (await chips.home.turn("[[say Back.]]")).reply == "Back."

    env = own_hermes.home / ".env"
    env.write_text(env.read_text().replace(f"PORT={own_hermes.port}", "PORT=1"))
    chips.restart()
    assert "port 1," in await chips.status("trouble", SLOW)


async def test_a_restart_names_the_turn_that_it_would_end_and_a_person_can_say_no(
    chips, manager, own_hermes, model, at_terminal
):
    await own_hermes.start()
    await manager.start(chips.link())
    await chips.home.next_reply()
    hold = model.hold()
    chips.home.say(f"Write the report {hold} [[say Written.]]")
    await hold.reached()

    for words in (["gateway", "restart"], ["gateway", "stop"], ["setup"]):
        code, said = await at_terminal(manager, words, "n\n")
        assert code == 1 and 'Hermes: "Write the report' in said.partition("[y/N]")[0]
    hold.release()
    assert (await (await chips.home.next_run()).ended()).reply == "Written."
