"""Profiles, keys and folders change while the bridge runs."""

from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import reload


async def reconfigure(bridge, clock, config):
    taken = []
    bridge.parts.runtime.hooks.reconfigured.add(lambda: taken.append(True))
    bridge.configure(config)
    clock.advance(reload.LOOK_EVERY)
    await until(lambda: taken, "the config to be taken up")


async def test_an_agent_on_a_new_profile_answers_with_no_restart(chips, bridge, clock, hermes22):
    await reconfigure(bridge, clock, {"agents": [{}, {"name": "Ada", "profile": "research"}]})
    room = chips.open_room("Papers", await chips.agent("Ada"))
    assert (await room.turn("hello")).state == "done"
    assert [post.path for post in hermes22.posted("/v1/runs")] == ["/p/research/v1/runs"]


async def test_a_turn_that_is_going_outlasts_its_agents_removal(chips, make_bridge, clock, model):
    bridge = make_bridge({"agents": [{}, {"name": "Ada", "profile": "research"}]})
    await bridge.start()
    room, hold = chips.open_room("Papers", await chips.agent("Ada")), model.hold()
    room.say(f"{hold} [[say Finished.]]")
    await hold.reached()
    await reconfigure(bridge, clock, {})
    hold.release()
    assert (await (await room.next_run()).ended()).reply == "Finished."
    assert "no longer in the bridge's config" in (await room.turn("again")).error


async def test_a_new_key_is_taken_up_once_hermes_refuses_the_old_one(
    chips, bridge, room, clock, hermes22
):
    old, new = hermes22.key, "a-new-key-" + "7" * 32
    env = hermes22.home / ".env"
    env.write_text(env.read_text().replace(old, new))
    hermes22.keys["default"] = new
    taken = []
    bridge.parts.runtime.hooks.reconfigured.add(lambda: taken.append(True))
    await until(lambda: clock.advance(1) or taken, "the key to be taken up")
    assert (await room.turn("hello")).state == "done"
    assert hermes22.posted("/v1/runs")[-1].headers["authorization"] == f"Bearer {new}"


async def test_allow_holds_from_the_next_message(chips, bridge, room, clock):
    member = chips.person("member")
    assert (await room.turn("before", by=member)).state == "done"
    await reconfigure(bridge, clock, {"allow": ["owner"]})
    room.say("after", by=member)
    await room.turn("the owner's")
    assert [run.goal for run in room.runs] == ["before", "the owner's"]


async def test_a_config_with_a_mistake_changes_nothing(bridge, room, clock, caplog):
    bridge.paths.config.write_text('{"agents": [')
    clock.advance(reload.LOOK_EVERY)
    await until(lambda: "goes on with the config that it had" in caplog.text, "a warning")
    assert (await room.turn("hello")).state == "done"


async def test_a_conversation_can_have_a_folder_of_its_own(bridge, room, model, tmp_path):
    own = tmp_path / "project"
    with bridge.parts.directory.conversations.changing(bridge.conversation(room)) as conversation:
        conversation.folder = str(own)
    await bridge.restart()
    await room.turn("take-this", files={"notes.txt": "Notes"})
    assert f"Your folder is {own}\n" in (await model.heard("take-this")).system
    (notes,) = own.rglob("notes.txt")
    run = await room.turn(f"[[say MEDIA:{notes}]]")
    assert [file.path.read_bytes() for file in run.files] == [b"Notes"]
