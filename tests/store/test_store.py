"""Transactions, the ways that the file can fail, and the bounds on what is kept."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from chips_hermes.bridge.directory import history
from chips_hermes.bridge.directory.history import Version
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.inbound.handshake import STREAM, Stream
from chips_hermes.bridge.runtime.housekeeping import KEPT_FOR, Housekeeping
from chips_hermes.errors import StateError
from chips_hermes.store import migrations
from chips_hermes.store.database import Database
from chips_hermes.store.migrations import FORMAT
from chips_hermes.store.summary import Summary
from chips_hermes.store.table import ONLY, BadRecord, Table
from chips_hermes.turn.request import Request
from tests.store.parts import Parts, summarize

DIES_MIDWAY = """
import json, os, pathlib, sys
from chips_hermes.bridge.inbound.handshake import STREAM, Stream
from chips_hermes.store.database import Database
from chips_hermes.store.table import ONLY, Table
db = Database(pathlib.Path(sys.argv[1]))
Table(db, STREAM).put(ONLY, Stream(cursor=1))
with db.transaction():
    db.rows("INSERT INTO inbox (body) VALUES (?)", json.dumps({"text": "x" * 5_000_000}))
    Table(db, STREAM).put(ONLY, Stream(cursor=2))
    os.kill(os.getpid(), 9)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a folder?" / "state.db"


@pytest.fixture
def store(path):
    with closing(Parts(path)) as store:
        yield store


@pytest.fixture
def db(store):
    return store.db


def set_cursor(db, cursor):
    Table(db, STREAM).put(ONLY, Stream(cursor=cursor))


def cursor_in(db):
    return (Table(db, STREAM).get(ONLY) or Stream()).cursor


def conversation(key, **fields):
    return Conversation(id=key, agent="agent", space="space", session="session", **fields)


def request(turn, words=""):
    return Request(turn=turn, at=0, goal="A goal", words=words)


def test_the_state_is_for_its_user_alone(store, path):
    assert {each.stat().st_mode & 0o077 for each in (path.parent, *path.parent.iterdir())} == {0}


def test_effects_wait_for_the_outermost_commit_and_never_follow_a_rollback(db):
    done = []
    with db.transaction():
        with db.transaction():
            db.once_committed(lambda: done.append("kept"))
        assert done == []
    with pytest.raises(KeyError), db.transaction():
        set_cursor(db, 1)
        db.once_committed(lambda: done.append("undone"))
        raise KeyError
    assert (done, cursor_in(db)) == (["kept"], None)


def test_an_effect_that_raises_skips_no_other_and_is_noted(db, path):
    done = []
    with db.transaction():
        set_cursor(db, 1)
        db.once_committed(lambda: done.append("before"))
        db.once_committed(lambda: 1 / 0)
        db.once_committed(lambda: done.append("after"))
    assert (done, cursor_in(db)) == (["before", "after"], 1)
    (failure,) = summarize(path).failures
    assert failure.startswith("Acting on a stored change failed.")


def test_a_savepoint_that_fails_undoes_only_its_own_rows_and_effects(db):
    done = []

    def change(name):
        db.rows("INSERT INTO inbox (body) VALUES (json_quote(?))", name)
        db.once_committed(lambda: done.append(name))

    with db.transaction():
        change("before")
        with pytest.raises(KeyError), db.savepoint():
            change("undone")
            with db.savepoint():
                change("undone with it")
            raise KeyError
        with db.savepoint():
            change("outer")
            with pytest.raises(KeyError), db.savepoint():
                change("inner")
                raise KeyError
        assert done == []
    assert done == ["before", "outer"]
    assert db.rows("SELECT json_extract(body, '$') FROM inbox") == [("before",), ("outer",)]


def test_a_savepoint_by_itself_is_a_transaction_and_inside_one_commits_nothing(db):
    with db.savepoint():
        set_cursor(db, 1)
    with pytest.raises(KeyError), db.savepoint():
        set_cursor(db, 2)
        raise KeyError
    with pytest.raises(KeyError), db.transaction():
        with db.savepoint():
            set_cursor(db, 3)
        raise KeyError
    assert cursor_in(db) == 1


def test_a_kill_keeps_what_was_committed_and_nothing_else(path):
    died = subprocess.run([sys.executable, "-c", DIES_MIDWAY, path], check=False)
    assert died.returncode == -signal.SIGKILL
    with closing(Database(path)) as db:
        assert (cursor_in(db), db.rows("SELECT * FROM inbox")) == (1, [])


@pytest.mark.parametrize("inner", [Database.transaction, Database.savepoint])
def test_the_cursor_does_not_pass_an_event_that_there_is_no_room_for(db, inner):
    set_cursor(db, 1)
    db.rows("PRAGMA max_page_count = 1")  # SQLite takes it as the present size.
    with pytest.raises(StateError, match="the disk is full"), db.transaction():
        set_cursor(db, 2)
        with inner(db):
            db.rows("INSERT INTO inbox (body) VALUES (json_quote(?))", "x" * 100_000)
    assert (cursor_in(db), db.rows("SELECT * FROM inbox")) == (1, [])


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (f"PRAGMA user_version = {FORMAT + 1}", "from a newer chips-hermes"),
        ("PRAGMA user_version = -1", "is damaged"),
        ("DROP TABLE outbox", "is damaged"),
        ("INSERT INTO inbox (body) VALUES ('{\"type\": ')", "is damaged"),
        ("INSERT INTO stream VALUES ('', NULL, CAST(x'ff' AS TEXT))", "is damaged"),
    ],
)
def test_a_state_that_cannot_be_used_is_named_and_left_alone(db, path, harm, words):
    db.rows(harm)
    db.close()
    before = path.read_bytes()
    for attempt in (lambda: Database(path), lambda: summarize(path, verify=True)):
        with pytest.raises(StateError, match=words) as raised:
            attempt()
        assert str(path) in raised.value.cause
    assert path.read_bytes() == before


def test_a_migration_is_whole_or_not_at_all(db, path, monkeypatch):
    def next_format_is(*statements):
        module = SimpleNamespace(migrate=lambda state: list(map(state.execute, statements)))
        monkeypatch.setitem(sys.modules, f"{migrations.__name__}.format_{FORMAT + 1}", module)

    set_cursor(db, 7)
    db.close()
    monkeypatch.setattr(migrations, "FORMAT", FORMAT + 1)
    next_format_is("DELETE FROM stream", "not SQL")
    with pytest.raises(StateError):
        Database(path)
    next_format_is("CREATE TABLE more (id)")
    with closing(Database(path)) as db:
        assert (db.value("PRAGMA user_version"), cursor_in(db)) == (FORMAT + 1, 7)


def test_a_field_that_is_not_known_outlasts_a_change_of_its_record(store):
    later = {"colour": "red", "reading": {"used": 1, "at": 2, "cached": [3]}}
    store.conversations.save(conversation("a", **later))
    store.conversations.add_note("a", "A note.")
    stored = store.conversations.unchecked("a")
    assert stored.items() >= (later | {"notes": ["A note."]}).items()


def test_a_record_that_cannot_be_read_is_named_but_not_quoted_and_harms_no_other(store):
    for key in "ab":
        store.conversations.save(conversation(key))
    harm = "UPDATE conversations SET body = json_set(body, '$.paused', 'A secret') WHERE key = 'a'"
    store.db.rows(harm)
    with pytest.raises(BadRecord, match="conversations/a cannot be read, in its paused") as raised:
        store.conversations.get("a")
    assert "A secret" not in str(raised.value)
    assert list(store.conversations.all()) == ["b"]


def test_an_event_is_stored_once_and_waits_in_its_rooms_order(store):
    for key in "ab":
        store.conversations.save(conversation(key))
    for room, key in [("a", "2"), ("b", "3"), ("a", "1"), ("a", "2")]:
        store.outbox.post(room, key, f"Words {key}.")
    two, one = store.outbox.waiting("a")
    assert [two["text"], one["text"]] == ["Words 2.", "Words 1."]
    assert [store.outbox.remove("2"), store.outbox.remove("2")] == [("a", two), None]


def test_a_queue_goes_by_rank_and_then_by_age(store):
    for turn, rank in [("last", 1), ("second", 0), ("third", 0), ("first", -1)]:
        store.queue.add("a", request(turn), rank)
    order = []
    while entry := store.queue.first("a"):
        order.append(store.queue.request(entry).turn)
        store.queue.remove(entry)
    assert order == ["first", "second", "third", "last"]


def test_pruning_goes_by_age_and_by_number_but_spares_a_turn_that_waits(store):
    past, now = store.history, KEPT_FOR + 10
    with store.db.transaction():
        past.add_turn("waiting", "busy", 0)
        store.queue.add("busy", request("waiting"))
        for number in range(history.KEPT_AT_MOST + 1):
            past.add_turn(str(number), "busy", now)
        past.add_reply("old", "busy", "Words.", 9)
        past.add_reply("new", "busy", "Words.", 11)
    past.prune(now - KEPT_FOR)
    assert [past.conversation_of(turn) for turn in ("waiting", "0", "1")] == ["busy", None, "busy"]
    assert [past.reply(each) for each in ("old", "new")] == [None, ("busy", "Words.")]


def test_the_file_stops_growing_once_turns_are_pruned(store, db):
    sizes = []
    for month in range(1, 5):
        now = month * (KEPT_FOR + 1)
        store.history.prune(now - KEPT_FOR)
        with db.transaction():
            for number in range(100):
                store.history.add_reply(f"{month}.{number}", "a", "x" * 100_000, now)
        sizes.append(db.value("PRAGMA page_count"))
    assert sizes[-1] == sizes[0] < 100 * 2 * history.REPLY_KEPT / db.value("PRAGMA page_size")


def test_only_a_rooms_newest_files_are_remembered(store):
    for number in range(history.FILES_KEPT + 1):
        store.history.add_version("a", Version(str(number), "name", "att", "sha"))
    kept = [int(each.path) for each in store.history.versions("a")]
    assert kept == [*range(history.FILES_KEPT, 0, -1)]


def on_disk(path, words):
    return any(words.encode() in each.read_bytes() for each in path.parent.iterdir())


def test_a_forgotten_room_leaves_no_words_on_the_disk(store, db, path):
    for key, words in [("a", "A secret"), ("b", "Other words")]:
        store.conversations.save(conversation(key, notes=[words]))
        store.history.add_reply(f"message in {key}", key, words, 0)
        store.turns.add(key, Request(turn=key, at=0, goal=words, kind="heartbeat"))
        store.outbox.post(key, key, words)
    assert on_disk(path, "A secret")
    runtime = store.runtime
    with db.transaction():
        db.erase("a")
        Housekeeping(db, runtime.clock, runtime.tasks, store.history.prune).scrub()
    assert not on_disk(path, "A secret")
    assert store.conversations.keys() == ["b"] and store.turns.current("b")


def test_a_reader_puts_off_the_scrub_until_it_has_gone(store, db, path):
    store.history.add_reply("message", "a", "A secret", 0)
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM replies").fetchall()
        db.erase("a")
        assert not db.scrub()
    assert db.scrub() and not on_disk(path, "A secret")


def test_a_summary_is_read_beside_a_writer(store, path):
    store.conversations.save(conversation("a"))
    for turn in "123":
        store.turns.add("a", request(turn))
    store.outbox.withdraw("a")
    with store.db.transaction():
        store.outbox.post("a", "key", "Not yet committed.")
        assert summarize(path, verify=True) == Summary(rooms=1, turns=1, queued=2, unsent=0)
