"""Changes a field or a list in a JSON file's text, and leaves comments and layout alone."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chips_hermes.base.jsonfile import without_comments, without_last_commas

Place = Sequence[str | int]  # The names and indexes that lead to a value.

_GAP = re.compile(r"[\s,:]*")


class _Span(NamedTuple):
    value: object
    start: int
    end: int


def append(text: str, field: str, items: list[object]) -> str:
    """Put items last in the list that is a top-level field. The text must be a valid object."""
    text, newline = _with_an_object(text), _newline(text)
    written = [json.dumps(item, ensure_ascii=False) for item in items]
    plain = _plain(text)
    found = _field(plain, plain.index("{"), field)
    if found and isinstance(found.value, list):
        return _add(text, found.start, written, newline)
    if found:  # It is null, or blank.
        return f"{text[: found.start]}[{', '.join(written)}]{text[found.end :]}"
    lines = f",{newline}".join(f"    {item}" for item in written)
    entry = f"{json.dumps(field)}: [{newline}{lines}{newline}  ]"
    return _add(text, plain.index("{"), [entry], newline)


def remove(text: str, field: str, index: int) -> str:
    """Take an item out of the list that is a top-level field, with any comment inside it."""
    plain = _plain(text)
    return _cut(text, list(_members(plain, _opening(plain, [field]))), index)


def put(text: str, place: Place, field: str, value: object) -> str:
    """Set a field of the object at a place, which must be there. None takes the field out."""
    text = _with_an_object(text)
    plain = _plain(text)
    opening = _opening(plain, place)
    pairs = _pairs(plain, opening)
    index = next((at for at, (name, _) in enumerate(pairs) if name.value == field), None)
    if value is None:
        whole = [_Span(None, name.start, given.end) for name, given in pairs]
        return text if index is None else _cut(text, whole, index)
    written = json.dumps(value, ensure_ascii=False)
    if index is None:
        return _add(text, opening, [f"{json.dumps(field)}: {written}"], _newline(text))
    old = pairs[index][1]
    return text[: old.start] + written + text[old.end :]


def _newline(text: str) -> str:
    return next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")


def _with_an_object(text: str) -> str:
    """Give a text that is blank, or only comments, an empty object."""
    if _plain(text).strip():
        return text
    newline = _newline(text)
    lead = newline if text.strip() and not text.endswith(newline) else ""
    return f"{text}{lead}{{{newline}}}{newline}"


def _cut(text: str, items: list[_Span], index: int) -> str:
    """Take out one of the items with its comma, and its line if it had that to itself."""
    plain = _plain(text)
    start, end = items[index].start, items[index].end
    if comma := re.compile(r"\s*,").match(plain, end):
        text = text[: comma.end() - 1] + text[comma.end() :]
    elif index:
        before = plain.index(",", items[index - 1].end)
        text, start, end = text[:before] + text[before + 1 :], start - 1, end - 1
    head, tail = text[:start].rstrip(" \t"), text[end:].lstrip(" \t")
    if head.endswith(("\n", "\r")) and (line_end := re.match(r"\r\n|\n|\r", tail)):
        return head + tail[line_end.end() :]
    return head + text[end:] if tail.startswith(("]", "}")) else text[:start] + tail


def _plain(text: str) -> str:
    """Give the text with spaces for all that is not JSON, so that each place stays the same."""
    return without_comments(text.replace("\r\n", " \n").replace("\r", "\n").replace("\ufeff", " "))


def _members(plain: str, opening: int) -> Iterator[_Span]:
    """Walk a list's items, or an object's names and values in turn."""
    at, strict = opening + 1, without_last_commas(plain)
    while plain[at := _after_gap(plain, at)] not in "]}":
        value, end = json.JSONDecoder().raw_decode(strict, at)
        yield _Span(value, at, end)
        at = end


def _after_gap(plain: str, at: int) -> int:
    gap = _GAP.match(plain, at)
    return gap.end() if gap else at


def _pairs(plain: str, opening: int) -> list[tuple[_Span, _Span]]:
    members = list(_members(plain, opening))
    return list(zip(members[::2], members[1::2], strict=True))


def _field(plain: str, opening: int, name: str) -> _Span | None:
    return next((value for key, value in _pairs(plain, opening) if key.value == name), None)


def _opening(plain: str, place: Place) -> int:
    """Find where the list or object at a place begins."""
    at = plain.index("{")
    for step in place:
        found = _field(plain, at, step) if isinstance(step, str) else [*_members(plain, at)][step]
        assert found is not None
        at = found.start
    return at


def _add(text: str, opening: int, entries: list[str], newline: str) -> str:
    """Put entries last in the list or object that opens at this place."""
    plain = _plain(text)
    members = list(_members(plain, opening))
    last_end = members[-1].end if members else opening + 1
    closing = _after_gap(plain, last_end)
    has_comma = "," in plain[last_end:closing]
    comma = "," if members and not has_comma else ""
    line_start = plain.rfind("\n", 0, closing) + 1
    if line_start > last_end and not text[line_start:closing].strip():
        # The bracket has a line of its own, so each entry gets one, under any comment.
        first_line = plain.rfind("\n", 0, members[0].start) + 1 if members else 0
        if first_line > opening:
            indent = re.split(r"[^ \t]", text[first_line:], maxsplit=1)[0]
        else:
            indent = text[line_start:closing] + "  "
        added = f",{newline}".join(indent + entry for entry in entries) + newline
        return text[:last_end] + comma + text[last_end:line_start] + added + text[line_start:]
    at = closing if has_comma else last_end
    return text[:at] + comma + (" " if members else "") + ", ".join(entries) + text[at:]
