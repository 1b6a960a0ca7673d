"""A flagged command that shows no risk can be allowed for longer, and only by a person."""

import pytest

from chips_hermes.chips import ids
from chips_hermes.sandbox.chips import Refused
from chips_hermes.turn.request import Request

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


async def test_allow_never_reaches_back_past_the_last_card_that_was_answered(room):
    await approved(room, TEST)
    await approved(room, "rm -rf ./build")
    assert "allowed once only" in await told(room, "!allow always")
    await approved(room, TEST)


async def test_whoever_asked_can_allow_if_they_may_answer_their_own_cards(chips, make_bridge):
    await make_bridge({"approvers": ["asker"]}).start()
    room, asker, other = (
        await chips.room_with_agent("Work"),
        chips.person("member"),
        chips.person("member"),
    )
    room.say(FLAGGED.format(TEST), by=asker)
    run = await room.next_run()
    (await run.next_card()).approve(by=asker)
    await room.next_reply()
    assert "Only " in await told(room, "!allow", by=other)
    assert TEST in await told(room, "!allow", by=asker)


async def beside(bridge, room, key, command, scope=None):
    """Run a command in a side conversation, and answer its card if `scope` is given."""
    parts = bridge.parts
    side = parts.sides.open(key, beside=bridge.conversation(room))
    turn = ids.derive("run", key, len(room.runs))
    request = Request(turn=turn, at=0, goal="Work", words=FLAGGED.format(command), quiet=True)
    with parts.runtime.db.transaction():
        parts.turns.add(side, request)
    run = await room.next_run()
    await room.until(lambda: run.cards or run.ended_at)
    for card in run.cards:
        card.approve(scope or "once")
    return (await run.ended()).cards


async def test_a_standing_yes_on_a_lanes_card_is_the_rooms(bridge, room):
    assert await beside(bridge, room, "one", TEST)
    assert TEST in await told(room, "!allow")
    assert await beside(bridge, room, "two", TEST) == []
    assert await beside(bridge, room, "two", "bash -lc 'echo a'", "always")
    assert await beside(bridge, room, "three", "bash -lc 'echo a'") == []


async def test_allow_none_takes_back_a_lanes_yes_too(bridge, room):
    assert await beside(bridge, room, "one", "bash -lc 'echo a'", "session")
    assert await beside(bridge, room, "one", "bash -lc 'echo a'") == []
    await told(room, "!allow none")
    assert await beside(bridge, room, "one", "bash -lc 'echo a'")
