"""What becomes of a process after its call: its ending, a restart of the bridge, a delete."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from chips_hermes.features.processes import keeper
from chips_hermes.features.processes.endings import ORIGIN
from chips_hermes.features.processes.process import TOLD, Process
from chips_hermes.sandbox.waiting import until
from tests.processes.helping import after, runs


async def said_after_hello(room):
    """Give all that has been posted, once the bridge has sent what it had."""
    await room.turn("[[say Last.]]")
    return [reply.text for reply in room.replies[1:-1]]


@pytest.mark.parametrize("is_off", [False, True])
async def test_a_crash_is_posted_once(agent, bridge, room, model, is_off):
    await agent.start(after("go", "echo 'boom @Hermes ```'; exit 7"))
    if is_off:
        await bridge.stop()
    (agent.folder / "go").touch()
    await until(lambda: not agent.process().is_alive, "the crash")
    if is_off:
        await bridge.start()
    await agent.told()
    (agent.process().folder / TOLD).unlink()  # As if the bridge had died just before it noted that.
    await bridge.restart()
    (post,) = await said_after_hello(room)
    assert "`job` crashed with exit code 7" in post
    assert "````\nboom ＠Hermes ```\n````" in post
    assert len(room.runs) == 1
    assert "Your process job crashed" in (await model.heard("Last.")).text


async def test_a_command_that_ends_well_gives_one_turn(agent, bridge, room, model):
    await agent.start(after("go", "echo 12 passed"), "tests")
    (agent.folder / "go").touch()
    run = await (await room.next_run()).ended()
    assert run.goal == "Process tests has finished"
    assert "> 12 passed" in (await model.heard("tests has finished")).text
    (agent.process("tests").folder / TOLD).unlink()
    await bridge.restart()
    assert await said_after_hello(room) == ["Noted."]


@pytest.mark.parametrize("because", ["it was started for a result", "paused", "barred"])
async def test_a_result_that_may_not_be_a_turn_is_posted(agent, bridge, room, because):
    if because == "paused":
        room.pause_agents()
        conversations = bridge.parts.directory.conversations
        await until(lambda: conversations[agent.conversation].paused, "the pause")
    elif because == "barred":
        agent.turn.asker = "someone"
        bridge.parts.authorization.set_role("someone", "guest")
    else:
        agent.turn.origin = ORIGIN
    await agent.start(after("go", "echo 12 passed"))
    (agent.folder / "go").touch()
    assert "`job` has finished" in (await room.next_reply()).text
    assert room.runs == []


async def test_a_process_started_beside_the_chat_speaks_in_the_chat(agent, bridge, room):
    conversations = bridge.parts.directory.conversations
    chat = conversations[agent.conversation]
    conversations.save(chat.model_copy(update={"id": "lane", "space": "x", "beside": chat.id}))
    agent.conversation = "lane"
    await agent.start(after("go", "exit 2"))
    conversations.remove("lane")
    (agent.folder / "go").touch()
    assert "exit code 2" in (await room.next_reply()).text


async def test_each_turn_is_told_what_runs_and_one_with_no_process_nothing(agent, room, model):
    await room.turn("one")
    assert "process" not in (await model.heard("one")).text
    await agent.start("sleep 600")
    await room.turn("!new")
    await room.turn("two")
    assert "- job is running: sleep 600" in (await model.heard("two")).text
    await agent.call("stop", id="job")
    await room.turn("three")
    assert "None of your processes is running." in (await model.heard("three")).text


async def test_after_a_reboot_it_is_stopped_and_its_pids_are_never_signalled(agent, bridge, room):
    await agent.start("exec sleep 600")
    process = agent.process()
    await bridge.stop()
    for each in (process.keeper(), process.leader()):
        each.kill()
    await until(lambda: not process.is_alive, "its end")
    with subprocess.Popen(["sleep", "600"]) as stranger:
        try:
            reused = {"keeper": stranger.pid, "pid": stranger.pid, "at": process.pids.at - 60}
            (process.folder / keeper.PIDS).write_text(json.dumps(reused))
            await bridge.start()
            assert (await agent.call("stop", id="job"))["status"] == "stopped"
            assert (await bridge.call("ps.restart", id="job"))["status"] == "running"
            assert await said_after_hello(room) == []
            assert stranger.poll() is None
        finally:
            stranger.kill()


async def test_a_shutdown_is_no_crash(agent, room):
    await agent.start("exec sleep 600")
    process = agent.process()
    for each in (process.keeper(), process.leader()):
        with suppress(psutil.NoSuchProcess):
            each.send_signal(signal.SIGTERM)
    await agent.told()
    assert (process.status, await said_after_hello(room)) == ("stopped", [])


async def test_a_process_whose_keeper_is_killed_is_ended_and_reported(agent, room):
    started = await agent.start("sleep 600")
    agent.process().keeper().kill()
    assert "kept its log was killed" in (await room.next_reply()).text
    assert (runs(started["pid"]), await agent.statuses()) == (False, {"job": "crashed"})


async def test_a_start_that_got_no_further_than_its_record_is_forgotten(agent, bridge):
    await agent.start("true")
    Process(agent.registry.folder_for("x", "cut short"), agent.process().order).save()
    agent.registry.folder_for("x", "cut shorter").mkdir()
    await bridge.restart()
    await until(lambda: len(agent.registry.folders()) == 1, "both to go")


async def test_the_keeper_is_no_child_of_the_bridges(agent):
    await agent.start("sleep 600")
    assert agent.process().keeper() not in psutil.Process().children(recursive=True)


@pytest.mark.parametrize("is_off", [False, True])
@pytest.mark.parametrize("what", ["agent", "room"])
async def test_a_delete_stops_and_erases_only_its_own(
    agent, other, bridge, second_room, what, is_off
):
    await agent.start("sleep 600", "stays", timeout=0)
    goes = await other.start("sleep 600", "goes", timeout=0)
    if is_off:
        await bridge.stop()
    second_room.agent.delete() if what == "agent" else second_room.erase()
    if is_off:
        await bridge.start()
    await until(lambda: len(agent.registry.folders()) == 1, "its folder to go")
    assert (runs(goes["pid"]), await agent.statuses()) == (False, {"stays": "running"})


async def test_an_archive_leaves_it_running(agent, other, bridge, second_room):
    await other.start("sleep 600")
    second_room.archive()
    conversations = bridge.parts.directory.conversations
    await until(lambda: not conversations[other.conversation].present, "the archive")
    await bridge.restart()
    assert await other.statuses() == {"job": "running"}


async def test_a_process_whose_room_the_state_has_forgotten_is_stopped(agent, bridge):
    started = await agent.start("sleep 600")
    await bridge.stop()
    bridge.sql("DELETE FROM conversations")  # As a new link does.
    await bridge.start()
    await until(lambda: not agent.registry.folders(), "its folder to go")
    assert not runs(started["pid"])


async def test_under_systemd_a_keeper_has_a_scope_of_its_own(agent, tmp_path, monkeypatch):
    fake = Path(__file__).parents[1] / "service" / "fake_systemd_run.py"
    (tmp_path / "version").write_text("255")
    (tmp_path / "systemd-run").write_text(
        f'#!/bin/sh\nexec {sys.executable} {fake} {tmp_path} "$@"'
    )
    (tmp_path / "systemd-run").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    agent.environment["XDG_RUNTIME_DIR"] = str(tmp_path)
    assert (await agent.start("echo $((6 * 7)); sleep 600", ready_log="42"))["ok"]
    assert "--unit=chips-hermes-process-" in (tmp_path / "scopes").read_text()


async def test_a_keeper_needs_nothing_of_the_copy_that_started_it(
    agent, room, tmp_path, monkeypatch
):
    monkeypatch.setattr(keeper, "__file__", shutil.copy(keeper.__file__, tmp_path))
    await agent.start(after("go", "echo boom; exit 5"))
    assert keeper.__file__ in agent.process().keeper().cmdline()
    Path(keeper.__file__).unlink()
    (agent.folder / "go").touch()
    assert "exit code 5. Its last lines:\n\n```\nboom" in (await room.next_reply()).text
