"""Pulling before a turn and pushing after it."""

import pytest

from chips_hermes.features.projects import git
from chips_hermes.sandbox.waiting import until
from tests.projects.scene import GIT, Scene

AWS_KEY = "AKIA" + "A1" * 8
WRITES_A_KEY = "printf 'AKIA%s' A1A1A1A1A1A1A1A1"


def asked_of_projects(chips):
    return [route for route, _ in chips.requests if "project.git" in route]


async def test_a_room_with_no_project_is_asked_about_once_and_runs_no_git(
    chips, git_runs, bridge, model
):
    await chips.home.turn("First")
    await bridge.restart()
    await chips.home.turn("Second")

    assert (git_runs, len(asked_of_projects(chips))) == ([], 1)
    assert "project" not in (await model.heard("Second")).system
    assert not list(bridge.folders.glob("*/room*"))


async def test_a_turn_pulls_and_pushes_and_its_reply_shows_the_change(chips, scene, model):
    await scene.project.commit({"AGENTS.md": "Write in French.", "notes.txt": "two\n"})

    run = await scene.turn("cp notes.txt copy.txt", "Copy the notes")

    newest = scene.project.log[0]
    assert (await scene.files())["copy.txt"] == "two\n"
    assert (run.reply, run.messages[-1].change) == ("Done.", newest.id)
    assert newest.email == f"{chips.main.id}@agents.chips.invalid"
    assert newest.subject.startswith("Copy the notes")
    assert len(newest.subject) <= 72
    asked = await model.heard("Copy the notes")
    assert scene.clone.name == "room"
    assert str(scene.clone) in asked.system
    assert "Write in French." in asked.system
    assert "`AGENTS.md`, `notes.txt`" in asked.message
    assert await scene.shell("git status --short; git fsck; git rev-parse HEAD") == f"{newest.id}\n"


async def test_a_turn_that_changes_nothing_commits_nothing(scene, model):
    run = await scene.turn(words="Again")

    assert (len(scene.project.log), run.messages[-1].change) == (1, None)
    assert (await model.heard("Again")).system == (await model.heard("Work")).system


async def test_an_agent_that_joins_a_room_has_its_project_in_its_first_turn(chips, bridge):
    room = chips.open_room("Site")
    await room.project.commit({"index.html": "Hello"})
    await room.ask_for_agent("Editor").joined()

    run = await room.turn(f"[[run cat '{bridge.folders}'/Editor/room/index.html]] [[result]]")

    assert "Hello" in run.reply


async def test_a_person_starts_a_project_with_a_command(chips, bridge):
    scene = Scene(bridge, chips.home)
    for words, answer in (("!project", "has no project"), ("!project start", "next turn")):
        chips.home.say(words)
        assert answer in (await chips.home.next_reply()).text

    await scene.turn()
    run = await scene.turn("echo one > first.txt")

    assert await scene.files() == {"first.txt": "one\n"}
    assert run.messages[-1].change == scene.project.head


async def test_on_a_server_without_git_turns_go_on(chips, git_runs, make_bridge):
    chips.without_git()
    await make_bridge().start()

    chips.home.say("!project start")
    assert "has no git" in (await chips.home.next_reply()).text
    assert (await chips.home.turn("[[say Fine.]]")).reply == "Fine."
    assert not set(map(tuple, git_runs)) - {("--version",)}


async def test_with_an_old_git_turns_go_on_and_doctor_says_why(
    chips, git_runs, bridge, monkeypatch
):
    monkeypatch.setattr(git, "OLDEST", (99, 0))
    await chips.home.project.commit({"notes.txt": "one\n"})

    assert [(await chips.home.turn("[[say Fine.]]")).reply for _ in range(2)] == ["Fine."] * 2
    assert git_runs == [["--version"]]
    (problem,) = (found for check in bridge.parts.doctor_checks for found in check())
    assert "too old" in problem.says


async def test_an_agent_that_cannot_see_its_folder_gets_no_clone(chips, bridge, monkeypatch):
    connection = bridge.parts.workplaces.connection_in(bridge.conversation(chips.home))
    monkeypatch.setattr(type(connection), "sees_folders", False)
    await chips.home.project.commit({"notes.txt": "one\n"})

    assert (await chips.home.turn("[[say Fine.]]")).reply == "Fine."
    assert Scene(bridge, chips.home).record.clone is None


async def test_every_kind_of_file_arrives_as_it_is(scene):
    await scene.shell(
        r"""printf 'a\r\n' > 'with space é.txt'; echo x > ':(top)*'; echo x > ./-f; rm notes.txt
        mkdir -p notes.txt/deep node_modules out; echo x > notes.txt/deep/in; ln -s gone link
        echo x > node_modules/m; echo x > out/o; echo out > .gitignore; mkfifo pipe
        echo '* text eol=lf' > .gitattributes; git init -q nested; echo x > nested/kept"""
    )

    await scene.turn()

    assert await scene.files() == {
        "with space é.txt": "a\r\n",
        **dict.fromkeys([":(top)*", "-f", "notes.txt/deep/in", "nested/kept"], "x\n"),
        "link": "gone",
        ".gitignore": "out\n",
        ".gitattributes": "* text eol=lf\n",
    }


async def test_a_file_that_others_track_is_kept_though_it_would_be_left_out(scene):
    await scene.project.commit({"dist/app.js": "old\n"})

    await scene.turn("echo new > dist/app.js; echo x > dist/map")

    assert await scene.files() == {"notes.txt": "one\n", "dist/app.js": "new\n"}


async def test_the_agents_own_commits_arrive_without_what_it_took_out_again(scene):
    commit = f"git add -A && {GIT} commit -qm mine"

    await scene.turn(f"{WRITES_A_KEY} > a.txt && {commit} && echo fine > a.txt && {commit}")

    assert ((await scene.files())["a.txt"], len(scene.project.log)) == ("fine\n", 2)


@pytest.mark.parametrize("answer", ["NO_REPLY", "MEDIA:{clone}/new.txt"])
async def test_a_pass_or_a_reply_of_files_alone_is_pushed_too(scene, answer):
    await scene.turn("echo x > new.txt", then=f"[[say {answer.format(clone=scene.clone)}]]")

    assert "new.txt" in await scene.files()


@pytest.mark.parametrize("ending", ["stopped", "failed"])
async def test_work_that_was_cut_short_goes_with_the_next_turn(scene, model, ending):
    if ending == "stopped":
        (await scene.begin("echo x > half.txt", model.hold())).stop()
    else:
        await scene.turn("echo x > half.txt", then="[[fail 400]]")
    await scene.settled()
    assert len(scene.project.log) == 1
    await scene.project.commit({"theirs.txt": "y\n"})

    await scene.turn(words="Go on")

    assert set(await scene.files()) == {"notes.txt", "half.txt", "theirs.txt"}


async def test_a_paused_turn_pushes_when_it_has_gone_on(scene, model):
    run = await scene.begin("echo x > half.txt", hold := model.hold())
    await until(lambda: run.pausable, "a turn that can be paused")
    run.pause()
    turns, conversation = scene.bridge.parts.turns, scene.bridge.conversation(scene.room)
    await until(lambda: turns.current(conversation).paused, "the pause")
    hold.release()
    await until(lambda: turns.current(conversation).phase != "running", "the run's end")
    assert len(scene.project.log) == 1

    run.resume()
    await run.ended()

    assert run.messages[-1].change == scene.project.head
    assert "half.txt" in await scene.files()


@pytest.mark.parametrize(
    ("command", "path", "why"),
    [
        (f"{WRITES_A_KEY} > keys.py", "keys.py", "an AWS access key"),
        (f"{WRITES_A_KEY} >> notes.txt", "notes.txt", "an AWS access key"),
        ("echo A=1 > .env", ".env", "by its name"),
        ("head -c 5000 /dev/zero > big.bin", "big.bin", "capped at"),
    ],
)
async def test_a_refused_file_is_kept_and_told_of_once_and_the_rest_lands(
    chips, scene, model, command, path, why
):
    chips.limits.attachment_bytes = 4096

    first = await scene.turn(f"{command}; echo x > good.txt")
    second = await scene.turn("echo y > later.txt", "Next")

    assert await scene.files() == {"notes.txt": "one\n", "good.txt": "x\n", "later.txt": "y\n"}
    for told in (first.reply, (await model.heard("Next")).message):
        assert f"`{path}`" in told
        assert why in told
    assert (first.messages[-1].change, second.reply) == (scene.project.log[1].id, "Done.")
    assert (scene.clone / path).stat().st_size > 0


async def test_a_refused_file_lands_once_it_is_mended(scene):
    await scene.turn(f"{WRITES_A_KEY} > keys.py")
    assert (scene.clone / "keys.py").read_text() == AWS_KEY

    await scene.turn("echo fine > keys.py")

    assert ((await scene.files())["keys.py"], scene.record.told) == ("fine\n", [])


async def test_a_file_over_the_known_limit_is_not_even_stored(scene):
    scene.bridge.parts.chips.file_limit = 2**20

    run = await scene.turn("head -c 2000000 /dev/urandom > big.bin")

    assert "`big.bin` is larger than the 1 MB" in run.reply
    stored = (scene.bridge.paths.state / "projects").rglob("*")
    assert sum(path.stat().st_size for path in stored) < 2**20


async def test_a_full_project_is_told_of_and_later_pushes_land(chips, scene):
    chips.limits.project_bytes = 100_000

    refused = await scene.turn("head -c 300000 /dev/urandom > big.bin; echo x > good.txt")
    await scene.turn("rm big.bin")

    assert "Chips refused the push" in refused.reply
    assert set(await scene.files()) == {"notes.txt", "good.txt"}


async def test_what_a_person_undid_stays_undone(scene):
    await scene.turn("echo x > new.txt; echo two > notes.txt")
    await scene.project.commit({"new.txt": None, "notes.txt": "one\n"}, "Undo")

    await scene.turn("echo y > other.txt")

    assert await scene.files() == {"notes.txt": "one\n", "other.txt": "y\n"}
