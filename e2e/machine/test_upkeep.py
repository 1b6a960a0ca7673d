"""`hermes update` and `hermes dashboard` beside the real Hermes.

The update is a stand-in checkout's. The real one would end every gateway and dashboard of the user.
"""

import httpx

from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until
from tests.hermes.upkeep import upstream

__all__ = ["upstream"]


async def test_an_update_names_the_turn_it_ends_and_leaves_a_gateway_with_its_plugin(
    chips, own_hermes, manager, upstream, model, at_terminal
):
    upstream.commit({"real": str(own_hermes.executable)})
    upstream.install(manager.home, own_hermes.home)
    manager.env["HERMES_BIN"] = str(manager.home / ".local/bin/hermes")
    own_hermes.install_plugin()
    await manager.start(chips.link())
    await chips.connected()
    room = chips.home
    await room.next_reply()
    room.say(f"Sort the mail {(held := model.hold())}")
    run = await room.next_run()
    await model.heard("Sort the mail")
    before = own_hermes.gateways()

    upstream.commit({"version": "1.1.0", "drops plugins": "yes"})
    code, said = await at_terminal(manager, ["hermes", "update"], "n\n")
    assert code == 1 and "ends these turns in Chips" in said and "Sort the mail" in said
    assert own_hermes.gateways() == before

    (hold := own_hermes.home / "slow update").touch()
    update = manager.spawn("hermes", "update", "--yes")
    await run.ended()
    held.release()  # Or the gateway lingers until it is killed.
    await until(lambda: "Pulled." in update.output, "the update to be under way", 120)
    assert own_hermes.gateways() == []
    room.say("[[say Still here.]]")
    hold.unlink()
    assert await update.wait(180) == 0, update.output
    assert "It answers, and has loaded the chips plugin." in update.output
    assert len(own_hermes.gateways()) == 1
    run = await room.next_run()
    await run.ended()
    assert run.reply == "Still here."


async def test_a_gateway_that_the_bridge_may_not_manage_is_left_running(
    hermes, make_bridge, upstream
):
    bridge, pid = make_bridge(hermes), hermes.pid
    upstream.install(bridge.home, bridge.home)
    upstream.commit({"version": "1.1.0"})
    done = await bridge.run("hermes", "update", "--yes")
    assert done.code == 0 and "keeps its old code until you restart it" in done.output
    assert hermes.pid == pid


async def test_the_real_dashboard_outlives_the_command_or_is_said_to_have_no_pages(
    hermes, make_bridge
):
    offline = {name: value for name, value in hermes.env.items() if name != "HOME"}
    bridge = make_bridge(hermes, env=offline | {"HERMES_BIN": str(hermes.executable)})
    dashboard, port = Dashboard(bridge.paths.state), free_port()
    has_pages = any(hermes.executable.parents[1].glob("lib/*/*/hermes_cli/web_dist/index.html"))
    try:
        done = await bridge.run("hermes", "dashboard", "start", "--port", str(port), timeout=180)
        if has_pages:
            assert done.code == 0, done.output
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}") as http:
                assert "<title>Hermes" in (await http.get("/")).text
            assert "has stopped" in (await bridge.run("hermes", "dashboard", "stop")).output
        else:
            assert done.code == 1 and "without its dashboard's pages" in done.output
        assert dashboard.members() == [] and hermes.pid
    finally:
        dashboard.stop()
    done = await bridge.run("hermes", "update", "--check")
    assert done.code == 1 and "installed as a Python package" in done.output
