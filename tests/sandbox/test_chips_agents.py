"""The stand-in Chips: agents, the rooms they are in, and their talk with each other."""

import pytest

from chips_hermes.sandbox.chips import Refused


async def test_registering_is_idempotent_numbers_a_name_and_allows_one_main(chips, bare):
    status, main = await bare.register(bare.id, name="Hermes", lead=True)
    assert (status, main["room"], main["lead"]) == (200, chips.home.id, True)
    first, again = [await bare.register("twin", name="Hermes") for _ in range(2)]
    assert (first[0], again[0], again[1]["name"]) == (201, 200, "Hermes 2")
    assert (await bare.register("other", lead=True))[0] == 422
    with pytest.raises(Refused, match="Main"):
        chips.main.delete()


async def test_a_deleted_agent_frees_its_name_and_never_its_key(chips, bare):
    for key in "abc":
        await bare.register(key, name="Twin")
    (await chips.agent("Twin 2")).delete()
    assert (await bare.hear("agent.deleted"))["key"] == "b"
    assert (await bare.register("b"))[0] == 403
    assert (await bare.register("d", name="Twin"))[1]["name"] == "Twin 2"


@pytest.mark.parametrize(("age", "attached"), [(0, True), (61, False)])
async def test_an_ask_for_an_agent_or_a_fork_stands_for_a_minute(chips, bare, age, attached):
    original, room = await bare.seat("original"), chips.open_room("Second")
    room.ask_for_agent("New", age=age)
    room.ask_for_fork(original, age=age)
    asked, fork = await bare.hear("agent.asked"), await bare.hear("agent.fork")
    _, new = await bare.register("new", made_for=asked["id"], space_id=asked["space_id"])
    _, copy = await bare.register("copy", forked_from=fork["agent_id"], space_id=fork["space_id"])
    assert (new["attached"], copy["attached"], len(room.agents)) == (*[attached] * 2, attached * 2)


async def test_a_room_from_the_plus_is_listed_until_it_is_claimed(chips, bare):
    room = chips.ask_for_room("Plan a trip")
    assert (await bare.hear("space.created"))["asked_of"] == bare.id
    assert (await bare.hear("message.new"))["for"] == [bare.id]
    assert (await bare.call("GET", "spaces"))[1]["asked"][0]["space_id"] == room.id
    _, claim = await bare.call("POST", "spaces", {"key": "k", "title": "Trip", "space_id": room.id})
    assert "agent_id" not in claim
    assert (await bare.hear("membership.replaced"))["to"] == (await room.claimed()).id
    assert (room.title, (await bare.call("GET", "spaces"))[1]["asked"]) == ("Trip", [])


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (lambda chips, agent: agent.room.archive(), "archived"),
        (lambda chips, agent: agent.room.erase(), "deleted"),
        (lambda chips, agent: agent.room.remove(agent), "removed"),
        (lambda chips, agent: agent.move_to(chips.open_room("Next")), "moved"),
        (lambda chips, agent: agent.archive(), "agent_archived"),
        (lambda chips, agent: agent.delete(), "agent_deleted"),
    ],
)
async def test_leaving_a_room_stops_the_work_there(chips, bare, act, reason):
    agent = await bare.seat("worker")
    run = await bare.start(agent.room)
    act(chips, agent)
    heard = await bare.caught_up()
    assert heard.index("run.cancel") < heard.index("agent.released")
    assert ((await bare.hear("agent.released"))["reason"], run.state) == (reason, "cancelled")
    assert (await bare.send("run.completed", run_id=run.id, summary="Late"))["frame"] == "error"


async def test_an_agent_put_in_a_room_is_caught_up_and_returns_with_an_unarchive(chips, bare):
    room = chips.open_room("Old")
    room.say("Earlier")
    agent = await bare.seat("late", room)
    lines = (await bare.hear("agent.attached"))["catch_up"]["lines"]
    assert [line["text"] for line in lines if "text" in line] == ["Earlier"]
    room.archive()
    assert (await bare.call("GET", f"/v1/spaces/{room.id}/context"))[0] == 404
    room.unarchive()
    assert (await bare.hear("agent.attached"))["agent_id"] == agent.id


async def test_a_message_is_a_turn_for_those_it_names_and_is_overheard_by_a_run(chips, bare):
    room = chips.open_room("Pair")
    left, right = await bare.seat("left", room), await bare.seat("right", room)
    room.say("Both of you")
    assert (await bare.hear("message.new"))["for"] == [left.id, right.id]
    assert (await bare.send("message.post", space_id=room.id, text="Who?"))["frame"] == "error"
    run = await bare.start(room, actor=left.actor)
    room.say("@Right, only you", by=chips.person("guest"))
    turn = await bare.hear("message.new")
    assert (turn["for"], turn["from"]["workspace_role"]) == ([right.id], "guest")
    assert turn["working_turns"] == [{"agent_id": left.id, "run_id": run.id}]


async def test_spending_pauses_talk_between_agents_until_a_person_acts(chips, bare):
    room = chips.open_room("Pair")
    left, right = await bare.seat("left", room), await bare.seat("right", room)
    run = await bare.start(room, actor=left.actor)
    mine = {"run_id": run.id, "actor": left.actor}
    await bare.send("usage", **mine, scope="run", model="m", cost={"usd": 3, "estimated": True})
    assert (await bare.hear("budget.warning"))["action"] == "pause"
    assert (await bare.send("message.post", **mine, text="@Right go on"))["held"]
    assert "message.new" not in await bare.caught_up()
    room.carry_on()
    assert (await bare.hear("message.new"))["for"] == [right.id]


async def test_long_talk_between_agents_carries_the_referee_s_note(chips, bare):
    chips.limits.talk_stop = 2
    agent, other = await bare.seat("mine"), chips.other_agent("Other")
    agent.room.add(other)
    for _ in range(2):
        agent.room.say("@Mine again", by=other)
    first, second = [await bare.hear("message.new") for _ in range(2)]
    assert "exchange" not in first
    assert "2 messages" in second["exchange"]["note"]


async def test_a_harness_asked_second_gets_an_agent_and_does_not_name_the_room(chips, bare):
    room = chips.ask_for_room(None, beside=chips.other_agent("Other"))
    assert (await bare.hear("space.created"))["also_asked_of"] == [bare.id]
    assert "message.new" not in await bare.caught_up()
    claim = ("POST", "spaces", {"key": "k", "title": "Mine", "space_id": room.id})
    assert [(await bare.call(*claim))[1]["claimed"] for _ in range(2)] == [True, False]
    assert ((await room.claimed()).key, room.title) == ("k", None)
    assert (await bare.call("GET", "spaces"))[1] == {"spaces": [], "asked": []}
