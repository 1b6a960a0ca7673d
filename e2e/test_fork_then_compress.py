"""A fork ends its original's session in Hermes, which must not keep it from being compressed."""

from e2e.traces import shown


async def test_an_original_is_still_compressed_under_a_new_id(
    chips, start_bridge, make_hermes, model
):
    compression = {"in_place": False, "protect_last_n": 2, "protect_first_n": 0}
    await start_bridge(await make_hermes({"compression": compression}))
    first = await chips.room_with_agent("Long")
    for _ in range(4):
        await first.turn("filler [[repeat 3700 lorem{n} ]]")
    second = chips.open_room("Copy")
    await second.ask_for_fork(first.agent).joined()
    await second.turn("Hello.")

    await first.turn("[[usage 120000 10]] [[run true]] [[say Compressed.]]")

    assert "as the scripted model summed them up" in (await shown(model, first)).text
