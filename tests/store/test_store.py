"""Transactions, the ways that the file can fail, and the bounds on what is kept."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest

from chips_hermes.errors import StateError
from chips_hermes.store import database, past
from chips_hermes.store.migrations import FORMAT, MIGRATIONS
from chips_hermes.store.past import Version
from chips_hermes.store.records import Room
from chips_hermes.store.state import Store
from chips_hermes.store.summary import Summary, summarize

DIES_MIDWAY = """
import os, pathlib, sys
from chips_hermes.store.state import Store
store = Store(pathlib.Path(sys.argv[1]))
store.facts.set("cursor", 1)
with store.transaction():
    store.inbox.add({"text": "x" * 5_000_000})
    store.facts.set("cursor", 2)
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a folder?" / "state.db"


@pytest.fixture
def store(path):
    with closing(Store(path)) as store:
        yield store


def test_the_state_is_for_its_user_alone(store, path):
    assert {each.stat().st_mode & 0o077 for each in (path.parent, *path.parent.iterdir())} == {0}


def test_effects_wait_for_the_outermost_commit_and_never_follow_a_rollback(store):
    done = []
    with store.transaction():
        with store.transaction():
            store.once_committed(lambda: done.append("kept"))
        assert done == []
    with pytest.raises(KeyError), store.transaction():
        store.facts.set("cursor", 1)
        store.once_committed(lambda: done.append("undone"))
        raise KeyError
    assert (done, store.facts.get("cursor")) == (["kept"], None)


def test_a_kill_keeps_what_was_committed_and_nothing_else(path):
    died = subprocess.run([sys.executable, "-c", DIES_MIDWAY, path], check=False)
    assert died.returncode == -signal.SIGKILL
    with closing(Store(path)) as store:
        assert (store.facts.get("cursor"), store.inbox.oldest(1)) == (1, [])


def test_the_cursor_does_not_pass_an_event_that_there_is_no_room_for(store):
    store.facts.set("cursor", 1)
    store.rows("PRAGMA max_page_count = 1")  # SQLite takes it as the present size.
    with pytest.raises(StateError, match="the disk is full"), store.transaction():
        store.facts.set("cursor", 2)
        store.inbox.add({"text": "x" * 100_000})
    assert (store.facts.get("cursor"), store.inbox.oldest(1)) == (1, [])


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", "from a newer chips-hermes"),
        ("PRAGMA user_version = -1", "is damaged"),
        ("DROP TABLE outbox", "is damaged"),
        ("INSERT INTO inbox (body) VALUES ('{\"type\": ')", "is damaged"),
        ("INSERT INTO facts VALUES ('cursor', CAST(x'ff' AS TEXT))", "is damaged"),
    ],
)
def test_a_state_that_cannot_be_used_is_named_and_left_alone(store, path, harm, words):
    store.rows(harm)
    store.close()
    before = path.read_bytes()
    for attempt in (lambda: Store(path), lambda: summarize(path, verify=True)):
        with pytest.raises(StateError, match=words) as raised:
            attempt()
        assert str(path) in raised.value.cause
    assert path.read_bytes() == before


def test_a_migration_is_whole_or_not_at_all(store, path, monkeypatch):
    store.facts.set("cursor", 7)
    store.close()
    monkeypatch.setattr(database, "FORMAT", FORMAT + 1)
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, "DELETE FROM facts; not SQL"))
    with pytest.raises(StateError):
        Store(path)
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, "CREATE TABLE more (id)"))
    with closing(Store(path)) as store:
        assert (store.value("PRAGMA user_version"), store.facts.get("cursor")) == (FORMAT + 1, 7)


def test_an_event_is_stored_once_and_waits_in_its_rooms_order(store):
    for room, key in [("a", "2"), ("b", "3"), ("a", "1"), ("a", "2")]:
        store.outbox.add(room, key, {"key": key})
    assert [entry.body["key"] for entry in store.outbox.waiting("a")] == ["2", "1"]
    assert [store.outbox.remove("2"), store.outbox.remove("2")] == [("a", {"key": "2"}), None]


def test_a_queue_goes_by_rank_and_then_by_age(store):
    for request, rank in [("last", 1), ("second", 0), ("third", 0), ("first", -1)]:
        store.queue.add("a", request, rank)
    order = []
    while entry := store.queue.first("a"):
        order.append(store.queue.request(entry))
        store.queue.remove(entry)
    assert order == ["first", "second", "third", "last"]


def test_pruning_goes_by_age_and_by_number_but_spares_a_turn_that_waits(store):
    now = past.KEPT_FOR + 10
    with store.transaction():
        store.past.add_turn("waiting", "busy", 0)
        store.queue.add("busy", '{"turn": "waiting"}')
        for number in range(past.KEPT_AT_MOST + 1):
            store.past.add_turn(str(number), "busy", now)
        store.past.add_reply("old", "busy", "Words.", 9)
        store.past.add_reply("new", "busy", "Words.", 11)
    store.past.prune(now)
    assert [store.past.room_of(turn) for turn in ("waiting", "0", "1")] == ["busy", None, "busy"]
    assert [store.past.reply(each) for each in ("old", "new")] == [None, ("busy", "Words.")]


def test_the_file_stops_growing_once_turns_are_pruned(store):
    sizes = []
    for month in range(1, 5):
        now = month * (past.KEPT_FOR + 1)
        store.past.prune(now)
        with store.transaction():
            for number in range(100):
                store.past.add_reply(f"{month}.{number}", "a", "x" * 100_000, now)
        sizes.append(store.value("PRAGMA page_count"))
    assert sizes[-1] == sizes[0] < 100 * 2 * past.REPLY_KEPT / store.value("PRAGMA page_size")


def test_only_a_rooms_newest_files_are_remembered(store):
    for number in range(past.FILES_KEPT + 1):
        store.past.add_version("a", Version(str(number), "name", "att", "sha"))
    assert [int(each.path) for each in store.past.versions("a")] == [*range(past.FILES_KEPT, 0, -1)]


def test_a_forgotten_room_leaves_no_words_on_the_disk(store, path):
    def on_disk():
        return any(b"A secret" in each.read_bytes() for each in path.parent.iterdir())

    store.rooms.save(Room("a", "agent", "space", "session", notes=["A secret"]))
    store.past.add_reply("message", "a", "A secret", 0)
    assert on_disk()
    store.forget_room("a")
    assert not on_disk()


def test_a_summary_is_read_beside_a_writer(store, path):
    store.rooms.save(Room("a", "agent", "space", "session"))
    store.rooms.set_turn("a", "{}")
    for _ in range(3):
        store.queue.add("a", "{}")
    with store.transaction():
        store.outbox.add("a", "not yet committed", {})
        assert summarize(path, verify=True) == Summary(rooms=1, turns=1, queued=2, unsent=0)
