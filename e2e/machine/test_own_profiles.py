"""Agents that are made in Chips get profiles of their own, on the real Hermes."""

from chips_hermes.hermes import made_profiles
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until

SLOW = 180
ASK = tool("chips_ask", question="Which one?", options=["Tea", "Coffee"])


def remember(words):
    return tool("memory", action="add", target="memory", content=words)


def memory(home):
    return "".join(file.read_text() for file in home.glob("memories/*.md"))


async def test_a_profiles_life_from_a_gateway_that_does_not_serve_it_to_its_deletion(
    chips, manager, own_hermes, model
):
    root = own_hermes.home
    await own_hermes.start()
    manager.configure({"manageGateway": True, "ownProfiles": True})
    await manager.start(chips.link(ALL_BUT_THE_DIAL))
    await chips.home.next_reply()
    await chips.home.turn(remember("main-likes-tea"))

    early = await chips.room_with_agent("Early")
    assert "chips-hermes setup" in (await early.next_reply()).text
    assert "chips-hermes setup" in (await early.turn(remember("too-soon"))).error
    assert "multiplex_profiles is off" in (await manager.run("doctor")).output
    done = await manager.run("setup", "--yes", timeout=SLOW)
    assert done.code == 0, done.output
    assert (await early.turn("[[say Served.]]", timeout=SLOW)).reply == "Served."

    kitchen = chips.ask_for_room(f"first-words {remember('cook-likes-jam')}", agent_name="Cook")
    assert (await (await kitchen.next_run()).ended()).state == "done"
    (home,) = made_profiles.in_home(root, kitchen.agent.id)
    assert "main-likes-tea" not in (await model.heard("first-words")).system
    assert "cook-likes-jam" in memory(home) and "main-likes-tea" not in memory(home)
    assert memory(root).strip() == "main-likes-tea"

    kitchen.say(f"{ASK} [[result]]")  # Only the plugin has this tool.
    run = await kitchen.next_run()
    (await run.next_question()).answer("Tea")
    assert "Tea" in (await run.ended()).reply

    copy = chips.open_room("Copy")
    await copy.ask_for_fork(kitchen.agent).joined()
    await manager.kill()
    await manager.start()
    await copy.turn(f"from-the-fork {remember('fork-likes-figs')}")
    assert "first-words" in (await model.heard("from-the-fork")).text
    assert "fork-likes-figs" in memory(home)

    for agent in (kitchen.agent, copy.agent):
        agent.delete()
    await until(lambda: not home.exists(), "the profile to be deleted", SLOW)
    assert (await early.turn("[[say Still here.]]")).reply == "Still here."
    assert len(made_profiles.in_home(root)) == 1 and not home.exists()


async def test_agents_are_added_and_removed_with_no_restart(chips, hermes, start_bridge, model):
    bridge = await start_bridge(hermes)
    done = await bridge.run("agents", "add", "Ada", "--profile", "research", "--folder", "papers")
    assert done.code == 0 and "Chips has it, as Ada" in done.output, done.output
    room = chips.open_room("Papers", await chips.agent("Ada"))
    await room.turn("to-ada")
    system = (await model.heard("to-ada")).system
    assert "research profile" in system and str(bridge.home / "papers") in system
    assert "works in ~/papers" in (await bridge.run("agents", "list")).output

    assert (await bridge.run("agents", "remove", "ada")).code == 0
    assert "no longer in the bridge's config" in (await room.turn("again")).error
    assert (await bridge.run("agents", "add", "Ada", "--profile", "research")).code == 0
    await room.turn("back-again")
    assert "to-ada" in (await model.heard("back-again")).text
