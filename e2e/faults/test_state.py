"""A full disk, a state that cannot be used, and the bounds on what is kept."""

import resource
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from chips_hermes.bridge.runtime.housekeeping import KEPT_FOR
from chips_hermes.bridge.turns.driver import LONGEST_QUEUE
from chips_hermes.sandbox.bridge import installed_command
from chips_hermes.sandbox.waiting import until

on_the_stand_in = pytest.mark.parametrize("any_hermes", ["stand-in"], indirect=True)
# Runs a command whose ~/.local is a disk of 4 MB, which no other process has mounted.
MOUNT = 'mkdir -p ~/.local && mount -t tmpfs -o size=4m none ~/.local && exec "$@"'
ON_A_SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh"]


def execute(bridge, query, *values):
    with closing(sqlite3.connect(bridge.paths.database)) as state, state:
        return state.execute(query, values).fetchall()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
async def test_a_full_disk_ends_it_with_a_sentence_and_loses_nothing(
    bridge, room, model, marks, replies
):
    hold = model.hold()
    room.say(f"{marks.leave('a')} {hold} [[say One.]]")
    await hold.reached()
    # From here the kernel refuses every write past a file's first 4 KB.
    psutil.Process(bridge.pid).rlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    room.say(f"{marks.leave('b')} [[say Two.]]")
    assert await bridge.process.wait() == 1
    assert "the disk is full" in bridge.process.output.splitlines()[-1]
    hold.release()
    await bridge.start()
    assert (await replies(2), marks.left) == (["One.", "Two."], ["a", "b"])


@on_the_stand_in
async def test_the_service_waits_out_a_full_disk(chips, make_bridge, relay, model, marks):
    if subprocess.run(["env", *ON_A_SMALL_DISK, "true"], capture_output=True).returncode:
        pytest.skip("needs Linux's mount namespaces")
    command = [*ON_A_SMALL_DISK, *installed_command()]
    bridge = make_bridge(relay, env=chips.harness_env(), command=command)
    inside = Path(f"/proc/{bridge.spawn('start', '--service').pid}/root")
    await chips.connected()
    room, hold = chips.home, model.hold()
    room.say(f"{marks.leave('a')} {hold} [[say One.]]")
    await hold.reached()
    filler = Path(f"{inside}{bridge.home}/.local/filler")
    with pytest.raises(OSError, match="No space left"):
        filler.write_bytes(bytes(2**22))
    room.say(f"{marks.leave('b')} [[say Two.]]")
    log = Path(f"{inside}{bridge.paths.log}")
    await until(lambda: "the disk is full" in log.read_text(), "the service to say why it waits")
    hold.release()
    filler.unlink()
    bridge.configure({})  # Has it try again at once.
    runs = [await (await room.next_run()).ended() for _ in range(2)]
    assert ([run.reply for run in runs], marks.left) == (["One.", "Two."], ["a", "b"])
    assert "Traceback" not in log.read_text()


@on_the_stand_in
async def test_a_state_that_is_damaged_or_newer_is_refused_and_left_as_it_is(
    chips, bridge, room, replies
):
    await bridge.stop()
    room.say("[[say Kept.]]")
    database = bridge.paths.database
    good = database.read_bytes()
    execute(bridge, "PRAGMA user_version = 99")
    for content, words in [
        (database.read_bytes(), "from a newer chips-hermes"),
        (b"Not a database. " * 100, "is damaged"),
        (good[: len(good) // 2], "is damaged"),
        (good.replace(b'"session":', b'"session"?'), "is damaged"),
    ]:
        database.write_bytes(content)
        done = await bridge.run("start")
        assert (done.code, words in done.output.splitlines()[-1]) == (1, True), done.output
        assert database.read_bytes() == content
    assert len(chips.harness.hellos) == 1
    database.write_bytes(good)
    await bridge.start()
    assert await replies(1) == ["Kept."]


@on_the_stand_in
async def test_a_state_that_was_moved_away_answers_nothing_again(bridge, room, marks, replies):
    await room.turn(f"{marks.leave('a')} [[say One.]]")
    await bridge.stop()
    bridge.paths.database.rename(bridge.home / "moved")
    await bridge.start()
    room.say(f"{marks.leave('b')} [[say Two.]]")
    assert (await replies(2), marks.left) == (["One.", "Two."], ["a", "b"])


@on_the_stand_in
async def test_a_finished_turn_leaves_only_a_record_which_is_pruned_in_time(bridge, room):
    def count(*tables):
        return sum(execute(bridge, f"SELECT count(*) FROM {each}")[0][0] for each in tables)

    await room.turn("[[say Old.]]")
    await until(lambda: count("inbox", "outbox", "queue") == 0, "the queues to empty")
    await bridge.stop()
    assert (count("turns"), count("conversations"), count("active_turns")) == (1, 1, 0)
    for table in ("turns", "replies"):
        execute(bridge, f"UPDATE {table} SET at = ?", time.time() - KEPT_FOR - 1)
    await bridge.start()
    await until(lambda: count("turns", "replies") == 0, "the records to be pruned")


@on_the_stand_in
@pytest.mark.allow_faults("A run was left open")
async def test_a_message_past_a_full_queue_is_refused_at_once(chips, bridge, room, model):
    chips.limits.frames_behind = 10_000
    room.say(f"{model.hold()}")
    first = await room.next_run()
    for number in range(2, LONGEST_QUEUE + 2):
        room.say(f"Message {number}")
    refused = await (await room.next_run()).ended()
    assert (refused.goal, refused.retryable) == ("Message 501", True)
    assert "500 messages waiting" in refused.error
    assert first.state == "running"
    await bridge.kill()


@on_the_stand_in
async def test_a_file_past_chipss_limit_is_left_out_and_one_at_the_limit_arrives(
    chips, start_bridge, relay
):
    chips.limits.attachment_bytes = 2**20
    bridge = await start_bridge(relay)
    bridge.folder().mkdir(parents=True, exist_ok=True)
    (bridge.folder() / "fits").write_bytes(b"x" * 2**20)
    (bridge.folder() / "large").write_bytes(b"x" * (2**20 + 1))
    run = await chips.home.turn(r"[[say Here.\nMEDIA:./fits\nMEDIA:./large]]")
    assert "larger than the 1 MB" in run.reply
    assert (run.reply.startswith("Here."), len(run.files)) == (True, 1)
