"""Finds the files that a reply names with `MEDIA:`, however a model has dressed the line.

Where a name ends cannot be told from the words alone. So one `MEDIA:` may give several mentions
with the same `place`, and the first whose file exists counts.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

from chips_hermes.turn.fences import after_line

MOST = 200
_LONGEST_LINE = 5000
_LONGEST_PATH = 1000
_DIRECTIVE = re.compile(r"[ \t]{0,8}\[\[(?:as_document|audio_as_voice)\]\]")
_LINE = re.compile(r"[\s>]*+(?:[-*+•]\s++|\d++[.)]\s++)?([*_`\"'“‘]*+)MEDIA([*_`]*+):(.*)")
_TAG = re.compile(r"(?<![A-Za-z])MEDIA:[ \t]*+")
_WORD = re.compile(r"\"[^\"]+\"|'[^']+'|`[^`]+`|[^\s*`]*[^\s*`.,;:!?)]")
_EXTENSION = re.compile(r"\.(?=\d{0,9}[A-Za-z])[A-Za-z0-9]{1,10}(?![A-Za-z0-9])")
_LINK = re.compile(r"\[[^\]]{0,300}\]\((.+)\)")
_PAIRS = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’", "<": ">", "*": "*", "_": "_"}
_AROUND = _PAIRS | {"[": "]", "(": ")"}


@dataclass(frozen=True)
class Mention:
    place: int
    start: int
    end: int
    paths: tuple[str, ...]  # Ways to read it, the most literal first.
    sure: bool = False  # Otherwise it is prose, unless there is such a file.


def find(reply: str) -> tuple[Mention, ...]:
    found: list[Mention] = []
    start, fence, places = 0, None, set()
    for line in reply.splitlines(keepends=True) if "MEDIA" in reply else ():
        if fence is None and "MEDIA" in line and len(line) < _LONGEST_LINE:
            for mention in _in_line(line, start):
                places.add(mention.place)
                if len(places) > MOST:
                    return tuple(found)
                found.append(mention)
        start, fence = start + len(line), after_line(fence, line)
    return tuple(found)


def without(reply: str, mentions: Iterable[Mention]) -> str:
    kept, position = "", 0
    for mention in mentions:
        kept += reply[position : mention.start]
        position = max(position, mention.end)
        if kept.endswith("\n\n") and reply[position : position + 1] == "\n":
            position += 1
    if not position:
        return reply
    return re.sub(rf"(?m)^{_DIRECTIVE.pattern}[ \t\r]*$\n?", "", kept + reply[position:]).strip()


def _in_line(line: str, start: int) -> Iterator[Mention]:
    whole = _whole_line(line, start) if line.count("MEDIA:") <= 1 else None
    parts = list(_within(line, start))
    if whole is None:
        yield from parts
        return
    # The line may go on after the name, with a caption.
    shorter = [replace(p, place=whole.place) for p in parts if p.paths[0] not in whole.paths]
    if shorter:
        yield from (replace(whole, sure=False), *shorter)
    yield whole


def _whole_line(line: str, start: int) -> Mention | None:
    found = _LINE.fullmatch(_DIRECTIVE.sub("", line).rstrip())
    if found is None:
        return None
    opened, written = found[1].removesuffix(found[2][::-1]), found[3]
    closing = "".join(_PAIRS[mark] for mark in reversed(opened))
    if closing and written.startswith(closing):  # As in **MEDIA:** report.pdf
        written, closing = written.removeprefix(closing), ""
    paths = _readings(written, closing)
    stuck_on = not written[:1].isspace()
    sure = any(_looks_like_a_path(path, stuck_on) for path in paths)
    return Mention(start, start, start + len(line), paths, sure) if paths else None


def _looks_like_a_path(path: str, stuck_on: bool) -> bool:
    if path.startswith(("/", "~/", "./", "../")):
        return True
    typed = any(found.end() == len(path) for found in _EXTENSION.finditer(path))
    if stuck_on:
        return typed or ("/" in path and " " not in path)
    return typed and not {" ", "@"} & set(path)


def _within(line: str, start: int) -> Iterator[Mention]:
    for tag in _TAG.finditer(line):
        rest = line[tag.end() : tag.end() + _LONGEST_PATH].partition("MEDIA:")[0]
        ends = {found.end() for found in list(_EXTENSION.finditer(rest))[:4]}
        if word := _WORD.match(rest):
            ends = {word.end()} if rest[0] in "\"'`" else ends | {word.end()}
        for end in sorted(ends, reverse=True):
            if paths := _readings(rest[:end], ""):
                first, last = _dressed(line, tag.start(), tag.end() + end)
                yield Mention(start + tag.start(), start + first, start + last, paths)


def _dressed(line: str, first: int, last: int) -> tuple[int, int]:
    """A span, with the marks around it."""
    while first and line[last:] and _AROUND.get(line[first - 1]) == line[last]:
        first, last = first - 1, last + 1
    if line[first] == "(" and (label := re.search(r"!?\[[^\[\]]{0,200}\]$", line[:first][-210:])):
        first -= len(label[0])
    directive = _DIRECTIVE.match(line, last)
    return first, directive.end() if directive else last


def _readings(written: str, closing: str) -> tuple[str, ...]:
    found: list[str] = []
    for path in (written.strip(), written.strip().rstrip(".,;:!")):
        path = path.removesuffix(closing).strip()
        literal = path
        while len(path) > 2 and _PAIRS.get(path[0]) == path[-1]:
            path = path[1:-1].strip()
        if link := _LINK.fullmatch(path):
            path = link[1]
        path = path.removeprefix("file://")
        if "://" in path:
            return ()
        found += [path, literal] if literal.startswith("_") else [path]
        found += [re.sub(r"\\([ _*()])", r"\1", path), unquote(path)]
    return tuple(dict.fromkeys(filter(None, found)))
