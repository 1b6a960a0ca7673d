"""Format 2: `facts` becomes typed tables, chores become tasks, and a turn's run is one value.

A room or a turn that cannot be understood is carried over as it is, to be reported by its owner.
"""

import json
import sqlite3
import time
from typing import Any

Json = dict[str, Any]

_RECORD_TABLES = """
    harness stream agents conversations active_turns cards people refusals dials dial_limits
    lifecycle_claims lifecycle_copies
    reminders_turns reminders_subagents reminders_costs reminders_jobs reminders_jobs_made
    settings_models settings_windows settings_heartbeats settings_jobs
    settings_file_edits settings_edits_told
"""
_SCHEMA = """
    ALTER TABLE agents RENAME TO old_agents;
    ALTER TABLE outbox RENAME COLUMN room TO conversation;
    ALTER TABLE queue RENAME COLUMN room TO conversation;
    ALTER TABLE turns RENAME COLUMN room TO conversation;
    ALTER TABLE replies RENAME COLUMN room TO conversation;
    ALTER TABLE files RENAME COLUMN room TO conversation;
    ALTER TABLE turns ADD COLUMN outcome TEXT;
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        kind TEXT NOT NULL,
        subject TEXT NOT NULL,
        conversation TEXT,
        body TEXT NOT NULL,
        due REAL NOT NULL,
        set_at REAL NOT NULL,
        tries INTEGER NOT NULL DEFAULT 0,
        error TEXT
    );
    CREATE INDEX tasks_by_subject ON tasks (subject, id);
    CREATE INDEX tasks_by_due ON tasks (due) WHERE error IS NULL
"""
# Each field that moves from the turn into its run, and those of them that get a new name.
_OF_A_RUN = """
    leg run words steering waiting give_up_at asked_at repeatable_until notes_told steers cursor
    watched halting_since halt_again_at ended failure steps delegated asks newest_ask known_asks
    owed plugged gates questions metered subagents_metered unproven thought
"""
_IN_A_RUN = {
    "leg": "index",
    "run": "id",
    "asks": "approvals",
    "owed": "pending_acks",
    "plugged": "plugin_active",
}
_PHASES = {"gathering": "collecting_files", "tallying": "reading_usage"}
_PROMISES = {"turn": "turns", "subagent": "subagents", "cost": "costs", "job": "jobs"}


def migrate(state: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";"):
        state.execute(statement)
    for table in _RECORD_TABLES.split():
        state.execute(
            f"CREATE TABLE {table} (key TEXT PRIMARY KEY, conversation TEXT, body TEXT NOT NULL)"
        )
    facts = {name: json.loads(value) for name, value in state.execute("SELECT * FROM facts")}
    _agents(state)
    _conversations(state)
    _requests(state)
    _chores(state)
    _harness(state, facts)
    _people_and_dials(state, facts)
    _reminders(state, facts)
    _settings(state, facts)
    for table in ("facts", "rooms", "old_agents", "chores"):
        state.execute(f"DROP TABLE {table}")


def _put(state: sqlite3.Connection, table: str, key: str, body: object) -> None:
    conversation = body.get("conversation") if isinstance(body, dict) else None
    state.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (key, conversation, json.dumps(body)))


def _add_task(
    state: sqlite3.Connection, kind: str, subject: str, body: Json, due: float = 0
) -> None:
    state.execute(
        "INSERT INTO tasks (kind, subject, conversation, body, due, set_at) VALUES (?,?,?,?,?,?)",
        (kind, subject, body.get("conversation"), json.dumps(body), due, time.time()),
    )


def _renamed(body: Json, **names: str) -> Json:
    return {names.get(name, name): value for name, value in body.items()}


def _without_nulls(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _agents(state: sqlite3.Connection) -> None:
    for key, text in state.execute("SELECT key, body FROM old_agents ORDER BY rowid"):
        body = json.loads(text)
        _put(
            state, "agents", key, _renamed(body, copy="is_copy") if isinstance(body, dict) else body
        )


def _conversations(state: sqlite3.Connection) -> None:
    for key, agent, space, text, turn in state.execute("SELECT * FROM rooms ORDER BY rowid"):
        body = json.loads(text)
        if isinstance(body, dict):
            claim = {name: body.pop(name, False) for name in ("unclaimed", "keyed", "untitled")}
            if any(claim.values()):
                _put(state, "lifecycle_claims", key, claim | {"conversation": key})
            if isinstance(body.get("people"), dict):
                body |= body.pop("people")
            body.pop("waiting_since", None)  # Every start forgot it.
        else:
            body = {"id": key, "agent": agent, "space": space, "unreadable": body}
        _put(state, "conversations", key, body)
        if turn is not None:
            _put(state, "active_turns", key, _turn(json.loads(turn)))


def _turn(turn: object) -> object:
    if not isinstance(turn, dict):
        return turn
    run = {_IN_A_RUN.get(name, name): turn.pop(name) for name in _OF_A_RUN.split() if name in turn}
    if isinstance(asks := run.get("approvals"), list):
        run["approvals"] = [
            _renamed(ask, doomed="deny_all") if isinstance(ask, dict) else ask for ask in asks
        ]
    if (phase := str(turn.get("phase"))) in _PHASES:
        turn["phase"] = _PHASES[phase]
    origin = {"origin": "settings"} if turn.get("beat") else {}
    return _renamed(turn, beat="is_heartbeat") | origin | {"run": run}


def _requests(state: sqlite3.Connection) -> None:
    state.execute(
        "UPDATE queue SET body = json_set(body, '$.kind', 'heartbeat', '$.origin', 'settings') "
        "WHERE json_extract(body, '$.kind') = 'beat'"
    )


def _chores(state: sqlite3.Connection) -> None:
    for about, text in state.execute("SELECT about, body FROM chores ORDER BY id"):
        chore = json.loads(text)
        kind = {"enlist_copy": "register_copy"}.get(chore["kind"], chore["kind"])
        body = _renamed(chore["details"], room="conversation")
        _add_task(state, f"lifecycle.{kind}", about, body)


def _harness(state: sqlite3.Connection, facts: Json) -> None:
    if harness := facts.get("harness"):
        _put(state, "harness", "", harness | _without_nulls(owes_hello=facts.get("owes_hello")))
    if stream := _without_nulls(cursor=facts.get("cursor"), not_before=facts.get("not_before")):
        _put(state, "stream", "", stream)
    if facts.get("missed_rooms"):
        _add_task(state, "lifecycle.find_unclaimed", "unclaimed", {})
    for session, owed in facts.get("copies", {}).items():
        _put(state, "lifecycle_copies", session, _renamed(owed, room="original"))


def _people_and_dials(state: sqlite3.Connection, facts: Json) -> None:
    for name, value in facts.items():
        kind, _, key = name.partition(":")
        if kind == "role":
            _put(state, "people", key, {"role": value})
        elif kind == "refused":
            _put(state, "refusals", key, {})
        elif kind == "dial":
            _put(state, "dials", key, value)
    if limits := _without_nulls(cap=facts.get("dial cap"), chips_rules=facts.get("dial rules")):
        _put(state, "dial_limits", "", limits)


def _reminders(state: sqlite3.Connection, facts: Json) -> None:
    for key, promise in facts.get("later", {}).items():
        table = f"reminders_{_PROMISES[promise.pop('kind')]}"
        _put(state, table, key, _renamed(promise, room="conversation"))
    for name, made in facts.items():
        for job in made if name.startswith("later:") else ():
            key = f"{name}:{job['id']}"
            _put(state, "reminders_jobs_made", key, _renamed(job, room="conversation"))


def _settings(state: sqlite3.Connection, facts: Json) -> None:
    for agent, choice in facts.get("setting:models", {}).items():
        _put(state, "settings_models", agent, choice)
    waiting = {turn for (turn,) in state.execute("SELECT json_extract(body, '$.turn') FROM queue")}
    for agent, window in facts.get("setting:context_windows", {}).items():
        if window.get("turn") not in waiting:  # Format 1 kept a Compact now that was dropped.
            window.pop("turn", None)
            window.pop("room", None)
        _put(state, "settings_windows", agent, _renamed(window, room="compacting_in"))
    for url, jobs in facts.get("setting:jobs", {}).items():
        _put(state, "settings_jobs", url, jobs)
    for key, value in facts.get("setting:context", {}).items():
        if isinstance(value, dict):
            _put(state, "settings_file_edits", key, {"edited_at": value})
        else:
            _put(state, "settings_edits_told", key, {"up_to": value})
    for agent, heartbeat in facts.get("setting:heartbeats", {}).items():
        due = heartbeat.pop("due", None)
        _put(state, "settings_heartbeats", agent, heartbeat)
        if heartbeat["on"]:
            # One that is further off than its interval was timed by a clock since set back.
            due = min(due, time.time() + heartbeat["every"] * 60)
            kind = "settings.heartbeat"
            _add_task(state, kind, f"{kind}:{agent}", {"agent": agent, "due": due}, due)
