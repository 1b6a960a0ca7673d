"""Archive, move, remove and delete: the work stops, and Hermes is left as Chips promised."""

import pytest

from chips_hermes.sandbox.waiting import until
from e2e.traces import Sessions, in_state, say_again, word


async def spoken_in(chips, hermes, room=None):
    """A room, a word that was said and answered there, and the session that has it."""
    room, said = room or await chips.room_with_agent("Plans"), word("secret")
    await room.turn(f"{said} [[say Kept: {said}]]")
    return room, said, await Sessions(hermes).of(said)


async def asked_for(chips):
    room = chips.ask_for_room("A room of its own")
    await (await room.next_run()).ended()
    return room


async def wiped(bridge, words):
    await until(lambda: not in_state(bridge, words), f"the state to lose {words}")


async def test_an_archive_puts_the_session_away_and_an_unarchive_brings_it_back(
    chips, start_bridge, any_hermes, model
):
    await start_bridge(any_hermes)
    room, said, session = await spoken_in(chips, any_hermes)
    sessions = Sessions(any_hermes)

    room.archive()
    await sessions.become(session, "archived")
    room.unarchive()
    await sessions.become(session, "open")

    await room.turn("back-again")
    request = await model.heard("back-again")
    assert said in request.text and said not in request.message


LEAVINGS = {
    "archive": lambda chips, room: room.archive(),
    "archive the agent": lambda chips, room: room.agent.archive(),
    "move": lambda chips, room: room.agent.move_to(chips.open_room("Elsewhere")),
    "remove": lambda chips, room: room.remove(room.agent),
    "delete the room alone": lambda chips, room: room.erase(),
    "an admin's delete": lambda chips, room: room.agent.delete(chips.person("admin")),
}


@pytest.mark.parametrize("off", [False, True], ids=["bridge on", "bridge off"])
async def test_each_way_of_leaving_stops_the_work_and_keeps_the_session(
    chips, bridge, hermes, model, off
):
    sessions, gate, rooms = Sessions(hermes), model.hold(), {}
    # Three at a time leave 0.19 threads for its session routes.
    for ways in (list(LEAVINGS)[:3], list(LEAVINGS)[3:]):
        for way in ways:
            room, _, session = await spoken_in(chips, hermes)
            rooms[way], arrived = (room, session), gate.arrivals
            room.say(f"{gate} [[run true]]")
            room.say("waits-behind-it")
            await gate.reached(arrived + 1)
        if off:
            await bridge.kill()
        for way in ways:
            LEAVINGS[way](chips, rooms[way][0])
        if off:
            await bridge.start()
        for way in ways:
            await sessions.become(rooms[way][1], "archived")
    gate.release()

    assert (await chips.home.turn("Still here?")).state == "done"
    assert [request for request in model.requests if request.step] == []
    assert model.find("waits-behind-it") == []
    assert {room.runs[-1].state for room, _ in rooms.values()} == {"cancelled"}


async def test_an_agent_put_in_a_room_gets_the_catch_up_and_nothing_of_its_last_room(
    chips, bridge, hermes, model
):
    first, said, _ = await spoken_in(chips, hermes)
    agent, second = first.agent, chips.open_room("Kitchen")
    second.say("the-tiles-are-blue", files={"tiles.txt": "blue"})

    agent.move_to(second)
    await second.turn("What colour, by tiles.txt?")
    await second.turn("second-question")
    agent.move_to(first)
    await first.turn("back-home")

    arrived = await model.heard("What colour")
    assert "> the-tiles-are-blue" in arrived.message and said not in arrived.text
    assert (bridge.folder("Plans") / "incoming" / "tiles.txt").read_text() == "blue"
    assert "the-tiles-are-blue" not in (await model.heard("second-question")).message
    back = (await model.heard("back-home")).text
    assert said in back and "the-tiles-are-blue" not in back


async def test_the_owners_delete_takes_the_sessions_and_the_words_but_no_folder_or_copy(
    chips, start_bridge, any_hermes, model
):
    bridge = await start_bridge(any_hermes)
    room, early, before_new = await spoken_in(chips, any_hermes)
    await room.turn("//new")
    _, shared, forked = await spoken_in(chips, any_hermes, room)
    other = chips.open_room("Copy")
    await other.ask_for_fork(room.agent).joined()
    late = word("late")
    await room.turn(f"{late} [[say {late}]]", files={f"{late}.txt": "kept"})
    sessions, gate = Sessions(any_hermes), model.hold()
    latest = await sessions.of(late)
    room.say(f"{late} {gate}")
    room.say(f"{late}, waiting")
    await gate.reached()
    assert all(in_state(bridge, each) for each in (early, shared, late))

    room.erase(agent_too=True)
    say_again(chips, chips.log[-1])

    for session in (before_new, forked, latest):
        await sessions.become(session, "gone")
    for each in (early, shared, late):
        await wiped(bridge, each)
    gate.release()
    await other.turn("recall")
    assert shared in (await model.heard("recall")).text
    assert await sessions.holding(late) == []
    assert (bridge.folder("Plans") / "incoming" / f"{late}.txt").read_text() == "kept"


async def test_a_delete_reaches_every_room_the_agent_had_on_its_own_profile(
    chips, start_bridge, hermes
):
    bridge = await start_bridge(hermes, {"agents": [{}, {"profile": "research"}]})
    agent, sessions, had = await chips.agent("research"), Sessions(hermes, "research"), {}
    for title in ("First", "Second"):
        room, said = chips.open_room(title), word(title)
        agent.move_to(room)
        await room.turn(f"[[say {said}]]")
        had[said] = await sessions.of(said)

    await bridge.stop()
    agent.delete()
    await bridge.start()

    for said, session in had.items():
        await sessions.become(session, "gone")
        await wiped(bridge, said)
    assert (hermes.profile_home("research") / "SOUL.md").exists()
    await bridge.restart()
    assert (await chips.home.turn("Still here?")).state == "done"
    assert len(chips.agents) == 1


async def test_a_room_deleted_without_its_agent_leaves_the_session_until_the_agent_goes(
    chips, bridge, hermes
):
    room, said, session = await spoken_in(chips, hermes, await asked_for(chips))
    agent, sessions = room.agent, Sessions(hermes)

    room.erase()
    await wiped(bridge, said)
    await sessions.become(session, "archived")
    assert (await chips.open_room("Next", agent).turn("Free again?")).state == "done"
    assert await sessions.shows(session, said)

    agent.delete()
    await sessions.become(session, "gone")


async def test_an_empty_room_from_the_plus_is_deleted_in_hermes_only_by_the_owner(
    chips, bridge, hermes
):
    sessions = Sessions(hermes)
    theirs, their_word, kept = await spoken_in(chips, hermes, await asked_for(chips))
    ours, our_word, doomed = await spoken_in(chips, hermes, await asked_for(chips))
    for room, by in ((theirs, chips.person("admin")), (ours, chips.owner)):
        room.archive()
        room.erase(by)

    await sessions.become(doomed, "gone")
    await wiped(bridge, their_word)
    await wiped(bridge, our_word)
    await sessions.become(kept, "archived")


async def test_an_agent_that_came_back_unheard_keeps_its_session_when_its_room_is_deleted(
    chips, bridge, hermes
):
    room, said, session = await spoken_in(chips, hermes, await asked_for(chips))
    room.archive()
    await Sessions(hermes).become(session, "archived")
    await bridge.stop()
    room.unarchive()
    room.erase()
    await bridge.start()

    await wiped(bridge, said)
    await chips.home.turn("Caught up?")
    assert await Sessions(hermes).state(session) == "archived"


async def test_a_delete_waits_for_hermes_but_the_words_go_at_once(
    chips, start_bridge, hermes22, model
):
    bridge = await start_bridge(hermes22)
    room, said, session = await spoken_in(chips, hermes22)
    await hermes22.stop()
    other = chips.open_room("Copy")
    await other.ask_for_fork(room.agent).joined()

    room.erase(agent_too=True)
    await wiped(bridge, said)
    await bridge.kill()
    await hermes22.start()
    await bridge.start()

    await Sessions(hermes22).become(session, "gone")
    await other.turn("recall")
    assert said in (await model.heard("recall")).text


async def test_without_agents_a_room_is_still_followed_and_a_delete_takes_only_its_own(
    chips, start_bridge, hermes
):
    await start_bridge(hermes, capabilities=["new_spaces", "follows_rooms"])
    sessions = Sessions(hermes)
    _, _, home = await spoken_in(chips, hermes, chips.home)
    room, _, session = await spoken_in(chips, hermes, await asked_for(chips))

    room.archive()
    await sessions.become(session, "archived")
    room.unarchive()
    await sessions.become(session, "open")
    room.erase(agent_too=True)
    await sessions.become(session, "gone")

    assert (await chips.home.turn("Still here?")).state == "done"
    assert await sessions.state(home) == "open"
