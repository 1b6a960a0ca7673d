"""Others who push to the same project, and others who use the same folder."""

import asyncio

import pytest

from chips_hermes.chips import ids
from chips_hermes.features.projects import dot_git
from chips_hermes.sandbox.waiting import until
from chips_hermes.turn.request import Request
from tests.projects.scene import Scene

MERGE = "Merge them now"


async def editor_in(chips, bridge, files):
    room = chips.open_room("Site")
    await room.project.commit(files)
    agent = await room.ask_for_agent("Editor").joined()
    scene = Scene(bridge, room)
    await scene.turn()
    return agent, scene


async def test_two_agents_that_push_at_once_both_land(chips, bridge):
    room = chips.open_room("Site")
    await room.project.commit({"list.txt": "a\n1\n2\n3\nb\n"})
    agents = [await room.ask_for_agent(name).joined() for name in ("Ann", "Bob")]

    async with room.project.pushing:
        for agent, edit in zip(agents, ("s/a/A/", "s/b/B/"), strict=True):
            path = bridge.folders / agent.name / "room" / "list.txt"
            command = f"sed {edit} '{path}' > '{path}.new' && mv '{path}.new' '{path}'"
            room.say(f"[[run {command}]] [[say NO_REPLY]]", to=[agent])
        runs = [await room.next_run(), await room.next_run()]
        ledgers = bridge.paths.state / "projects"
        await until(
            lambda: sum('"sent": {"' in p.read_text() for p in ledgers.glob("*/ledger.json")) == 2,
            "both pushes",
        )
    await asyncio.gather(*(run.ended() for run in runs))

    assert await room.project.files() == {"list.txt": b"A\n1\n2\n3\nB\n"}
    authors = {commit.author for commit in room.project.log[:2]}
    assert (authors, len(room.project.log)) == ({"Ann", "Bob"}, 3)


async def test_a_conflict_is_handed_to_the_agent_in_the_same_turn(scene, model):
    run = await scene.begin("echo mine > notes.txt", hold := model.hold())
    await scene.project.commit({"notes.txt": "theirs\n"})
    model.queue(
        MERGE, scene.script("grep -v '^[<=>]' notes.txt > m; mv m notes.txt") + "[[say Ok]]"
    )

    hold.release()
    await run.ended()

    assert await scene.files() == {"notes.txt": "mine\ntheirs\n"}
    assert "`notes.txt` conflicts" in run.messages[0].text
    assert (run.messages[-1].text, run.messages[-1].change) == ("Ok", scene.project.head)


async def test_conflict_marks_are_never_pushed_and_hold_back_nothing_else(scene, model):
    run = await scene.begin("echo mine > notes.txt; echo x > new.txt", hold := model.hold())
    await scene.project.commit({"notes.txt": "theirs\n"})
    hold.release()
    await run.ended()

    await scene.turn("cp notes.txt copy.txt", "Later")

    assert await scene.files() == {"notes.txt": "theirs\n", "new.txt": "x\n"}
    assert "mine" in (scene.clone / "notes.txt").read_text()
    assert MERGE in (await model.heard("Later")).message


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ("echo mine > notes.txt", {"notes.txt": None}),
        ("rm notes.txt", {"notes.txt": "theirs\n"}),
        ("head -c 9 /dev/zero > notes.txt", {"notes.txt": "\0theirs"}),
        ("echo mine > new", {"new/inside": "theirs\n"}),
    ],
)
async def test_a_conflict_without_marks_waits_for_the_agent(scene, model, mine, theirs):
    run = await scene.begin(mine, hold := model.hold())
    commit = await scene.project.commit(theirs)
    merging = model.hold()
    model.queue(MERGE, f"[[hold {merging.name}]] {scene.script('echo both > notes.txt')}")

    hold.release()
    await merging.reached()
    assert scene.project.head == commit.id
    merging.release()
    await run.ended()

    assert (await scene.files())["notes.txt"] == "both\n"


async def beside(scene, clock, command):
    """Run a turn beside the room's chat, to its end."""
    parts = scene.bridge.parts
    side = parts.sides.open("review", beside=scene.bridge.conversation(scene.room))
    words = f"{scene.script(command)}[[say Reviewed.]]"
    turn = ids.derive("run", "review")
    parts.turns.add(side, Request(turn=turn, at=clock.now(), goal="Review", words=words))
    run = await scene.room.next_run()
    return await run.ended()


async def test_a_turn_beside_an_idle_chat_pulls_and_pushes_the_same_clone(scene, clock):
    await scene.project.commit({"notes.txt": "two\n"})

    run = await beside(scene, clock, "cp notes.txt review.txt")

    assert (await scene.files())["review.txt"] == "two\n"
    assert run.messages[-1].change == scene.project.head
    assert list(scene.clone.parent.glob("room*")) == [scene.clone]


async def test_a_turn_beside_a_busy_chat_leaves_pulling_and_pushing_to_that(scene, clock, model):
    run = await scene.begin("echo x > half.txt", hold := model.hold())
    await scene.project.commit({"notes.txt": "two\n"})

    await beside(scene, clock, "cp notes.txt review.txt")
    assert len(scene.project.log) == 2
    hold.release()
    await run.ended()

    assert await scene.files() == {"notes.txt": "two\n", "half.txt": "x\n", "review.txt": "one\n"}


async def test_a_folder_named_room_that_is_not_ours_is_left_alone(chips, bridge, model):
    await chips.home.turn("Hello")
    (folder,) = bridge.folders.iterdir()
    (folder / "room").mkdir()
    (folder / "room" / "private.txt").write_text("Mine")
    await chips.home.project.commit({"notes.txt": "one\n"})
    scene = Scene(bridge, chips.home)

    await scene.turn()

    assert scene.clone.name.startswith("room-")
    assert [path.name for path in (folder / "room").iterdir()] == ["private.txt"]
    assert set(await scene.files()) == {"notes.txt"}


async def test_a_fork_is_kept_out_of_the_originals_clone_and_gets_its_own(chips, bridge, model):
    agent, first = await editor_in(chips, bridge, {"first.txt": "1\n"})
    room = chips.open_room("Other")
    await room.ask_for_fork(agent).joined()
    second = Scene(bridge, room)
    await second.turn(words="Forked")
    assert f"write in them: {first.clone}" in (await model.heard("Forked")).system

    await room.project.commit({"second.txt": "2\n"})
    await second.turn()
    await second.turn(f"echo x > mine.txt; cp -R '{first.clone}' stray")
    await first.turn()

    assert second.clone.parent == first.clone.parent
    assert set(await first.files()) == {"first.txt"}
    assert set(await second.files()) == {"second.txt", "mine.txt"}


async def test_the_name_room_follows_an_agent_and_each_rooms_files_stay_apart(chips, bridge):
    agent, first = await editor_in(chips, bridge, {"first.txt": "1\n"})
    await first.turn("echo x > unpushed.txt", then="[[fail 400]]")
    second = Scene(bridge, chips.open_room("Other"))
    await second.project.commit({"second.txt": "2\n"})

    agent.move_to(second.room)
    await second.turn()
    assert (second.clone.name, set(await second.files())) == ("room", {"second.txt"})

    agent.move_to(first.room)
    await first.turn()
    assert (first.clone.name, set(await first.files())) == ("room", {"first.txt", "unpushed.txt"})
    assert (second.clone / "second.txt").exists()


@pytest.mark.parametrize("deleted", ["room", "agent"])
async def test_a_delete_erases_the_bridges_history_and_leaves_the_clone(chips, bridge, deleted):
    agent, scene = await editor_in(chips, bridge, {"first.txt": "1\n"})
    clone, repositories = scene.clone, bridge.paths.state / "projects"
    assert list(repositories.iterdir())

    scene.room.erase() if deleted == "room" else agent.delete()

    await until(lambda: not list(repositories.iterdir()), "the repository to go")
    assert (clone / "first.txt").exists()
    assert dot_git.owner(clone)
