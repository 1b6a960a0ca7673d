"""A flagged command that shows no risk can be allowed for longer, and only by a person."""

import pytest

from chips_hermes.sandbox.chips import Refused

FLAGGED = "[[run {}]] [[say Ran.]]"
TEST = "bash -c 'echo tested'"


async def approved(room, command, scope="once"):
    room.say(FLAGGED.format(command))
    run = await room.next_run()
    card = await run.next_card()
    card.approve(scope)
    await run.ended()
    await room.next_reply()
    return card


async def told(room, words, **how):
    room.say(words, **how)
    return (await room.next_reply()).text


async def test_allow_covers_that_very_command_until_new_and_always_until_none(chips, room):
    assert "Approve its card first" in await told(room, "!allow")
    card = await approved(room, TEST)
    assert card.risk == [] and "!allow" in card.text
    member = chips.person("member")
    room.add(member)
    assert "Only my owner" in await told(room, "!allow", by=member)
    assert TEST in await told(room, "!allow")
    run = await room.turn(FLAGGED.format(TEST))
    assert run.cards == [] and "allowed this very command" in run.steps[0].summary
    await room.next_reply()

    await room.turn("!new")
    await room.next_reply()
    await approved(room, TEST)
    await told(room, "!ALLOW always")
    await room.turn("!new")
    assert (await room.turn(FLAGGED.format(TEST))).cards == []
    for _ in range(2):
        await room.next_reply()
    await approved(room, "bash -c 'echo other'")
    await told(room, "!allow none", by=member)
    await approved(room, TEST)


async def test_chips_own_always_is_kept_for_that_command_alone_and_rm_stays_once(room):
    await approved(room, "bash -lc 'echo tested'", "always")
    assert (await room.turn(FLAGGED.format("bash -lc 'echo tested'"))).cards == []
    await room.next_reply()
    await approved(room, "bash -lc 'echo other'")
    room.say(FLAGGED.format("rm -rf ./build"))
    card = await (await room.next_run()).next_card()
    with pytest.raises(Refused):
        card.approve("always")
    card.deny()


@pytest.mark.parametrize(("level", "cards"), [(2, ["rule", "person"]), (3, ["rule"])])
async def test_a_rules_yes_is_enough_only_at_level_3(chips, room, level, cards):
    chips.set_autonomy(level, cap=3)
    room.say(FLAGGED.format(TEST))
    run = await room.next_run()
    await run.next_card()
    if level == 2:
        again = await run.next_card()
        assert again.risk == ["destructive"]
        again.approve()
    assert [card.decided_by for card in (await run.ended()).cards] == cards
