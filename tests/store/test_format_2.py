"""From format 1 to format 2: the backup, a migration that fails, and all that format 1 can hold.

The values here are spelt as the first release wrote them. Each is read with unknown fields
forbidden, so one that the migration leaves under its old name fails.
"""

import json
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from chips_hermes import app
from chips_hermes.bridge.control import findings
from chips_hermes.errors import StateError
from chips_hermes.features.lifecycle import claims, cleanup, fork, register
from chips_hermes.features.reminders.store import Promises
from chips_hermes.features.settings.heartbeats import Beat
from chips_hermes.store import backups
from chips_hermes.store.database import Database
from chips_hermes.store.migrations import format_1, format_2
from chips_hermes.store.table import Table
from chips_hermes.turn import core, effects, inputs
from chips_hermes.turn.request import Request
from tests.store.parts import URL, Parts, summarize

SCHEMAS = {schema.name: schema for schema in app.schemas()}
IDS = {"id": "room_1", "agent": "agt_1", "space": "spc_1", "session": "chips-1"}
WHOSE = {"profile": ["default", URL], "asker": "usr_1", "since": 5.5}


class OldState:
    """Writes a state of format 1."""

    def __init__(self, path, stack):
        self.path, self._stack = path, stack
        self._state = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
        self._state.executescript("PRAGMA synchronous = OFF; PRAGMA user_version = 1")
        format_1.migrate(self._state)

    def add(self, table, *values):
        written = [json.dumps(v) if isinstance(v, dict | list) else v for v in values]
        self._state.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", written)

    def facts(self, facts):
        for name, value in facts.items():
            self.add("facts", name, json.dumps(value))

    def room(self, turn=None, **fields):
        self.add("rooms", "room_1", "agt_1", "spc_1", IDS | fields, turn)

    def migrate(self):
        self._state.close()
        return self._stack.enter_context(closing(Parts(self.path)))


@pytest.fixture
def old(tmp_path):
    with ExitStack() as stack:
        yield OldState(tmp_path / "state.db", stack)


@pytest.fixture
def released(tmp_path):
    """A copy of the state that a real bridge left, which anyone may read."""
    copy = Path(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path / "state.db"))
    copy.chmod(0o644)
    return copy


def contents(path):
    with closing(sqlite3.connect(path)) as state:
        return state.execute("PRAGMA user_version").fetchone(), list(state.iterdump())


def strictly(kind, body):
    return kind.model_validate_json(body, extra="forbid").model_dump(
        mode="json", exclude_unset=True
    )


def records(new):
    """Give every record, by its table's name and its key."""
    for schema in SCHEMAS.values():
        if schema.name != "queue":
            Table(new.db, schema)  # Its owner makes a table that the migration has nothing for.
    return {
        (name, key): strictly(schema.record, body)
        for name, schema in SCHEMAS.items()
        if name != "queue"
        for key, body in new.db.rows(f"SELECT key, body FROM {name}")
    }


def tasks(new, kind):
    """Give every task's subject and fields. All must be of this kind."""
    rows = new.db.rows("SELECT kind, subject, body FROM tasks ORDER BY id")
    assert {found for found, _, _ in rows} <= {kind.kind}
    return [(subject, strictly(kind, body)) for _, subject, body in rows]


# The backup


def test_the_backup_is_private_and_is_what_format_1_had(released):
    before = contents(released)
    Database(released).close()
    (backup,) = backups.made(released)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert sorted(released.parent.iterdir()) == sorted([released, backup])
    assert contents(backup) == before != contents(released)


def test_the_backup_has_what_a_killed_bridge_left_only_in_the_log(released, tmp_path):
    (killed := tmp_path / "killed").mkdir()
    with closing(sqlite3.connect(released, isolation_level=None)) as state:
        state.execute("PRAGMA journal_mode = WAL")
        state.execute("UPDATE facts SET value = '32' WHERE name = 'cursor'")
        for name in ("state.db", "state.db-wal"):
            shutil.copy(tmp_path / name, killed)
    Database(killed / "state.db").close()
    (backup,) = backups.made(killed / "state.db")
    assert contents(backup) == contents(released)


def test_the_backup_is_whole_before_the_migration_begins(released, monkeypatch):
    before, seen = contents(released), []
    monkeypatch.setattr(
        format_2, "migrate", lambda _: seen.extend(map(contents, backups.made(released)))
    )
    Database(released).close()
    assert seen == [before]


def test_a_state_that_cannot_be_backed_up_is_not_migrated(released):
    before = contents(released)
    released.with_suffix(".format-1.backup").mkdir()
    with pytest.raises(StateError, match="cannot be written"):
        Database(released)
    assert contents(released) == before


def test_only_a_migration_makes_a_backup(released, tmp_path):
    Database(released).close()
    made = backups.made(released)
    Database(released).close()
    Database(tmp_path / "new.db").close()
    assert backups.made(released) == made and not backups.made(tmp_path / "new.db")


def test_a_backup_that_is_put_back_is_not_changed_by_the_log_of_a_killed_bridge(released, tmp_path):
    before = contents(released)
    with closing(Database(released)):
        shutil.copytree(tmp_path, killed := tmp_path / "killed")
    assert (killed / "state.db-wal").stat().st_size
    backups.restore(*backups.made(killed / "state.db"), killed / "state.db")
    assert contents(killed / "state.db") == before


@pytest.mark.parametrize(
    "harm",
    [
        "INSERT INTO facts VALUES ('setting:heartbeats', '{\"agt_1\": 7}')",
        'INSERT INTO facts VALUES (\'later\', \'{"key": {"kind": "unheard of"}}\')',
        "INSERT INTO chores (about, body) VALUES ('room_1', '[]')",
        "CREATE TABLE tasks (id)",
    ],
)
def test_a_migration_that_fails_leaves_the_state_as_it_was(released, harm):
    with closing(sqlite3.connect(released)) as state, state:
        state.execute(harm)
    before = contents(released)
    with pytest.raises(StateError, match="is damaged, and has been left as it is"):
        Database(released)
    assert contents(released) == before
    # The release before would not erase a deleted room's words from a backup.
    assert list(released.parent.iterdir()) == [released]


def test_looking_at_a_state_of_format_1_counts_the_same_and_does_not_migrate_it(released):
    before, counted = released.read_bytes(), summarize(released, verify=True)
    assert released.read_bytes() == before
    Database(released).close()
    assert summarize(released, verify=True) == counted


# Facts

JOBS = {"rows": {"j1": {"name": "tea", "on": True}}, "posted": {"j1": 4.5}}
MODEL = {"model": "a:b", "effort": None, "request": {"model": "b", "provider": "a"}}
HARNESS = {"id": "hrn_1", "owner": "usr_1", "has_agents": True}
FACTS = [
    ({"harness": HARNESS}, {("harness", ""): HARNESS}),
    (
        {"harness": HARNESS, "owes_hello": "spc_1"},
        {("harness", ""): HARNESS | {"owes_hello": "spc_1"}},
    ),
    ({"cursor": 0}, {("stream", ""): {"cursor": 0}}),
    ({"not_before": 8.5}, {("stream", ""): {"not_before": 8.5}}),
    ({"role:usr_1": "admin"}, {("people", "usr_1"): {"role": "admin"}}),
    ({"refused:spc_1:usr_2": True}, {("refusals", "spc_1:usr_2"): {}}),
    ({"dial": {"level": 2, "strict": True}}, {("dials", ""): {"level": 2, "strict": True}}),
    (
        {"dial:spc_1": {"level": 0, "strict": False}},
        {("dials", "spc_1"): {"level": 0, "strict": False}},
    ),
    ({"dial cap": 0, "dial rules": False}, {("dial_limits", ""): {"cap": 0, "chips_rules": False}}),
    (
        {"copies": {"new": {"agent": "copy:1", "room": "room_1", "source": "old"}}},
        {("lifecycle_copies", "new"): {"agent": "copy:1", "original": "room_1", "source": "old"}},
    ),
    (
        {"copies": {"new": {"agent": "copy:1", "room": None, "source": "old"}}},
        {("lifecycle_copies", "new"): {"agent": "copy:1", "original": None, "source": "old"}},
    ),
    ({"setting:models": {"agt_1": MODEL}}, {("settings_models", "agt_1"): MODEL}),
    ({"setting:jobs": {URL: JOBS}}, {("settings_jobs", URL): JOBS}),
    (
        {"setting:context": {URL: {"SOUL.md": 3.5}, "agt_1": 2.5}},
        {
            ("settings_file_edits", URL): {"edited_at": {"SOUL.md": 3.5}},
            ("settings_edits_told", "agt_1"): {"up_to": 2.5},
        },
    ),
    (
        {"setting:context_windows": {"agt_1": {"limit": 40, "asked": 1.5, "did": 2.5}}},
        {("settings_windows", "agt_1"): {"limit": 40, "asked": 1.5, "did": 2.5}},
    ),
    (
        {"setting:heartbeats": {"agt_1": {"on": False, "every": 15}}},
        {("settings_heartbeats", "agt_1"): {"on": False, "every": 15}},
    ),
]


@pytest.mark.parametrize(("facts", "arrived"), FACTS, ids=["+".join(f) for f, _ in FACTS])
def test_each_fact_arrives_in_its_owners_table(old, facts, arrived):
    old.facts(facts)
    new = old.migrate()
    assert records(new) == arrived
    assert new.db.rows("SELECT * FROM tasks") == []


def test_rooms_that_were_missed_are_still_looked_for(old):
    old.facts({"missed_rooms": True})
    assert tasks(old.migrate(), claims.FindUnclaimed) == [("unclaimed", {})]


@pytest.mark.parametrize(("was_in", "is_in"), [(-86_400, -86_400), (100, 100), (86_400, 300)])
def test_a_heartbeat_keeps_its_time_but_is_never_further_off_than_its_interval(
    old, monkeypatch, was_in, is_in
):
    now = 1_000_000
    monkeypatch.setattr(time, "time", lambda: now)
    old.facts({"setting:heartbeats": {"agt_1": {"on": True, "every": 5, "due": now + was_in}}})
    new = old.migrate()
    assert records(new) == {("settings_heartbeats", "agt_1"): {"on": True, "every": 5}}
    assert [fields for _, fields in tasks(new, Beat)] == [{"agent": "agt_1", "due": now + is_in}]
    assert new.db.value("SELECT due FROM tasks") == now + is_in
    new.runtime.tasks.cancel_timer(Beat, "agt_1")
    assert tasks(new, Beat) == []


@pytest.mark.parametrize("waits", [True, False])
def test_a_compact_now_stands_only_if_its_turn_still_waits(old, waits):
    window = {"limit": 40, "turn": "run_1", "room": "room_1", "asked": 1.5}
    old.facts({"setting:context_windows": {"agt_1": window}})
    request = {"turn": "run_1" if waits else "run_2", "at": 1, "goal": "Go", "kind": "beat"}
    old.add("queue", 1, "room_1", 0, request, None)
    compacting = {"turn": "run_1", "compacting_in": "room_1"} if waits else {}
    arrived = records(old.migrate())["settings_windows", "agt_1"]
    assert arrived == {"limit": 40, "asked": 1.5} | compacting


@pytest.mark.parametrize(
    ("kind", "name", "fields"),
    [
        ("turn", "Unread", {"session": "chips-1"}),
        ("subagent", "Delegated", {"session": "chips-1"}),
        ("cost", "Unbilled", {"run": "run_1"}),
        (
            "job",
            "Scheduled",
            {"name": "tea", "schedule": "once in 1h", "once_at": 9.5, "trouble": "overdue"}
            | {"shelved": True, "paused": True},
        ),
    ],
)
def test_each_promise_arrives_and_can_be_kept(old, kind, name, fields):
    fields = {"id": "p1", **WHOSE, **fields}
    old.facts({"later": {"later:room_1:p1": fields | {"kind": kind, "room": "room_1"}}})
    new = old.migrate()
    assert list(records(new).values()) == [fields | {"conversation": "room_1"}]
    promises = Promises(new.db)
    (promise,) = promises.all()
    assert type(promise).__name__ == name
    assert promises.save(promise, kept=True) and promises.all() == []


def test_a_rooms_finished_jobs_are_still_known(old):
    old.facts({"later:room_1": [{"id": job, "room": "room_1", **WHOSE} for job in ("j2", "j1")]})
    new = old.migrate()
    made = [{"id": job, "conversation": "room_1", **WHOSE} for job in ("j2", "j1")]
    assert list(records(new).values()) == made
    assert [job.id for job in Promises(new.db).jobs_made_in("room_1")] == ["j2", "j1"]


def test_all_that_arrives_of_a_room_is_erased_with_it(old):
    job = {"id": "j1", "room": "room_1", **WHOSE}
    old.facts({"later": {"later:room_1:j1": job | {"kind": "job"}}, "later:room_1": [job]})
    old.room({"id": "run_1", "entry": 1}, keyed=True)
    old.add("chores", 1, "room_1", {"kind": "archive", "details": {"room": "room_1"}})
    new = old.migrate()
    assert len(records(new)) == 5
    new.db.erase("room_1")
    assert records(new) == {} and new.db.rows("SELECT * FROM tasks") == []


# Chores


@pytest.mark.parametrize(
    ("chore", "kind", "details"),
    [
        ("claim", claims.ClaimRoom, {"room": "room_1", "title": "Plans"}),
        ("make_agent", register.MakeAgent, {"ask": "e", "space": "s", "name": "Ada", "at": 1.5}),
        (
            "enlist_copy",
            register.RegisterCopy,
            {"key": "k", "space": "s", "original": "a", "at": 1},
        ),
        ("copy", fork.CopySession, {"session": "chips-2"}),
        ("archive", cleanup.Archive, {"room": "room_1"}),
        ("wipe", cleanup.Wipe, {"room": "room_1"}),
        ("delete", cleanup.Delete, {"room": "room_1"}),
        ("delete_keyed", cleanup.DeleteKeyed, {"room": "room_1"}),
        ("forget", cleanup.ForgetAgent, {"key": "k", "destroy": True}),
    ],
)
def test_each_chore_becomes_a_task_that_is_due(old, chore, kind, details):
    old.add("chores", 1, "its subject", {"kind": chore, "details": details})
    new = old.migrate()
    fields = {{"room": "conversation"}.get(name, name): value for name, value in details.items()}
    assert tasks(new, kind) == [("its subject", fields)]
    assert new.db.value("SELECT due FROM tasks") <= time.time()


def test_a_subjects_chores_keep_their_order(old):
    for number, chore in [(3, "archive"), (1, "claim"), (7, "delete")]:
        old.add("chores", number, "room_1", {"kind": chore, "details": {"room": "room_1"}})
    kinds = [claims.ClaimRoom.kind, cleanup.Archive.kind, cleanup.Delete.kind]
    assert old.migrate().runtime.tasks.pending("room_1") == kinds


# Agents, rooms and what waits


def test_an_agent_arrives_whole(old):
    agent = {"key": "copy:1", "id": "agt_2", "name": "Ada", "origin": "hermes:default:ada"}
    agent |= {"lead": False, "profile": "default", "folder": "Ada", "space": "spc_2"}
    agent |= {"seed": "chips-2", "seed_note": "You are a copy."}
    old.add("agents", "copy:1", "agt_2", agent | {"copy": True})
    assert records(old.migrate()) == {("agents", "copy:1"): agent | {"is_copy": True}}


def test_a_room_arrives_whole_with_its_claim_beside_it(old):
    reading = {"used": 9, "limit": None, "model": "m", "session": "s", "at": 1.5, "summary": "d"}
    same = {
        "former": ["chips-0"],
        "present": False,
        "forked": True,
        "paused": True,
        "notes": ["A note."],
        "catch_up": {"lines": [{"sender": {"name": "Ann"}, "text": "Earlier."}]},
        "rules": "Be brief.",
        "allowed": ["rm"],
        "wanted": ["notes.txt"],
        "dropped": 3,
        "billed": {"id": "chips-1", "input_tokens": 7},
        "reading": reading,
        "compactions": [{"at": 1.5, "before": None, "after": 9}],
    }
    claim = {"unclaimed": True, "keyed": False, "untitled": True}
    people = {"members": [{"participant_id": "usr_1", "time_zone": None}], "asker": "usr_1"}
    old.room(**same, **claim, people=people, waiting_since=4.5)
    assert records(old.migrate()) == {
        ("conversations", "room_1"): IDS | same | people,
        ("lifecycle_claims", "room_1"): claim | {"conversation": "room_1"},
    }


@pytest.mark.parametrize(
    ("was", "kind", "origin"),
    [
        ("message", "message", "chat"),
        ("words", "words", "chat"),
        ("fresh", "fresh", "chat"),
        ("beat", "heartbeat", "settings"),
    ],
)
def test_each_request_arrives_with_what_hermes_was_asked(old, was, kind, origin):
    same = {"turn": "run_1", "at": 1.5, "goal": "Ship 🚢", "words": "Go."}
    old.add("queue", 4, "room_1", 0, same | {"kind": was}, {"input": "Go."})
    queue = old.migrate().queue
    assert queue.entries("room_1") == [4] and queue.sent(4) == {"input": "Go."}
    assert queue.request(4) == Request(**same, kind=kind, origin=origin)


def test_an_event_that_was_heard_and_not_acted_on_still_waits(old):
    old.add("inbox", 1, {"type": "message.new"})
    assert old.migrate().db.rows("SELECT * FROM inbox") == [(1, '{"type": "message.new"}')]


# Turns


def test_every_field_of_a_turn_arrives_in_the_turn_or_in_its_run(old):
    of_the_turn = {
        "id": "run_1",
        "entry": 4,
        "phase": "running",
        "stopped": True,
        "unannounced": "Heartbeat",
        "summary": "So far.",
        "tools": ["terminal"],
        "asker": "usr_1",
        "count": 6,
        "next_words": ["Next."],
        "unbilled": {"step": "session"},
        "resumed": True,
        "last_thought": "Thinking",
        "thought_at": [1.5, 2.5],
    }
    of_the_run = {
        "words": ["Now."],
        "steering": [{"id": "s", "text": "Left.", "overheard": True, "taken": True}],
        "waiting": "It is down.",
        "give_up_at": 1.5,
        "asked_at": 2.5,
        "repeatable_until": 3.5,
        "notes_told": 2,
        "steers": True,
        "cursor": 11,
        "watched": False,
        "halting_since": 4.5,
        "halt_again_at": 5.5,
        "ended": {"status": "completed", "output": "Done."},
        "failure": "It broke.",
        "steps": [{"id": "t", "tool": "terminal", "title": "ls", "kind": "other", "call": "c"}],
        "delegated": True,
        "newest_ask": 6.5,
        "known_asks": ["k"],
        "gates": {"c": {"id": "g", "matters": True, "flagged": "rm", "decision": "approved"}},
        "questions": {"c": {"id": "q", "options": ["Tea"], "deadline": 7.5, "answer": {"a": 1}}},
        "metered": {"input_tokens": 5},
        "subagents_metered": True,
        "unproven": "Let me look.",
        "thought": ["Looking", "working"],
    }
    ask = {"id": "a", "asked": {"command": "rm"}, "step": "t", "beside": ["t"], "stage": "decided"}
    ask |= {"matters": False, "yes": True, "over": True, "repeated": True, "retry_at": 8.5}
    was = {"leg": 2, "run": "run_h", "asks": [ask | {"doomed": True}], "owed": 1, "plugged": True}
    renamed = {"index": 2, "id": "run_h", "approvals": [ask | {"deny_all": True}]}
    renamed |= {"pending_acks": 1, "plugin_active": True}
    old.room(of_the_turn | of_the_run | was | {"beat": True})
    assert records(old.migrate())["active_turns", "room_1"] == of_the_turn | {
        "is_heartbeat": True,
        "origin": "settings",
        "run": of_the_run | renamed,
    }


@pytest.mark.parametrize(
    ("fields", "phase", "effect"),
    [
        ({}, "preparing", effects.StartRun),
        ({"phase": "asking", "repeatable_until": 200}, "asking", effects.RepeatRequest),
        ({"phase": "asking"}, "running", effects.FollowRun),
        ({"phase": "running", "run": "run_h"}, "running", effects.FollowRun),
        (
            {"phase": "gathering", "ended": {"status": "completed", "output": "MEDIA:/a.txt"}},
            "collecting_files",
            effects.CollectFiles,
        ),
        ({"phase": "tallying"}, "reading_usage", effects.ReadUsage),
    ],
)
def test_a_turn_goes_on_from_each_phase(old, fields, phase, effect):
    old.room({"id": "run_1", "entry": 1} | fields)
    turn = old.migrate().turns.current("room_1")
    done = core.advance(turn, inputs.Resumed(), 100).effects
    assert turn.phase == phase
    assert [type(each) for each in done if not isinstance(each, effects.Reached)] == [effect]


def test_a_run_that_hermes_may_have_is_not_asked_for_again_unless_that_is_harmless(old):
    old.room({"id": "run_1", "entry": 1, "phase": "asking", "repeatable_until": 200, "leg": 1})
    turns = old.migrate().turns
    permits = []
    for repeats_safely in (True, False):
        turn = turns.current("room_1")
        core.advance(turn, inputs.Resumed(), 100)
        done = core.advance(turn, inputs.AboutToSend(repeats_safely), 100).effects
        permits.append([each for each in done if isinstance(each, effects.SendRequest)])
    assert permits == [[effects.SendRequest("run_1:1", is_repeat=True)], []]


# What is not understood


def test_a_field_that_is_not_known_is_kept(old):
    odd = {"colour": ["red"]}
    old.add("agents", "key", "agt_1", {"key": "key"} | odd)
    old.room({"id": "run_1", "entry": 1} | odd, **odd)
    old.add("queue", 1, "room_1", 0, {"turn": "run_1", "at": 1, "goal": "Go"} | odd, None)
    new = old.migrate()
    new.directory.agents.save(new.directory.agents["key"])
    new.conversations.add_note("room_1", "A note.")
    new.turns.resume()
    new.queue.rewrite(1, new.queue.request(1))
    assert new.turns.current("room_1").resumed
    for table in ("agents", "conversations", "active_turns", "queue"):
        assert json.loads(new.db.value(f"SELECT body FROM {table}"))["colour"] == ["red"], table


@pytest.mark.parametrize(
    ("room", "turn", "table"),
    [
        (IDS, {"id": "run_1", "entry": 1, "phase": "dancing"}, "active_turns"),
        (IDS, {"id": "run_1", "entry": 1, "phase": ["running"], "asks": [7]}, "active_turns"),
        (IDS, ["no turn"], "active_turns"),
        (IDS | {"notes": 7}, None, "conversations"),
        (IDS | {"session": None}, None, "conversations"),
        (["no room"], None, "conversations"),
    ],
)
def test_a_bad_record_is_carried_over_to_be_named_and_harms_no_other(old, room, turn, table):
    old.add("rooms", "room_1", "agt_1", "spc_1", room, turn)
    old.add("rooms", "room_2", "agt_2", "spc_2", IDS | {"id": "room_2"}, None)
    new = old.migrate()
    (problem,) = findings.in_state(new.db.rows, app.schemas())
    assert f"{table}/room_1 cannot be read" in problem.says
    assert new.conversations["room_2"].session == "chips-1"
    assert new.conversations.address("room_1") == ("agt_1", "spc_1")
