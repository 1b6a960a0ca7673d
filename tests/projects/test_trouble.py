"""Crashes, a Chips that is slow or away, and whatever an agent does to its clone."""

import asyncio
import itertools
import subprocess

import pytest

from chips_hermes.features.projects import clone, git, pulling, pushing, remote, wording
from chips_hermes.purge import own_files
from chips_hermes.purge.machine import Machine
from chips_hermes.sandbox.waiting import until
from tests.projects.scene import GIT


def crash_after(monkeypatch, wanted):
    """Have the bridge hang, once, when the git for which `wanted` holds has ended."""
    reached, run = asyncio.Event(), git._run

    async def running(arguments, *rest):
        result = await run(arguments, *rest)
        if not reached.is_set() and wanted(list(arguments)):
            reached.set()
            await asyncio.Future()
        return result

    monkeypatch.setattr(git, "_run", running)
    return reached


@pytest.mark.parametrize(
    ("command", "time"),
    [("commit-tree", 1), ("fetch", 1), ("merge-recursive", 1), ("push", 2), ("update-ref", 1)],
)
async def test_a_crash_in_a_push_that_is_overtaken_commits_once_and_loses_nothing(
    scene, model, monkeypatch, command, time
):
    run = await scene.begin("echo x > mine.txt", hold := model.hold())
    await scene.project.commit({"theirs.txt": "y\n"})
    times = itertools.count(1)
    reached = crash_after(monkeypatch, lambda words: words[0] == command and next(times) == time)

    hold.release()
    await until(reached.is_set, f"git {command}")
    await scene.bridge.restart()
    await run.ended()

    assert await scene.files() == {"notes.txt": "one\n", "mine.txt": "x\n", "theirs.txt": "y\n"}
    assert len(scene.project.log) == 3
    assert [(m.text, m.change) for m in run.messages] == [("Done.", scene.project.head)]


async def test_a_push_that_was_undone_while_the_bridge_was_dead_is_not_made_again(
    scene, model, monkeypatch
):
    run = await scene.begin("echo x > new.txt", hold := model.hold())
    pushed = crash_after(monkeypatch, lambda arguments: arguments[0] == "push")
    hold.release()
    await until(pushed.is_set, "the push")
    await scene.bridge.stop()
    await scene.project.commit({"new.txt": None}, "Undo")

    await scene.bridge.start()
    await run.ended()

    assert (set(await scene.files()), len(scene.project.log)) == ({"notes.txt"}, 3)
    assert run.messages[-1].change == scene.project.log[1].id


async def test_a_pull_that_was_cut_short_is_finished_and_overwrites_no_work(scene, monkeypatch):
    await scene.project.commit({"notes.txt": "two\n", "a.txt": "a\n", "b.txt": "b\n"})
    begun = crash_after(monkeypatch, lambda arguments: arguments[:2] == ["read-tree", "--reset"])
    scene.room.say("Work")
    run = await scene.room.next_run()
    await until(begun.is_set, "the rewrite")
    clone, state = scene.clone, scene.bridge.paths.state
    await scene.bridge.stop()
    (clone / "notes.txt").unlink()
    (clone / "a.txt").write_text("Written since")
    (next(state.glob("projects/*")) / "index.lock").touch()

    await scene.bridge.start()
    await run.ended()

    assert len(scene.project.log) == 2
    assert [(clone / name).read_text() for name in ("notes.txt", "a.txt")] == ["two\n", "a\n"]
    assert [path.read_text() for path in clone.glob("a.txt.*")] == ["Written since"]
    assert "was set aside" in run.reply


async def test_a_push_that_hangs_holds_the_reply_briefly_and_lands_later(scene, clock, git_runs):
    async with scene.project.pushing:
        scene.room.say(scene.script("echo x > new.txt") + "[[say Done.]]")
        run = await scene.room.next_run()
        await until(lambda: any(arguments[0] == "push" for arguments in git_runs), "the push")
        clock.advance(pushing.PUSH_WITHIN)
        await run.ended()
        assert run.reply == f"{wording.delayed(wording.SLOW)}\n\nDone."

    await scene.room.until(lambda: scene.room.replies[-1].text == wording.LANDED)
    assert (scene.room.replies[-1].change, len(scene.project.log)) == (scene.project.head, 2)


async def test_a_fetch_that_hangs_holds_one_turn_briefly(scene, clock, model, monkeypatch):
    fetches = []

    async def hang(_):
        fetches.append(1)
        await asyncio.Future()

    monkeypatch.setattr(remote.Remote, "fetch", hang)
    scene.room.say("First")
    run = await scene.room.next_run()
    await until(lambda: fetches, "the fetch")
    clock.advance(pulling.PULL_WITHIN)
    await run.ended()

    assert ((await scene.turn(words="Second")).reply, fetches) == ("Done.", [1])
    assert "out of date" in (await model.heard("Second")).message


async def test_a_push_whose_answer_is_lost_is_made_once(chips, scene):
    chips.trouble.lose_answers("git-receive-pack")

    await scene.turn("echo x > new.txt")
    await scene.turn()

    assert ("new.txt" in await scene.files(), len(scene.project.log)) == (True, 2)


async def test_a_push_that_fails_is_made_later_even_after_a_restart(chips, scene, clock):
    chips.trouble.fail_requests("git-receive-pack")

    run = await scene.turn("echo x > new.txt")
    assert "not in the project yet" in run.reply
    await scene.bridge.restart()
    clock.advance(pushing.RETRY_AFTER)

    await scene.room.until(lambda: scene.room.replies[-1].text == wording.LANDED)
    assert ("new.txt" in await scene.files(), len(scene.project.log)) == (True, 2)


async def test_what_chips_lost_to_a_backup_is_pushed_again(scene):
    await scene.turn("echo x > new.txt")
    await scene.project._git("update-ref", "refs/heads/main", scene.project.log[1].id)
    del scene.project.log[0]

    await scene.turn()

    assert set(await scene.files()) == {"notes.txt", "new.txt"}


async def test_no_hook_or_config_is_obeyed(scene, home, tmp_path, model):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o755)
    config = tmp_path / "config"
    config.write_text(
        f"[core]\nfsmonitor = {program}\nworktree = {tmp_path}\n[credential]\nhelper = {program}\n"
        f'[filter "x"]\nclean = {program}\nsmudge = {program}\n[merge "x"]\ndriver = {program}\n'
        f'[url "{tmp_path}/elsewhere"]\ninsteadOf = http://\n'
    )
    await scene.shell(
        f"""git init -q inner; cd inner; echo x > f; git add f; {GIT} commit -qm f; cd ..
        echo '* filter=x merge=x' | tee .gitattributes > inner/.gitattributes
        for git in .git inner/.git; do
            mkdir -p $git/hooks; cat '{config}' >> $git/config
            for hook in pre-commit pre-push post-merge post-index-change reference-transaction; do
                cp '{program}' $git/hooks/$hook
            done
        done
        cp '{config}' .gitconfig; cp '{config}' '{home}/.gitconfig'"""
    )

    run = await scene.begin("echo y > inner/f", hold := model.hold())
    await scene.project.commit({"notes.txt": "two\n"})
    hold.release()
    await run.ended()

    assert (await scene.files())["inner/f"] == "y\n"
    assert (scene.clone / "notes.txt").read_text() == "two\n"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("link", ["docs", ".git/objects", ".git/refs/heads", ".git/index"])
async def test_nothing_is_read_or_written_through_a_link(scene, tmp_path, link):
    await scene.project.commit({"docs/page.txt": "old\n"})
    await scene.turn()
    (tmp_path / "page.txt").write_text("Private")
    target = tmp_path / "page.txt" if link == ".git/index" else tmp_path
    await scene.shell(f"rm -r {link}; ln -s '{target}' {link}")
    await scene.project.commit({"docs/page.txt": "new\n", "docs/more.txt": "more\n"})

    await scene.turn("echo x > mine.txt")

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"page.txt": "Private"}
    assert "mine.txt" in await scene.files()
    assert "Private" not in (await scene.files()).values()


async def test_instructions_that_link_out_of_the_clone_are_not_read(scene, tmp_path, model):
    (tmp_path / "diary").write_text("Private words")
    await scene.project.commit({}, links={"AGENTS.md": str(tmp_path / "diary")})

    await scene.turn(words="Read")

    assert "outside the project" in (await model.heard("Read")).system
    assert "Private words" not in (await model.heard("Read")).system


@pytest.mark.parametrize(
    "command",
    [
        "mv .git ../old; echo 'gitdir: ../old' > .git",
        "mv .git ../old; ln -s ../old .git",
        "cd ..; mv room old; mkdir room",
        "cd ..; mv room old; ln -s old room",
    ],
)
async def test_a_clone_that_was_replaced_pushes_nothing_and_is_made_anew(scene, model, command):
    old = scene.clone

    run = await scene.turn(f"echo x > work.txt; {command}")
    await scene.turn(words="Next")

    assert wording.DISOWNED in run.reply
    assert (len(scene.project.log), (scene.clone / "notes.txt").exists()) == (1, True)
    assert scene.clone != old
    assert list(old.parent.glob("*/work.txt"))
    assert "a new clone" in (await model.heard("Next")).message


async def test_the_key_is_in_no_command_line_file_or_push(chips, git_runs, scene, home):
    key = chips.harness.token
    await scene.turn("echo x > new.txt")

    holders = [p for p in home.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]
    assert holders == [scene.bridge.paths.key]

    run = await scene.turn(f"cp '{scene.bridge.paths.key}' stolen.json")

    assert "`stolen.json` holds one of the bridge's keys" in run.reply
    assert "stolen.json" not in await scene.files()
    assert git_runs
    assert key not in str(git_runs)


async def test_a_submodule_of_the_project_is_kept_and_never_entered(scene, tmp_path):
    commit = scene.project.head
    rows = f"M 160000 {commit} library\n"
    header = f"commit refs/heads/main\ncommitter A <a@b> 1 +0000\ndata 0\nfrom {commit}\n"
    await scene.project._git("fast-import", "--quiet", feed=(header + rows).encode())
    await scene.project._record(scene.room.workspace.owner)
    await scene.turn()
    await scene.shell(
        f"""cd library; git init -q; echo '* filter=x' > .gitattributes; git add .
        {GIT} commit -qm inner; echo >> .gitattributes
        git config filter.x.clean "touch '{tmp_path}/ran'" """
    )
    await scene.project.commit({"notes.txt": "two\n"})

    await scene.turn("echo x > mine.txt")

    listed = await scene.project._git("ls-tree", "-r", "main")
    assert [row.split()[-1] for row in listed.splitlines()] == [
        b"library",
        b"mine.txt",
        b"notes.txt",
    ]
    assert commit.encode() in listed
    assert not (tmp_path / "ran").exists()


async def test_a_pipe_that_git_would_wait_on_is_named_at_once(scene):
    run = await scene.turn("mkfifo .gitignore")

    assert "`.gitignore` is not a file. Remove it." in run.reply


async def test_the_agents_history_stays_whole_as_its_packs_are_replaced(scene, monkeypatch):
    monkeypatch.setattr(clone, "_MOST_PACKS", 2)

    for number in range(3):
        await scene.turn(f"echo {number} > notes.txt")

    assert await scene.shell("git fsck && git rev-list --count HEAD") == "4\n"
    assert len(list(scene.clone.glob(".git/objects/pack/*.pack"))) <= 2


async def test_a_purge_removes_the_bridges_history_and_leaves_a_clone_that_works(scene):
    folder, paths = scene.clone, scene.bridge.paths
    await scene.bridge.stop()
    machine = Machine(paths)

    for leftover in own_files.states(machine):
        leftover.remove()
    own_files.remove_empty_folders(machine)

    assert not (paths.state / "projects").exists()
    assert subprocess.check_output(["git", "show", "HEAD:notes.txt"], cwd=folder) == b"one\n"
