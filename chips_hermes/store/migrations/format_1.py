"""Format 1: the first release's tables."""

import sqlite3

_SCHEMA = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE inbox (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL
);
CREATE INDEX outbox_by_room ON outbox (room, id);
CREATE TABLE agents (key TEXT PRIMARY KEY, id TEXT UNIQUE, body TEXT NOT NULL);
CREATE TABLE rooms (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    space TEXT NOT NULL,
    body TEXT NOT NULL,
    turn TEXT
);
CREATE INDEX rooms_by_space ON rooms (space);
CREATE INDEX rooms_by_agent ON rooms (agent);
CREATE TABLE queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    room TEXT NOT NULL,
    rank INTEGER NOT NULL,
    body TEXT NOT NULL,
    sent TEXT
);
CREATE INDEX queue_by_room ON queue (room, rank, id);
CREATE TABLE turns (
    id TEXT PRIMARY KEY,
    room TEXT NOT NULL,
    reached INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL
);
CREATE TABLE replies (
    id TEXT PRIMARY KEY,
    room TEXT NOT NULL,
    text TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE TABLE files (
    room TEXT NOT NULL,
    path TEXT NOT NULL,
    name TEXT NOT NULL,
    attachment TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    UNIQUE (room, path)
);
CREATE TABLE chores (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    about TEXT NOT NULL,
    body TEXT NOT NULL
);
"""


def migrate(state: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";"):
        state.execute(statement)
