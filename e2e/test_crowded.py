"""More rooms need a card than the real Hermes has threads."""

ROOMS = 12


def is_told(run):
    return bool(run.cards) or any(said.startswith("Waiting for") for said in run.thinking)


async def test_each_room_has_its_card_or_is_told_what_it_waits_for(chips, bridge, tmp_path):
    rooms = [await chips.room_with_agent(f"Room {number}") for number in range(ROOMS)]
    for number, room in enumerate(rooms):
        room.say(f"[[run rm -rf {tmp_path}/old; touch {tmp_path}/{number}]] [[say Done.]]")
    runs = [await room.next_run() for room in rooms]
    await chips.until(lambda: all(map(is_told, runs)))

    stopped = next(run for run in runs if run.cards)
    stopped.stop()
    left = [run for run in runs if run is not stopped]
    while left:
        await chips.until(lambda: any(run.cards for run in left))
        run = next(run for run in left if run.cards)
        run.cards[0].approve()
        assert (await run.ended()).reply == "Done."
        left.remove(run)
    ran = {int(path.name) for path in tmp_path.iterdir()}
    assert ran == set(range(ROOMS)) - {runs.index(stopped)}
