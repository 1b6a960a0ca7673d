"""Search the messages and steps of some rooms, with SQLite's FTS5 as Chips does."""

from __future__ import annotations

import base64
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from .wire import NO_REPLY, Json

if TYPE_CHECKING:
    from .room import Room

_OPEN, _CLOSE = "\ue000", "\ue001"
_MOST_WORDS = 8
# The events that Chips counts as messages, and the field that holds the words of each.
_WORDS_OF = {
    "message.post": "text",
    "run.steer": "text",
    "checkpoint": "label",
    "task": "goal",
    "run.requested": "goal",
    "run.completed": "summary",
    "run.failed": "error",
}
_TABLE = """
    CREATE VIRTUAL TABLE texts USING fts5(typed, heard, tokenize = 'unicode61 remove_diacritics 2')
"""
_QUERY = """
    SELECT rowid,
        snippet(texts, 0, :open, :close, '…', 12), snippet(texts, 1, :open, :close, '…', 12)
    FROM texts WHERE texts MATCH :match
"""


class _Text(NamedTuple):
    key: str
    hit: Json
    typed: str
    heard: str = ""

    @property
    def cursor(self) -> str:
        """Its place in time, in a form that sorts."""
        return base64.b16encode(f"{self.hit['at']} {self.key}".encode(errors="replace")).decode()


def search(rooms: Iterable[Room], words: str, limit: int, cursor: str | None) -> Json:
    """Find what has every word, the last as a prefix. The newest comes first."""
    terms = [f'"{term}"' for term in words.replace('"', "").split()[:_MOST_WORDS]]
    texts = [text for room in rooms for text in (*_messages(room), *_steps(room))]
    texts = [text for text in texts if not cursor or text.cursor < cursor]
    texts.sort(key=lambda text: text.cursor, reverse=True)
    found = _matches(texts, " ".join(terms) + " *") if terms else []
    hits = []
    for index, typed, heard in found[:limit]:
        if _OPEN in heard and _OPEN not in typed:
            hits.append(texts[index].hit | {"snippet": heard, "snippet_from": "transcript"})
        else:
            hits.append(texts[index].hit | {"snippet": typed})
    next_cursor = texts[found[limit - 1][0]].cursor if len(found) > limit else None
    return {"hits": hits, "next_cursor": next_cursor}


def _matches(texts: list[_Text], match: str) -> list[tuple[int, str, str]]:
    """List each matching text's index, with a snippet of what was typed and of what was heard."""
    rows = [
        (index, text.typed.encode(errors="replace"), text.heard.encode(errors="replace"))
        for index, text in enumerate(texts)
    ]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_TABLE)
        database.executemany("INSERT INTO texts (rowid, typed, heard) VALUES (?, ?, ?)", rows)
        return sorted(database.execute(_QUERY, {"open": _OPEN, "close": _CLOSE, "match": match}))


def _messages(room: Room) -> Iterator[_Text]:
    amended = {
        event["message_id"]: event.get("text")
        for event in room.events
        if event["type"] in ("message.edited", "message.deleted")
    }
    for event in room.events:
        if event["type"] not in _WORDS_OF:
            continue
        id_ = "msg" + event["id"].removeprefix("evt")
        typed = amended.get(id_, event[_WORDS_OF[event["type"]]])
        if typed is not None:
            hit = {"kind": "message", "space_id": room.id, "at": event["ts"]}
            hit |= {"message_id": id_, "author_id": event["actor"]["id"]}
            heard = "\n".join(file.get("transcript", "") for file in event.get("attachments", []))
            yield _Text(f"{event['seq']:012}", hit, typed, heard)


def _steps(room: Room) -> Iterator[_Text]:
    for run in (*room.runs, *(lane.run for lane in room.lanes)):
        if NO_REPLY.fullmatch(run.summary):
            continue
        logged = {event["step_id"]: event for event in run.events if event["type"] == "step.log"}
        for step in run.steps:
            last = logged.get(step.id, run.events[0])
            hit = {"kind": "receipt", "space_id": room.id, "at": last["ts"]}
            hit |= {"run_id": run.id, "step_id": step.id}
            # The apps keep a step's earlier summary, and the server does not.
            words = f"{step.title} {last.get('summary', '')}"
            yield _Text(f"{run.id}/{step.id}", hit, words.strip())
