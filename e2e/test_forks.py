"""A copy remembers what its original knew, and from then on each hears only its own room."""

import pytest

from chips_hermes.sandbox.waiting import until
from e2e.traces import Sessions, say_again, shown, word


async def fork(chips, room, title="Copy"):
    other = chips.open_room(title)
    await other.ask_for_fork(room.agent).joined()
    return other


async def test_a_copy_remembers_and_then_neither_hears_the_other(
    chips, start_bridge, any_hermes, model
):
    await start_bridge(any_hermes)
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-fork [[run echo tool-$((6*7))]] [[say first-answer]]")
    second = await fork(chips, first)

    await second.turn("only-the-copy")
    await first.turn("only-the-original")
    await second.turn("the-copy-again")
    original, copy = (await shown(model, first)).text, (await shown(model, second)).text

    for known in ("before-the-fork", "tool-42", "first-answer"):
        assert known in original and known in copy
    assert "only-the-original" in original and "only-the-original" not in copy
    assert "only-the-copy" in copy and "the-copy-again" in copy
    assert "only-the-copy" not in original and "the-copy-again" not in original


async def test_a_copy_has_the_same_profile_and_folder(chips, start_bridge, hermes, model):
    agents = [{}, {"name": "研究員", "profile": "research"}]
    bridge = await start_bridge(hermes, {"agents": agents})
    first = chips.open_room("Papers", await chips.agent("研究員"))
    await first.turn("a-finding")

    copy = await shown(model, await fork(chips, first))

    assert "You are the research profile." in copy.system
    assert f"Your folder is {bridge.folder('研究員')}\n" in copy.system
    assert "a-finding" in copy.text


async def test_a_fork_of_a_fork_works_whether_or_not_that_has_spoken(
    chips, start_bridge, any_hermes, model
):
    await start_bridge(any_hermes)
    first = await chips.room_with_agent("One")
    await first.turn("said-in-one")
    second = await fork(chips, first, "Two")
    third = await fork(chips, second, "Three")
    await second.turn("said-in-two")
    await third.turn("said-in-three")
    fourth = await fork(chips, third, "Four")
    await fourth.turn("said-in-four")

    heard = []
    for room in (first, second, third, fourth):
        text = (await shown(model, room)).text
        heard.append([n for n in ("one", "two", "three", "four") if f"said-in-{n}" in text])

    assert heard == [["one"], ["one", "two"], ["one", "three"], ["one", "three", "four"]]


async def test_an_agent_that_never_spoke_is_copied_empty(chips, start_bridge, any_hermes, model):
    await start_bridge(any_hermes)
    first = await chips.room_with_agent("Quiet")
    second = await fork(chips, first)
    await first.turn("its-first-words")

    assert (await shown(model, second)).history == []


async def test_a_turn_still_going_stays_the_originals(chips, start_bridge, any_hermes, model):
    await start_bridge(any_hermes)
    first = await chips.room_with_agent("Busy")
    await first.turn("earlier-words")
    gate = model.hold()
    first.say(f"long-job [[run true]] {gate} [[say job-finished]]")
    run = await first.next_run()
    await gate.reached()

    second = await fork(chips, first)
    copy = await shown(model, second)
    gate.release()

    assert (await run.ended()).reply == "job-finished"
    assert "earlier-words" in copy.text and "do not carry it on" in copy.message
    assert [each.reply for each in second.runs] == ["Noted."]
    assert len(model.find("long-job")) == 2
    remembered = [m["content"] for m in (await shown(model, first)).history]
    assert remembered[-1].endswith("job-finished")


async def test_an_ask_heard_twice_forks_once(chips, start_bridge, hermes, model):
    await start_bridge(hermes)
    first, said = await chips.room_with_agent("Once"), word("said")
    await first.turn(said)
    second = chips.open_room("Twice")
    ask = second.ask_for_fork(first.agent)
    say_again(chips, ask.event)
    await ask.joined()
    await second.turn("the-copys-own")
    say_again(chips, ask.event)

    assert "the-copys-own" in (await shown(model, second)).text
    assert [agent.forked_from for agent in chips.agents].count(first.agent) == 1
    # 0.19 shows an original's messages as its fork's, and a later Hermes as its own.
    originals = 1 if await hermes.supports("runs_idempotency") else 0
    assert len(await Sessions(hermes).holding(said)) == originals + 1


async def test_an_ask_made_while_the_bridge_was_off_is_answered_unless_it_has_lapsed(
    chips, bridge, model
):
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-ask")
    await bridge.stop()
    lapsed = chips.open_room("Late").ask_for_fork(first.agent, age=61)
    second = chips.open_room("In time")
    ask = second.ask_for_fork(first.agent)
    first.say("after-the-ask")
    await bridge.start()
    await ask.joined()
    await (await first.next_run()).ended()

    copy = (await shown(model, second)).text
    assert "before-the-ask" in copy and "after-the-ask" not in copy
    assert lapsed.agent is None and len(chips.agents) == 3


async def test_an_agent_that_has_left_its_room_is_copied_from_the_last_it_had(
    chips, bridge, hermes, model
):
    first, said = await chips.room_with_agent("Old"), word("said")
    await first.turn(said)
    agent, sessions = first.agent, Sessions(hermes)
    session = await sessions.of(said)
    second = chips.open_room("New")
    await bridge.stop()
    ask = second.ask_for_fork(agent)
    first.archive()
    await bridge.start()
    await ask.joined()

    assert said in (await shown(model, second)).text
    await sessions.become(session, "archived")
    assert await sessions.state(await sessions.of(said)) == "open"


async def test_a_copy_asked_for_while_hermes_is_down_is_made_when_it_is_back(
    chips, start_bridge, hermes22, model
):
    bridge = await start_bridge(hermes22)
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-ask")
    await hermes22.stop()
    second = await fork(chips, first, "Two")
    third = await fork(chips, second, "Three")
    first.say("after-the-ask")
    run = await first.next_run()
    await bridge.kill()
    await hermes22.start()
    await bridge.start()
    await run.ended()

    for room in (third, second):
        copy = (await shown(model, room)).text
        assert "before-the-ask" in copy and "after-the-ask" not in copy


async def test_a_copy_that_chips_refuses_leaves_no_session(chips, start_bridge, hermes22):
    await start_bridge(hermes22)
    first = await chips.room_with_agent("Plans")
    await first.turn("private-words")
    chips.trouble.fail_requests(f"POST /v1/harnesses/{chips.harness.id}/agents", code="forbidden")

    chips.open_room("Copy").ask_for_fork(first.agent)

    (forked,) = await until(lambda: hermes22.posted("/fork"), "the fork")
    await Sessions(hermes22).become(forked.body["id"], "gone")
    assert len(await Sessions(hermes22).holding("private-words")) == 1


async def test_a_copy_that_hermes_refuses_to_make_is_told_to_say_so(
    chips, start_bridge, hermes22, model
):
    await start_bridge(hermes22)
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-ask")
    hermes22.faults.refuse("/fork", 400)

    copy = await shown(model, await fork(chips, first))

    assert "Hermes would not copy Plans's memory" in copy.message and copy.history == []


async def test_a_new_agent_and_a_copy_join_while_other_rooms_fill_hermes(
    chips, hermes, start_bridge, model
):
    await start_bridge(hermes, {"agents": [{"runsAtOnce": 10}]})  # More than it has threads for.
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-ask")
    gate = model.hold()
    busy = [await chips.room_with_agent(f"Busy {number}") for number in range(10)]
    for room in busy:
        room.say(f"{gate}")
    # On two cores, six runs take every thread that 0.19 has for its session routes.
    await gate.reached(6)

    second = await fork(chips, first)
    await chips.room_with_agent("Newcomer")
    first.say("after-the-ask")
    gate.release()

    for room in (first, *busy):
        assert (await (await room.next_run()).ended()).state == "done"
    copy = (await shown(model, second)).text
    assert "before-the-ask" in copy and "after-the-ask" not in copy


@pytest.mark.parametrize("in_place", [True, False], ids=["same id", "new id"])
async def test_a_compressed_session_forks_from_its_latest_id(
    chips, start_bridge, make_hermes, model, in_place
):
    compression = {"in_place": in_place, "protect_last_n": 2, "protect_first_n": 0}
    hermes = await make_hermes({"compression": compression})
    await start_bridge(hermes)
    first, sessions = await chips.room_with_agent("Long"), Sessions(hermes)
    # A summary may quote what people wrote, so the words are the model's.
    await first.turn("[[say oldest]][[say -words]]")
    oldest = await sessions.of("oldest-words")
    for _ in range(4):
        await first.turn("filler [[repeat 3700 lorem{n} ]]")
    # An earlier fork, in the very turn that compresses, must not hide the compression.
    gate = model.hold()
    first.say(f"{gate} [[usage 120000 10]] [[run true]] [[say Compressed.]]")
    await gate.reached()
    # A Hermes as new as this flag gives no new id to a session that a fork has ended.
    if in_place or not await hermes.supports("runs_idempotency"):
        assert "oldest-words" in (await shown(model, await fork(chips, first, "Early"))).text
    gate.release()
    await (await first.next_run()).ended()
    await first.turn("newest-words")
    latest = await sessions.of("newest-words")
    assert latest.startswith("chips-") == in_place  # A new id is of Hermes's own making.

    second = await fork(chips, first)
    await second.turn("only-the-copy")
    await first.turn("only-the-original")
    original, copy = (await shown(model, first)).text, (await shown(model, second)).text

    assert (await sessions.get(await sessions.of("only-the-copy")))["parent_session_id"] == latest
    for text in (original, copy):
        assert "as the scripted model summed them up" in text and "oldest-words" not in text
        assert "Compressed." in text and "newest-words" in text
    assert "only-the-copy" not in original and "only-the-original" not in copy

    first.agent.delete()
    for session in (oldest, latest):
        await sessions.become(session, "gone")
    assert await sessions.holding("only-the-original") == []
    assert "newest-words" in (await shown(model, second)).text
