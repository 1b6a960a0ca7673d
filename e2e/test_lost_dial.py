"""A bridge that has lost its state holds the real Hermes to each room's dial."""

from chips_hermes.sandbox.script import tool


async def test_a_room_at_level_0_under_a_harness_at_2_still_asks(
    chips, plugged_hermes, start_bridge
):
    bridge = await start_bridge(plugged_hermes)
    other = await chips.room_with_agent("Other")
    chips.set_autonomy(2)
    chips.home.set_autonomy(0)
    await bridge.stop()
    for file in bridge.paths.state.glob(f"{bridge.paths.database.name}*"):
        file.unlink()
    await bridge.start()
    await chips.connected()

    write = tool("write_file", path="note.txt", content="x")
    chips.home.say(write)
    run = await chips.home.next_run()
    (await run.next_card()).deny()
    await run.ended()
    assert not list(bridge.home.rglob("note.txt"))

    assert (await other.turn(write)).cards == []
    assert len(list(bridge.home.rglob("note.txt"))) == 1
