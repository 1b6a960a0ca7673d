"""Finds one turn among a session's messages, and tells it as messages, steps and a reply."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from chips_hermes.base import redact
from chips_hermes.features.record.speech import Speech, speeches_in
from chips_hermes.hermes import asides, history, markers, sessions
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.sessions import Message
from chips_hermes.hermes_plugin import results
from chips_hermes.turn import media
from chips_hermes.turn.state import mark_of

Part = dict[str, Any]

_LONGEST_TEXT, _LONGEST_DETAIL, _LONGEST_PREVIEW = 100_000, 4000, 200
_MOST_PARTS = 500
_HEADING = re.compile(r"^\[Chips, [^\]\n]*ref ([0-9a-z_]{12})\.(\d+)\]$", re.MULTILINE)
_STEER_OPENS, _STEER_CLOSES = "[OUT-OF-BAND USER MESSAGE", "\n[/OUT-OF-BAND USER MESSAGE]"
# Hermes's summary of compressed turns, which may quote their headings. It may join a message.
_SUMMARY = re.compile(
    r"(?:\A|\[END OF PRIOR CONTEXT[^\]\n]{0,80}\]\s*)\[CONTEXT COMPACTION"
    r".*?(?:--- END OF CONTEXT SUMMARY[^\n]*|\Z)",
    re.DOTALL,
)
# A step as `history.fold` writes it. After a compression, 0.19 stores turns as it was sent them.
_FOLDED = re.compile(
    r"<tool_record[^>\n]*>\ncalled: (\S+) (.*?)\nreturned: (.*?)\n</tool_record>", re.DOTALL
)
_TELLING = ("command", "path", "query", "pattern", "url", "goal", "question", "name", "action")


async def fetch(client: Client, where: Sequence[str], turn: str) -> list[Message] | None:
    """Read back to the start of a turn, in the first of these sessions that holds it.

    None if Hermes has none of the sessions.
    """
    first_run, found = f"ref {mark_of(turn, 0)}]", None
    for session in where:
        messages: list[Message] = []
        async for page in sessions.pages(client, session):
            found = messages = page + messages
            if any(first_run in _told(message) for message in page):
                return messages
    return found


def parts_of(messages: Sequence[Message], turn: str) -> list[Part]:
    """Tell a turn in order. Of a very long one the middle is left out."""
    parts: list[Part] = []
    for index, (told, rows) in enumerate(_runs(messages, turn)):
        parts += [*_messages(told, is_later=index > 0), *_work(rows)]
    if (excess := len(parts) - _MOST_PARTS) > 0:
        half = _MOST_PARTS // 2
        parts[half:-half] = [{"kind": "gap", "count": excess}]
    return parts


def _told(message: Message) -> str:
    is_told = message.get("role") == "user"
    return _SUMMARY.sub("", history.text_of(message)) if is_told else ""


def _runs(messages: Sequence[Message], turn: str) -> list[tuple[str, list[Message]]]:
    """Give the input of each of a turn's runs, with the messages that followed it."""
    runs: dict[str, tuple[str, list[Message]]] = {}
    rows: list[Message] | None = None
    for message in messages:
        # Hermes joins a request that was never answered to the next.
        _, *requests = _HEADING.split(_told(message))
        for at in range(0, len(requests), 3):
            named, index, told = requests[at : at + 3]
            is_ours = f"{named}.0" == mark_of(turn, 0)
            rows = runs.setdefault(index, (told.strip(), []))[1] if is_ours else None
        if rows is None or requests:
            continue
        is_over = history.answer_in(rows[-1:]) is not None
        if is_over and message.get("role") == "user" and not _steers(_told(message))[1]:
            rows = None  # Someone went on with the session elsewhere.
        else:
            rows.append(message)
    return list(runs.values())


def _messages(told: str, *, is_later: bool) -> Iterator[Part]:
    speeches = speeches_in(told)
    for speech in speeches or [Speech("", told)]:
        yield {
            "kind": "message",
            "speaker": _safe(speech.speaker, _LONGEST_PREVIEW),
            "text": _safe(speech.text, _LONGEST_TEXT),
            "files": [_safe(name, _LONGEST_PREVIEW) for name in speech.files],
            "is_later": is_later,
        }


def _work(rows: Sequence[Message]) -> Iterator[Part]:
    pieces = ""  # Of an answer that the model's output limit cut up.
    for at, row in enumerate(rows):
        text = _SUMMARY.sub("", history.text_of(row))
        if row.get("role") != "assistant":
            for steer in _steers(history.text_of(row))[1]:
                yield from _messages(steer, is_later=True)
            continue
        calls = history.calls_of(row)
        if row.get("finish_reason") == "length" and not calls and at + 1 < len(rows):
            pieces += text
            continue
        # What has a finish reason is the model's own, and a record in that is made up.
        *folded, last = (
            [pieces + text] if row.get("finish_reason") else _FOLDED.split(pieces + text)
        )
        pieces = ""
        for start in range(0, len(folded), 4):
            remark, tool, arguments, result = folded[start : start + 4]
            yield from _said("remark", remark)
            yield _step(tool, arguments, result)
        yield from _said("remark" if calls else "reply", last)
        # Some models use an id again in a later step.
        following = rows[at + 1 : at + 1 + len(calls)]
        answers = {str(each.get("tool_call_id")): history.text_of(each) for each in following}
        for call, tool, arguments in calls:
            yield _step(tool, arguments, answers.get(call))
    yield from _said("reply", pieces)


def _steers(text: str) -> tuple[str, list[str]]:
    """Part a tool's result from the words that people said meanwhile, which are added to it."""
    before, opens, rest = text.rstrip().rpartition(_STEER_OPENS)
    if not (opens and rest.endswith(_STEER_CLOSES)):
        return text, []
    return before.rstrip(), [rest.removesuffix(_STEER_CLOSES).partition("\n")[2]]


def _said(kind: str, text: str) -> Iterator[Part]:
    if text.strip() not in ("", "(empty)", history.UNANSWERED):
        words = markers.without_markers(text).strip()  # Nothing is left of a chosen silence.
        if words or kind == "reply":
            yield {"kind": kind, "text": _with_files_named(_safe(words, _LONGEST_TEXT))}


def _with_files_named(words: str) -> str:
    """Put the file's name in place of each `MEDIA:`, which the room never showed."""
    named = []
    for mention in media.find(words):
        if mention.sure and mention.paths and "MEDIA" in words[mention.start : mention.end]:
            name = mention.paths[0].rpartition("/")[2].replace("`", "'")
            named.append(replace(mention, instead=f"`{name}`"))
    return media.without(words, named)


def _step(tool: str, arguments: str, result: str | None) -> Part:
    given = results.fields_of(arguments)
    if tool == asides.WRAPPER and isinstance(given.get("name"), str):
        tool, given = given["name"], results.fields_of(given.get("arguments"))
    telling = next((str(given[name]) for name in _TELLING if given.get(name)), "")
    returned = _steers(result or "")[0]
    error = results.read(tool, given, returned, redact.strike)["error"]
    return {
        "kind": "step",
        "tool": _safe(tool, _LONGEST_PREVIEW),
        "preview": _safe(telling, _LONGEST_PREVIEW),
        "status": "unfinished" if result is None else "failed" if error else "done",
        "given": _safe(_readable(given), _LONGEST_DETAIL),
        "returned": _safe(_readable(results.fields_of(returned)) or returned, _LONGEST_DETAIL),
    }


def _readable(fields: dict[str, Any]) -> str:
    """Write each field that has a value as `name: value`, with its lines as lines."""
    lines = []
    for name, value in fields.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if value not in (None, ""):
            lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)


def _safe(text: str, longest: int) -> str:
    """Strike the keys before cutting, which could leave half of one."""
    text = redact.strike(text).encode(errors="replace").decode()
    return text if len(text) <= longest else text[:longest] + "…"
