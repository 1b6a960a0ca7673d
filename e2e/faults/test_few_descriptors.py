"""More rooms at once than the process may have files open, as under macOS's default limit."""

from chips_hermes.sandbox.bridge import installed_command

ROOMS = 300
WITH_256 = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]


async def test_rooms_wait_their_turn_and_say_so(chips, start_bridge, hermes22, model):
    chips.limits.frames_behind, hermes22.settings.max_runs = 100_000, None
    bridge = await start_bridge(
        hermes22, {"agents": [{"runsAtOnce": ROOMS}]}, command=[*WITH_256, *installed_command()]
    )
    rooms = [chips.ask_for_room(f"[[say Room {number}.]]") for number in range(ROOMS)]
    for room in rooms:
        await (await room.next_run()).ended()

    hold = model.hold()
    for number, room in enumerate(rooms):
        room.say(f"{hold} [[say Again {number}.]]")
    runs = [await room.next_run() for room in rooms]
    await chips.until(lambda: any("Many rooms are at work" in said for said in runs[-1].thinking))
    hold.release()
    replies = [(await run.ended()).reply for run in runs]
    assert replies == [f"Again {number}." for number in range(ROOMS)]
    assert len(hermes22.posted("/v1/runs")) == 2 * ROOMS
    assert "open files" not in bridge.log
