"""Configured agents, new ones, their folders, and a fresh start."""

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.chips import CAPABILITIES
from e2e.traces import Sessions, say_again, shown


def folder_in(request):
    return request.system.partition("Your folder is ")[2].partition("\n")[0]


def gateway_of_its_own(name, hermes):
    return {"name": name, "url": hermes.url, "keyEnv": "OWN_KEY"}


async def test_each_kind_of_agent_answers_from_its_own_profile(
    chips, start_bridge, hermes, hermes22, model
):
    agents = [{"name": "Chief"}, {"profile": "research"}, gateway_of_its_own("Far", hermes22)]
    bridge = await start_bridge(hermes, {"agents": agents}, env={"OWN_KEY": hermes22.key})
    rooms = [chips.open_room(name, await chips.agent(name)) for name in ("research", "Far")]

    main, research, far = [await shown(model, room) for room in (chips.home, *rooms)]

    assert [(a.name, a.lead) for a in chips.agents] == [
        ("Chief", True),
        ("research", False),
        ("Far", False),
    ]
    assert "research profile" in research.system and "research profile" not in main.system
    places = [Sessions(hermes), Sessions(hermes, "research"), Sessions(hermes22)]
    for request, own in zip((main, research, far), places, strict=True):
        said = request.message.rpartition("\n")[2]
        assert [place for place in places if await place.holding(said)] == [own]
    await bridge.restart()
    await shown(model, chips.home)
    assert len(chips.agents) == 3


async def test_a_profile_with_a_key_of_its_own_is_asked_with_it(chips, start_bridge, hermes22):
    await start_bridge(hermes22, {"agents": [{}, {"profile": "research"}]})

    await chips.open_room("Papers", await chips.agent("research")).turn("Hello")

    (run,) = hermes22.posted("/v1/runs")
    assert run.path == "/p/research/v1/runs"
    assert run.headers["authorization"] == f"Bearer {hermes22.keys['research']}"


async def test_a_profile_that_the_default_one_would_answer_for_is_refused_at_start(
    chips, make_bridge, make_hermes
):
    hermes = await make_hermes(profiles=["research"], multiplex=False)
    async with http_client(hermes.url, hermes.key) as http:
        if (await http.get("/p/nobody/v1/models")).status_code == 404:
            pytest.skip("this Hermes never lets its default profile answer for another")
    bridge = make_bridge(hermes, {"agents": [{}, {"profile": "research"}]})

    done = await bridge.run("start", env={"CHIPS_JOIN_LINK": chips.link()})

    assert done.code == 1 and "research" in done.output and "multiplex_profiles" in done.output
    assert chips.harnesses == []


async def test_a_profile_that_is_down_is_named_and_holds_up_no_other(
    chips, start_bridge, hermes, hermes22
):
    await hermes22.stop()
    agents = [{"name": "Chief"}, gateway_of_its_own("遠方", hermes22)]
    await start_bridge(hermes, {"agents": agents}, env={"OWN_KEY": hermes22.key})
    far = chips.open_room("Far", await chips.agent("遠方"))
    far.say("[[say Back.]]")
    waiting = await far.next_run()

    assert (await chips.status("trouble")).startswith("遠方: ")
    assert (await chips.home.turn("[[say Fine.]]")).reply == "Fine."
    assert waiting.state == "running"
    await hermes22.start()
    assert (await waiting.ended()).reply == "Back."
    await chips.status("ok")


async def test_names_in_any_script_get_an_agent_and_a_folder_each(
    chips, start_bridge, hermes, model, tmp_path
):
    names = ["助手", "研究", "Ассистент", "مساعد", "🦊", "../up/$HOME"]
    await start_bridge(hermes, {"folders": str(tmp_path), "agents": [{"name": n} for n in names]})
    rooms = [chips.open_room(name, await chips.agent(name)) for name in names[1:]]
    rooms.append(await chips.room_with_agent("Made", "सहायक"))

    folders = [folder_in(await shown(model, room)) for room in (chips.home, *rooms)]

    assert folders == [str(tmp_path / name) for name in (*names[:-1], "_up__HOME", "सहायक")]
    assert sorted(map(str, tmp_path.iterdir())) == sorted(folders)


async def test_one_folder_may_be_shared_and_an_agent_may_have_its_own(
    chips, start_bridge, hermes22, model, tmp_path
):
    shared, own = str(tmp_path / "shared"), str(tmp_path / "own")
    await start_bridge(hermes22, {"folder": shared, "agents": [{}, {"name": "B", "folder": own}]})
    rooms = [chips.home, await chips.room_with_agent("New")]
    rooms.append(chips.open_room("B", await chips.agent("B")))

    assert [folder_in(await shown(model, room)) for room in rooms] == [shared, shared, own]


async def test_a_renamed_agent_keeps_its_folder_and_its_memory(chips, bridge, model):
    rooms = [chips.home, await chips.room_with_agent("Plans")]
    before = [await shown(model, room) for room in rooms]

    rooms[0].agent.rename("Гермес")
    await bridge.stop()
    rooms[1].agent.rename("計画")
    await bridge.start()

    for room, earlier in zip(rooms, before, strict=True):
        now = await shown(model, room)
        assert folder_in(now) == folder_in(earlier) != ""
        assert earlier.message.rpartition("\n")[2] in now.text
    assert [room.agent.name for room in rooms] == ["Гермес", "計画"]
    namesake = await chips.room_with_agent("Plans")
    assert folder_in(await shown(model, namesake)) == folder_in(before[1]) + "-2"


async def test_an_agent_taken_out_of_the_config_says_so_and_no_other_profile_answers(
    chips, start_bridge, hermes22, model
):
    bridge = await start_bridge(hermes22, {"agents": [{}, {"profile": "research"}]})
    room = chips.open_room("Papers", await chips.agent("research"))
    bridge.configure({})
    await bridge.restart()

    run = await room.turn("Anyone there?")

    assert "research is no longer in the bridge's config" in run.error
    assert model.requests == []


async def test_a_new_agent_is_on_the_first_profile_and_remembers_no_other_room(
    chips, start_bridge, hermes, model
):
    bridge = await start_bridge(hermes, {"agents": [{"profile": "research"}]})
    await chips.home.turn("said-at-home")
    room = chips.open_room("Kitchen")
    room.say("said-before-it-came")
    ask = room.ask_for_agent("Cook")
    say_again(chips, ask.event)
    await ask.joined()

    request = await shown(model, room)

    assert "You are the research profile." in request.system
    assert folder_in(request) == str(bridge.folder("Cook"))
    assert request.history == [] and "said-at-home" not in request.text
    assert "> said-before-it-came" in request.message
    assert len(chips.agents) == 2


async def test_a_new_agent_needs_neither_hermes_nor_a_bridge_that_was_on(
    chips, start_bridge, hermes22
):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    lapsed = chips.open_room("Late").ask_for_agent("Late", age=61)
    missed = chips.open_room("Missed").ask_for_agent("Missed")
    chips.trouble.fail_requests(f"POST /v1/harnesses/{chips.harness.id}/agents", times=3)
    await bridge.start()
    await missed.joined()
    await hermes22.stop()

    await chips.room_with_agent("Meanwhile")

    assert lapsed.agent is None
    assert [agent.name for agent in chips.agents[1:]] == ["Missed", "Meanwhile"]


async def test_with_nothing_granted_it_talks_and_later_grants_keep_its_memory(
    chips, start_bridge, hermes, model
):
    config = {"agents": [{}, {"profile": "research"}]}
    bridge = await start_bridge(hermes, config, capabilities=[])
    first = await shown(model, chips.home)
    assert len(chips.agents) == 1

    for granted in (CAPABILITIES, []):
        chips.grant(granted)
        await bridge.restart()
        await chips.agent("research")
        request = await shown(model, chips.home)
        assert first.message.rpartition("\n")[2] in request.text
        assert folder_in(request) == folder_in(first)


async def test_new_gives_a_fresh_session_in_that_room_alone_and_says_so(
    chips, start_bridge, any_hermes, model
):
    bridge = await start_bridge(any_hermes)
    room, other = chips.home, await chips.room_with_agent("Other")
    await room.turn("old-words")
    await other.turn("other-words")

    fresh = await room.turn(" //new\n")
    assert "Started afresh" in fresh.reply and model.find("/new") == []
    await room.turn("//new ideas, please")
    await bridge.restart()

    assert "old-words" not in (text := (await shown(model, room)).text) and "/new ideas" in text
    assert "other-words" in (await shown(model, other)).text


@pytest.mark.parametrize("down", [False, True], ids=["behind a turn", "with Hermes down"])
async def test_new_takes_its_place_in_the_queue_and_needs_no_hermes(
    chips, start_bridge, hermes22, model, down
):
    await start_bridge(hermes22)
    room, gate = chips.home, model.hold()
    room.say(f"old-words {gate} [[say Finished.]]")
    going = await room.next_run()
    await gate.reached()
    if down:
        gate.release()
        await going.ended()
        await hermes22.stop()
    room.say("//new")
    gate.release()

    assert "Started afresh" in (await (await room.next_run()).ended()).reply
    assert going.reply == "Finished."
    await hermes22.start()
    assert "old-words" not in (await shown(model, room)).text
